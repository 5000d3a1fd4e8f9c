"""Preparing a query: its parameters, time zone and guards."""
