"""Fetching schemas from a registry with Confluent's API, and remembering them."""
