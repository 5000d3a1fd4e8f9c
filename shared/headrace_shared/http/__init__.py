"""The FastAPI set-up, middleware and request handling of every service."""
