"""Binding values to SQL: each dialect's markers, and the `{{ name }}` that they replace."""
