"""Drivers for HTTP APIs, and the client that keeps their requests under the base URL."""
