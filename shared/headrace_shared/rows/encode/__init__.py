"""Encoding of canonical columns as text and JSON."""
