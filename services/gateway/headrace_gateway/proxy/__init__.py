"""Passing each `/v1` request to the service that has its route."""
