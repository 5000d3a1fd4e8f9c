"""Looking at a topic that has no stream: its last messages, its columns and its rate."""
