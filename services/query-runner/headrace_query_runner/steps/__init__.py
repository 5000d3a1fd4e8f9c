"""The steps applied to a run's combined rows: normalise, filters and summarise."""
