"""The time range of a rollup read, divided into steps of one or more minutes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from headrace_stream_window.rollups.minute import Minute
from headrace_stream_window.rollups.partials import Partial
from headrace_stream_window.rollups.plan import Plan
from headrace_stream_window.window.period import Period
from headrace_stream_window.window.seconds import Second, Span

KEPT_MINUTES = 24 * 60


@dataclass(frozen=True)
class Steps:
    """In minutes since 1970, `end` excluded. Each step starts at a multiple of `length`."""

    first: int
    end: int
    length: int
    now: float
    """The time of the latest flush, or of the read when that flush is overdue."""
    starts_too_early: bool = False
    """The request starts before the oldest minute that is kept."""
    seconds_left_out: int = 0
    """Seconds at the start of the first minute that are outside the range."""

    @classmethod
    def between(cls, since: float | None, until: float | None, length: int, now: float) -> "Steps":
        open_minute = int(now // 60)
        oldest = open_minute - KEPT_MINUTES
        first = oldest if since is None else int(since // 60) // length * length
        end = open_minute + 1 if until is None else -int(-until // 60)
        too_early = since is not None and since // 60 < oldest
        return cls(max(first, oldest), min(end, open_minute + 1), length, now, too_early)

    def seconds_in(self, start: int) -> int:
        """How many seconds of a step were asked for, and have passed."""
        end = min(min(start + self.length, self.end) * 60, int(self.now) + 1)
        return end - max(start * 60, self.first * 60 + self.seconds_left_out)

    def start_of(self, minute: int) -> int:
        return minute - minute % self.length

    def starts(self) -> range:
        return range(
            self.start_of(self.first), self.end if self.first < self.end else 0, self.length
        )

    def to_be_merged(self, partials: Sequence[Partial]) -> list[Partial]:
        """The partials that share a step with another. Only their sketches are needed."""
        filled = [partial for partial in partials if partial.summary.states]
        sharing = Counter(self.start_of(partial.minute) for partial in filled)
        return [partial for partial in filled if sharing[self.start_of(partial.minute)] > 1]


def steps_for_period(period: Period, now: float) -> Steps:
    """For `last_seconds`. The first minute is trimmed if the window has its events."""
    start = int(now) - period.length_seconds + 1
    steps = Steps.between(start, None, 1, now)
    # An event that a rollup has by its arrival, and the window by its timestamp, could count twice.
    can_trim = period.is_covered and period.matches_rollups
    return replace(steps, seconds_left_out=start % 60) if can_trim else steps


def trimmed_first_minute(period: Period, steps: Steps, plans: dict[str, Plan]) -> Minute | None:
    """Recomputes the first minute from the window, when the period starts partway through it."""
    if not steps.seconds_left_out:
        return None
    seconds = [
        replace(second, covered_seconds=0)
        for second in period.span.seconds
        if second.minute == steps.first
    ]
    # In a covered period, every message is either in the window or counted as skipped.
    covered = 0 if Span(seconds).has_break else steps.seconds_in(steps.first)
    return Minute.of(steps.first, plans, [*seconds, Second(steps.now, covered)])
