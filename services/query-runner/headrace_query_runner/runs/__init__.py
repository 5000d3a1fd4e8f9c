"""Runs. Start at `source_run`, which has the five steps. `lifecycle` starts and ends runs."""
