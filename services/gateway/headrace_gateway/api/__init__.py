"""The gateway's own routes: the console, metrics, readiness and the API's reference."""
