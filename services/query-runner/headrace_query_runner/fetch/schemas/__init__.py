"""The tables and columns of users' databases: their cache, and drift between members."""
