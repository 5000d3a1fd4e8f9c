"""What a check remembers between runs. Start at `history`, then `run_history`."""
