"""One adapter for every maker's client that blocks. Its entries are in `drivers.clients`."""
