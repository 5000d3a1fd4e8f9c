"""Reading from users' systems: a run's rows from each host, probes, and schemas."""
