"""What a stream's status says about the messages that it could not decode."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.results import Failure
from headrace_stream_window.window.notices import malformed_example
from headrace_stream_window.window.seconds import Second

OUTAGE_SECONDS = 60  # on a quiet topic, no message shows that the registry is back


@dataclass(frozen=True)
class DecodingStatus:
    problem: str | None = None
    """The latest since the stream woke, or since its connection was edited. So is `outage`."""
    outage: Failure | None = None
    outage_until: float = 0

    def after(self, second: Second) -> Self:
        until = 0 if second.counts.kept else self.outage_until
        return type(self)(
            second.problem or self.problem,
            second.outage or self.outage,
            second.at + OUTAGE_SECONDS if second.outage else until,
        )

    def with_past(self, second: Second) -> Self:
        """For a second from before the stream woke."""
        return replace(
            self, problem=self.problem or second.problem, outage=self.outage or second.outage
        )

    def outage_at(self, now: float) -> Failure | None:
        return self.outage if now < self.outage_until else None

    def notices(self) -> Iterator[Notice]:
        if self.problem:
            text = f"Some messages are malformed. {malformed_example(self.problem)}"
            yield Notice(Code.EVENTS_MALFORMED, text)
        if self.outage:
            text = f"Some messages were skipped during an outage. {self.outage.detail}"
            yield Notice(Code.EVENTS_SKIPPED, text)
