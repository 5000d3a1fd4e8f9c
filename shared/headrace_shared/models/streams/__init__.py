"""Streams, with their columns and rollups."""
