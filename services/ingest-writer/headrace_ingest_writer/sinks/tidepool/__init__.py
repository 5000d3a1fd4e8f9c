"""Writes to Tidepool, which remembers the idempotency key of each request for a day."""
