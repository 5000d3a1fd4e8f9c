"""Clients for the other services and for Tidepool."""
