"""Every route, in one module for each resource."""
