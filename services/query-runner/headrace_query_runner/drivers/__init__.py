"""Drivers: each one sends a query to one kind of system and returns its rows as Arrow."""
