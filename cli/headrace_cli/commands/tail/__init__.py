"""`headrace tail`: the latest events of a stream, or the latest messages of a topic."""
