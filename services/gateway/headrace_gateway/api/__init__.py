"""The gateway's own routes: the console, sign-in, metrics, readiness and the API's reference."""
