"""Reads the newest messages of a Kafka topic, and skips ahead if it falls behind."""
