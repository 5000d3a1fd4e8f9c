"""Retrying a run: its stored request, and which of its rows the new run may keep."""
