"""The part of the window that a query asks for, and whether all of it was watched.

Time goes by whole seconds since 1970. The flush in second N brings what came since second N - 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from headrace_stream_window.window.seconds import Second, Span
from headrace_stream_window.window.sizing import SHORTEST_SECONDS


@dataclass(frozen=True)
class Period:
    span: Span
    length_seconds: int
    covered_seconds: int = 0
    is_covered: bool = False
    """The window reaches back to its start."""


@dataclass(frozen=True)
class Held:
    """One moment of a `Holding`."""

    seconds: Sequence[Second]
    length_seconds: int
    complete_after: int | None
    has_been_full: bool

    def period(self, last_seconds: int | None, end: int, covered_until: int | None) -> Period:
        length = last_seconds or self._own_length(end)
        start = end - length
        span = Span([each for each in self.seconds if not last_seconds or int(each.at) > start])
        if self.complete_after is None or covered_until is None:
            return Period(span, length)
        covered = max(min(covered_until, end) - max(self.complete_after, start), 0)
        return Period(span, length, covered, self.complete_after <= start)

    def _own_length(self, end: int) -> int:
        """When the rate falls the budget buys more, and a full window grows into that length."""
        if self.complete_after is None or not self.has_been_full:
            return self.length_seconds
        return min(self.length_seconds, max(end - self.complete_after, SHORTEST_SECONDS))
