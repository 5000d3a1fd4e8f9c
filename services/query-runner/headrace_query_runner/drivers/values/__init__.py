"""Converting a server's values to Arrow columns without losing precision."""
