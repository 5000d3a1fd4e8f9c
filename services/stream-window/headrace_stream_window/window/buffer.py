"""The seconds that the window holds, oldest first.

Time is counted in whole seconds since 1970. The flush in second N adds what arrived since N - 1.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import takewhile

from headrace_stream_window.window.period import Period
from headrace_stream_window.window.seconds import Second, Span
from headrace_stream_window.window.sizing import LONGEST_SECONDS, SHORTEST_SECONDS, Budget

RATE_SECONDS = 20  # the window's length follows the rate over this long
SECOND_BYTES = 2000  # an upper bound on the Python objects of one `Second`


@dataclass
class WindowBuffer:
    complete_after: int | None = None
    """The buffer has every flush after this second. None until the first successful read."""
    seconds: deque[Second] = field(default_factory=deque)
    length_seconds: int = LONGEST_SECONDS
    _has_been_full: bool = False
    _rows: int = 0
    _nbytes: int = 0

    @property
    def memory_bytes(self) -> int:
        """Includes the dropped rows in the oldest block, because a block is only freed whole."""
        oldest = next((second.segment for second in self.seconds if second.segment), None)
        return self._nbytes + (oldest.offset if oldest else 0) + len(self.seconds) * SECOND_BYTES

    def copy(self) -> "WindowBuffer":
        return replace(self, seconds=self.seconds.copy())

    def latest(self, seconds: float, now: float) -> list[Second]:
        return list(takewhile(lambda second: now - second.at < seconds, reversed(self.seconds)))

    def period(self, last_seconds: int | None, end: int, covered_until: int | None) -> Period:
        length = last_seconds or self._default_length(end)
        start = end - length
        span = Span([each for each in self.seconds if not last_seconds or int(each.at) > start])
        if self.complete_after is None or covered_until is None:
            return Period(span, length)
        covered = max(min(covered_until, end) - max(self.complete_after, start), 0)
        return Period(span, length, covered, self.complete_after <= start)

    def add(self, second: Second) -> None:
        self.seconds.append(second)
        self._rows += second.counts.kept
        self._nbytes += second.nbytes

    def rewrite(self, rewritten: Callable[[Second], Second]) -> None:
        self.seconds = deque(map(rewritten, self.seconds))
        self._nbytes = sum(second.nbytes for second in self.seconds)

    def trim(self, budget: Budget, now: float) -> None:
        recent = self.latest(RATE_SECONDS, now)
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

    def _default_length(self, end: int) -> int:
        """When the rate falls, a full window grows to its new length gradually, staying covered."""
        if self.complete_after is None or not self._has_been_full:
            return self.length_seconds
        return min(self.length_seconds, max(end - self.complete_after, SHORTEST_SECONDS))

    def _drop_oldest(self) -> None:
        oldest = self.seconds.popleft()
        self._rows -= oldest.counts.kept
        self._nbytes -= oldest.nbytes
        if self.complete_after is not None and int(oldest.at) >= self.complete_after:
            self.complete_after, self._has_been_full = int(oldest.at), True
