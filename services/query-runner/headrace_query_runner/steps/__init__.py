"""What happens to a run's combined rows: the shared steps, then `summarise`, or a join."""
