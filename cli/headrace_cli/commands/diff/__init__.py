"""`headrace diff`, which builds an unsaved check from two sides. Start at `command`."""
