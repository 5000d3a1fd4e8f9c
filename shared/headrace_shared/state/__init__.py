"""A service's own database, its migrations, and the leases that replicas share work by."""
