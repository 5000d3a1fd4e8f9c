"""Checks with `expect`: `condition` tests each row, and `judge` gives the verdict."""
