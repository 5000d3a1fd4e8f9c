"""Running SQL and rollup reads on a stream, and deciding whether results are complete."""
