"""Exactly-once delivery of messages to Tidepool. Start at `BatchSender.deliver`."""
