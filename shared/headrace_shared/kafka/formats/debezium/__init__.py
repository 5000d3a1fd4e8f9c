"""Turns Debezium's change events into rows. No I/O. Start at `events`."""
