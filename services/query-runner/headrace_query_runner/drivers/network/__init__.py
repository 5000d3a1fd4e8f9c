"""Connecting to servers: pooling, allowed hosts, TLS and connection errors."""
