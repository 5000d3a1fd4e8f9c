"""Compares large sources by checksums that their databases compute, and fetches little."""
