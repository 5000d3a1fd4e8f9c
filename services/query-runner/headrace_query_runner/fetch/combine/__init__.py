"""`combine`: one answer for a fleet, merged from each host's partial one. Start at `combiner`."""
