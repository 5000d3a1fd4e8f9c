"""The catalog's routes, a file for each group."""
