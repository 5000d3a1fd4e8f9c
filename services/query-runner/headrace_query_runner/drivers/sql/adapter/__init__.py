"""Turns a blocking vendor client into a driver. The drivers themselves are in `sql.clients`."""
