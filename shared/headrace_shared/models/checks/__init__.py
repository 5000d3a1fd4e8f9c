"""Checks: what they compare or expect, when they run, and what they report."""
