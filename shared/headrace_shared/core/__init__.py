"""Errors, notices, settings, logs and small tools that import nothing else of Headrace."""
