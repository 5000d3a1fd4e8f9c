"""Documents as other services need them, with their secrets and hosts filled in."""
