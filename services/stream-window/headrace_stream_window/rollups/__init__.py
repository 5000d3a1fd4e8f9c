"""Per-minute aggregates of a stream: planning, computing and merging them."""
