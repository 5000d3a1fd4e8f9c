"""The streams that this replica consumes: their placement, lifecycle, state and memory."""
