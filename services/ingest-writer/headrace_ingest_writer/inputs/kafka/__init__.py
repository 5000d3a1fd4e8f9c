"""The Kafka input: a pipeline's consumer group, its positions, and the loop that reads."""
