"""Preparing a query: its parameters, bound values, dialect and guards."""
