"""A pipeline's `normalise` and `filters`, run on its messages. Start at `pipeline`."""
