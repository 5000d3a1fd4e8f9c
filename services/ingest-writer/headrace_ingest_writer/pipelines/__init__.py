"""Starts, stops and deletes pipelines as the catalog changes, and reports their status."""
