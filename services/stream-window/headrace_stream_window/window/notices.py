"""What keeps an answer from the window from being the whole truth."""

from collections.abc import Collection, Iterator

from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.results import Failure
from headrace_shared.models.streams.columns import KeyPath
from headrace_stream_window.window.description import counted
from headrace_stream_window.window.period import Period
from headrace_stream_window.window.seconds import RankedBy, Span

FIELDS_NAMED = 5


def about_failure(failure: Failure | None) -> Iterator[Notice]:
    if failure:
        yield Notice(Code.EVENTS_SKIPPED, f"The newest events may be missing. {failure.detail}")


def about_rows(period: Period) -> Iterator[Notice]:
    span = period.span
    if span.level:
        yield Notice(Code.EVENTS_SAMPLED, _skew(span) if span.is_skewed else "")
    if span.counts.skipped:
        skipped = counted(span.counts.skipped, "skipped message")
        yield Notice(Code.EVENTS_SKIPPED, f"The window lacks {skipped}.")
    if span.has_break:
        yield Notice(
            Code.EVENTS_SKIPPED,
            "The topic was deleted or cut short in this period. Its last messages before that may "
            "be missing.",
        )
    if span.counts.malformed:
        yield Notice(
            Code.EVENTS_MALFORMED,
            f"The window lacks {counted(span.counts.malformed, 'malformed message')}. "
            "A stream reads only JSON objects.",
        )
    if not period.is_covered:
        yield Notice(
            Code.TIME_UNWATCHED,
            f"The window does not reach back {period.length_seconds:,} seconds. Keep the stream "
            "awake for that long, or set `last_seconds` to at most `window.covered_seconds`.",
        )


def about_columns(span: Span) -> Iterator[Notice]:
    """Each notice's `column` is a column's name, or a member's, as in `shop.id`."""
    for column in sorted(span.mistyped_columns):
        yield Notice(
            Code.VALUES_MISTYPED,
            f"Column '{column}' has values that do not fit its type, and are read as null. "
            "An admin can infer or set the stream's `columns`.",
            column,
        )
    for column in sorted(span.mixed_columns):
        yield Notice(
            Code.KEPT_AS_TEXT,
            f"Column '{column}' was inferred as text, and has numbers. "
            "An admin can give it a type in the stream's `columns`.",
            column,
        )


def about_ignored(paths: Collection[KeyPath], column: str | None, *, is_frozen: bool) -> Notice:
    """`column` is the object that lacks them. An admin who sets its members may mean it to."""
    names = [f"'{'.'.join(path)}'" for path in sorted(paths)[:FIELDS_NAMED]]
    fields = ", ".join(names) + (" and more" if len(paths) > FIELDS_NAMED else "")
    lack = f"column '{column}' leaves out" if column else "no column holds"
    cure = "in the stream's `columns`" if is_frozen else "with `POST …/schema/infer`"
    return Notice(
        Code.VALUES_LOST if column and not is_frozen else Code.STREAM_NOTE,
        f"Events have had {fields}, which {lack}. An admin can add fields {cure}.",
    )


def _skew(span: Span) -> str:
    cause = (
        "A few keys dominate this topic: for totals, set `sample_by` to `position`."
        if RankedBy.KEY in span.ranked_by
        else "The sample is too small: raise `row_budget` or `max_events_per_second`."
    )
    return (
        f"sum(_weight) is {span.estimate_ratio:.0%} of the true count, "
        f"{span.counts.events:,}. {cause}"
    )
