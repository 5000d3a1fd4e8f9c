"""The only public service: authentication, routing and the merged OpenAPI document."""
