"""What a pipeline stores of its rows: waiting messages, batches, dead letters and digests."""
