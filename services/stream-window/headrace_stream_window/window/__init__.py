"""The in-memory window of recent events: its size, its sampling and its coverage."""
