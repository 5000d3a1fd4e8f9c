"""The query runner's own tables, and their migrations."""
