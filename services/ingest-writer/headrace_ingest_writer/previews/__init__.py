"""What a pipeline would write, worked out without writing anything."""
