"""The tables for leases, inferred columns and rollups."""
