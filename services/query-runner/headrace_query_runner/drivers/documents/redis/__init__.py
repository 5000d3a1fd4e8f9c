"""Redis: one read-only command, or the values of all keys that match a pattern."""
