"""The records of runs: storing them, and masking what they quote."""
