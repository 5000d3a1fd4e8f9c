"""Checks. Start at `check_run`, which compares sources or tests one against a condition."""
