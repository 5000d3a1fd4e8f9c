"""Writes to PostgreSQL, with each batch's key in the same transaction as its rows."""
