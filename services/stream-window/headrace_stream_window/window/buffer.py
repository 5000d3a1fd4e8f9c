"""The seconds that the window holds, oldest first.

Time is counted in whole seconds since 1970. The flush in second N adds what arrived since N - 1.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import takewhile

from headrace_shared.sandbox.store import Block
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
    dropped_until: int = 0
    """The latest second from which anything was dropped."""
    matches_rollups_after: int = 0
    """Earlier events were filled by their timestamps, and rollups may have them by arrival."""
    _has_been_full: bool = False
    _rows: int = 0
    _nbytes: int = 0
    _blocks: dict[Block, tuple[int, int]] = field(default_factory=dict)
    """For each block, its segments that are in the buffer, and the bytes written to it."""

    @property
    def memory_bytes(self) -> int:
        """Includes dropped rows whose block is in use, because a block is only freed whole."""
        return sum(nbytes for _, nbytes in self._blocks.values()) + len(self.seconds) * SECOND_BYTES

    def copy(self) -> "WindowBuffer":
        return replace(self, seconds=self.seconds.copy(), _blocks=self._blocks.copy())

    def latest(self, seconds: float, now: float) -> list[Second]:
        return list(takewhile(lambda second: now - second.at < seconds, reversed(self.seconds)))

    def period(self, last_seconds: int | None, end: int, covered_until: int | None) -> Period:
        length = last_seconds or self._default_length(end)
        start = end - length
        span = Span([each for each in self.seconds if not last_seconds or int(each.at) > start])
        if self.complete_after is None or covered_until is None:
            return Period(span, length)
        covered = max(min(covered_until, end) - max(self.complete_after, start), 0)
        is_covered = self.complete_after <= start
        return Period(span, length, covered, is_covered, self.matches_rollups_after <= start)

    def add(self, second: Second) -> None:
        self.seconds.append(second)
        self._count(second, 1)

    def add_past(self, second: Second) -> None:
        self.seconds.insert(bisect_right(self.seconds, second.at, key=lambda x: x.at), second)
        self._count(second, 1)

    def reach_back_to(self, complete_after: int) -> None:
        """A fill has added every event after this second."""
        self.complete_after = max(complete_after, self.dropped_until)
        self._has_been_full |= complete_after <= self.dropped_until

    def rewrite(self, rewritten: Callable[[Second], Second]) -> None:
        before, self.seconds = self.seconds, deque()
        for second in before:
            self._count(second, -1)
            self.add(rewritten(second))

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
        if self.complete_after is not None and now - self.complete_after >= self.length_seconds:
            self._has_been_full = True  # a fill gets here without dropping anything

    def shrink_to(self, memory_bytes: int) -> None:
        while self.memory_bytes > memory_bytes:
            self._drop_oldest()

    def _default_length(self, end: int) -> int:
        """When the rate falls, a full window grows to its new length gradually, staying covered."""
        if self.complete_after is None or not self._has_been_full:
            return self.length_seconds
        return min(self.length_seconds, max(end - self.complete_after, SHORTEST_SECONDS))

    def _count(self, second: Second, sign: int) -> None:
        self._rows += sign * second.counts.kept
        self._nbytes += sign * second.nbytes
        if segment := second.segment:
            segments, nbytes = self._blocks.pop(segment.block, (0, 0))
            if segments := segments + sign:
                self._blocks[segment.block] = segments, max(nbytes, segment.offset + segment.nbytes)

    def _drop_oldest(self) -> None:
        oldest = self.seconds.popleft()
        self._count(oldest, -1)
        self.dropped_until = max(self.dropped_until, int(oldest.at))
        if self.complete_after is not None and int(oldest.at) >= self.complete_after:
            self.complete_after, self._has_been_full = int(oldest.at), True
