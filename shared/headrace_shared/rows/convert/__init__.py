"""Conversion of any Arrow type to the canonical column types."""
