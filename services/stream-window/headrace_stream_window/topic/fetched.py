"""What one read of a topic brings."""

from dataclasses import dataclass, field

from headrace_shared.kafka.batches import Run
from headrace_shared.models.results import Failure


@dataclass
class Fetched:
    """All that has come since the last flush."""

    runs: list[Run] = field(default_factory=list)
    skipped: int = 0
    has_break: bool = False
    """The log was replaced or cut, so an unknown number of messages may be lost."""
    unread: int = 0
    """Left on the broker for the next read."""
    failure: Failure | None = None
    """Why some partition, or all, could not be read."""

    @property
    def count(self) -> int:
        return sum(run.count for run in self.runs)
