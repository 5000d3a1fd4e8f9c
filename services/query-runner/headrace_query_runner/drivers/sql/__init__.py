"""Drivers for systems that are queried in SQL."""
