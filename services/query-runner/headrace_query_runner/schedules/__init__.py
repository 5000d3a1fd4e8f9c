"""Running checks on their schedules, and calling their webhooks."""
