"""Results: the memory that holds their rows, and their export as files."""
