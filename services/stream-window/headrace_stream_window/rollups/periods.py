"""The minutes of a rollup that a query's `last_seconds` asks for."""

from dataclasses import replace

from headrace_stream_window.rollups.minute import Minute
from headrace_stream_window.rollups.plan import Plan
from headrace_stream_window.rollups.steps import Steps
from headrace_stream_window.window.period import Period
from headrace_stream_window.window.seconds import Second, Span


def steps_for_period(period: Period, now: float) -> Steps:
    """A first minute is cut to the period if the window has its events, and else read whole."""
    start = int(now) - period.length_seconds + 1
    steps = Steps.between(start, None, 1, now)
    return replace(steps, seconds_left_out=start % 60) if period.is_covered else steps


def trimmed_first_minute(period: Period, steps: Steps, plans: dict[str, Plan]) -> Minute | None:
    """What stands in for the first minute, when only its end is wanted."""
    if not steps.seconds_left_out:
        return None
    seconds = [
        replace(second, covered_seconds=0)
        for second in period.span.seconds
        if second.at // 60 == steps.first
    ]
    # The window has, or counts as skipped, all that came in a whole period.
    covered = 0 if Span(seconds).has_break else steps.seconds_in(steps.first)
    return Minute.of(steps.first, plans, [*seconds, Second(steps.now, covered)])
