"""Which seconds the window still holds."""

from collections import deque
from collections.abc import Callable, Iterable
from itertools import takewhile

from headrace_stream_window.window.seconds import Second
from headrace_stream_window.window.sizing import LONGEST_SECONDS, Budget

RATE_SECONDS = 20
SECOND_BYTES = 1500  # the objects that describe one, at most


class WindowBuffer:
    def __init__(self, complete_after: int | None = None) -> None:
        self.seconds: deque[Second] = deque()
        self.length_seconds = LONGEST_SECONDS
        self.complete_after = complete_after
        """It has every flush after this second. None until the stream is watched."""
        self.has_been_full = False
        self._rows = 0
        self._nbytes = 0

    @property
    def memory_bytes(self) -> int:
        """The oldest block stays whole until its last rows have gone."""
        oldest = next((second.segment for second in self.seconds if second.segment), None)
        return self._nbytes + (oldest.offset if oldest else 0) + len(self.seconds) * SECOND_BYTES

    def add(self, second: Second) -> None:
        self.seconds.append(second)
        self._rows += second.counts.kept
        self._nbytes += second.nbytes

    def rewrite(self, rewritten: Callable[[Second], Second]) -> None:
        self.seconds = deque(map(rewritten, self.seconds))
        self._nbytes = sum(second.nbytes for second in self.seconds)

    def trim(self, budget: Budget, now: float) -> None:
        recent = latest(reversed(self.seconds), now, RATE_SECONDS)
        kept = sum(second.counts.kept for second in recent)
        covered = sum(second.covered_seconds for second in recent)
        row_bytes = sum(second.nbytes for second in recent) / max(kept, 1)
        self.length_seconds = budget.window_seconds(kept / max(covered, 1), row_bytes)
        while self.seconds and (
            now - self.seconds[0].at >= self.length_seconds
            or self._rows > budget.rows
            or self._nbytes > budget.nbytes
        ):
            self._drop_oldest()

    def shrink_to(self, memory_bytes: int) -> None:
        while self.memory_bytes > memory_bytes:
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        oldest = self.seconds.popleft()
        self._rows -= oldest.counts.kept
        self._nbytes -= oldest.nbytes
        if self.complete_after is not None and int(oldest.at) >= self.complete_after:
            self.complete_after, self.has_been_full = int(oldest.at), True


def latest(newest_first: Iterable[Second], now: float, seconds: float) -> list[Second]:
    return list(takewhile(lambda second: now - second.at < seconds, newest_first))
