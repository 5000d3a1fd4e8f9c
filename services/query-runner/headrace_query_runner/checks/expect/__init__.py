"""Checks with `expect`: `condition` tests each row, and `verdict` judges the run."""
