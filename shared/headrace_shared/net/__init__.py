"""Helpers for outgoing network connections."""
