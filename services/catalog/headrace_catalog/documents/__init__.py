"""Validating and storing changes to documents."""
