"""Filling a window with the messages from before the wake: their seconds, and their rollups."""
