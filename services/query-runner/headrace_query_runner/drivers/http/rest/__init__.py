"""REST APIs that answer in JSON."""
