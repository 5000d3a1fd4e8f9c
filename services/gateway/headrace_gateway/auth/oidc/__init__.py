"""Single sign-on with OpenID Connect. Start at `flow`."""
