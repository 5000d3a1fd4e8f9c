"""The request and reply models of the public API and of calls between services."""
