"""Checks: `check_run` runs a check's sources, and `comparison` compares their rows."""
