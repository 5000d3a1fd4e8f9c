"""SQL as text: where its strings and comments are, what it binds, and whether it only reads."""
