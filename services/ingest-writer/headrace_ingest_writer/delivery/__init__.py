"""Exactly-once delivery of messages to a sink. Start at `BatchSender.deliver`."""
