"""Merging the hosts' partials in DuckDB, by the rules of the query's engine."""
