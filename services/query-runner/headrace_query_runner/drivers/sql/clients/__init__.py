"""Drivers built on `sql.adapter`, one for each vendor client."""
