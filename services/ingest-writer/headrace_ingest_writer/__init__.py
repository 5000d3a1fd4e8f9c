"""Delivers rows to PostgreSQL and Tidepool, exactly once."""
