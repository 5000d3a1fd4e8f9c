"""The commands that start a run, and how they show it. Start at `run`."""
