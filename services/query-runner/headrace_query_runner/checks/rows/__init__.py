"""Compares fetched rows key by key, in DuckDB. Both methods end here."""
