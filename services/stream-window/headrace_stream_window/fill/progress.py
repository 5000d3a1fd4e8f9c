"""How far a fill has got, and what readers are told about it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from headrace_shared.core.notices import Code, Notice
from headrace_stream_window.fill.timeline import Timeline
from headrace_stream_window.models import FillStatus
from headrace_stream_window.window.period import counted


@dataclass
class Progress:
    timeline: Timeline
    woke_second: int
    stored_after: int = field(init=False)
    """The window has been given every second after this one."""
    phase: Literal["filling", "done", "stopped"] = "filling"
    problem: str | None = None
    """Why it stopped, as a clause, or why it has paused, as a sentence."""

    def __post_init__(self) -> None:
        self.stored_after = self.woke_second

    def stop(self, reason: str) -> None:
        self.phase, self.problem = "stopped", reason

    def status(self, goal: int, events: int) -> FillStatus:
        """The window has room for the seconds after `goal`."""
        seconds = self.woke_second - self.stored_after
        target = self.woke_second - goal if self.phase == "filling" else 0
        return FillStatus(
            state=self.phase, seconds=seconds, target_seconds=max(target, seconds), events=events
        )

    def notices(self, since: float, *, for_run: bool) -> list[Notice]:
        """Why the time from `since` to the wake is not covered, or not as a reader would expect."""
        texts = self._texts(since, for_run=for_run) if since < self.woke_second else ()
        return [Notice(Code.STREAM_NOTE, text) for text in texts]

    def _texts(self, since: float, *, for_run: bool) -> Iterator[str]:
        if since < self.stored_after:
            if self.phase == "stopped":
                yield f"Filling the window stopped, because {self.problem}."
            elif self.problem:
                yield f"Filling the window has paused, and will go on. {self.problem}"
            elif self.phase == "filling" and for_run:
                yield "The window is still being filled. The stream's status shows how far."
        if since < self.timeline.missing_until:
            yield (
                "Some messages from before the stream woke were deleted or compacted, or have no "
                "timestamp. The time up to the last of them counts as unwatched."
            )
        if self.timeline.saw_oversized:
            yield (
                "Some messages from before the stream woke were too large, and were skipped. To "
                "read such messages, raise HEADRACE_STREAM_MAX_MESSAGE_KB."
            )
        if early := self.timeline.from_the_future:
            yield (
                f"The fill found {counted(early, 'message')} stamped in the future, and used the "
                "time of the next message, or of the wake. Check the producers' clocks."
            )
