"""The HTTP routes and the Prometheus metrics."""
