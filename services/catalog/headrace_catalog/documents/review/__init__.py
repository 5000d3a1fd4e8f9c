"""What a dry run tells: the differences, and what would be lost."""
