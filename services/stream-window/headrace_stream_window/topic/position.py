"""How far a topic had been read at some time."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TopicPosition:
    at: float
    topic_id: str | None
    offsets: dict[int, int]
    """The next offset of each partition."""


NOTHING_READ = TopicPosition(0, None, {})
