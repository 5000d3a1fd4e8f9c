"""What keeps a rollup's rows from being the whole truth."""

from collections.abc import Iterator, Sequence

from headrace_shared.core.notices import Code, Notice
from headrace_stream_window.models import Coverage
from headrace_stream_window.rollups import accuracy
from headrace_stream_window.rollups.partials import MAX_GROUPS, Partial
from headrace_stream_window.rollups.plan import TOTALS, Plan
from headrace_stream_window.window.description import counted
from headrace_stream_window.window.seconds import ESTIMATE_TOLERANCE


def about_events(plan: Plan, partials: Sequence[Partial]) -> Iterator[Notice]:
    rollup = f"The rollup '{plan.name}'"
    if plan.name != TOTALS and any(partial.one_in > 1 for partial in partials):
        yield Notice(Code.EVENTS_SAMPLED, _skew(plan, partials))
    if skipped := sum(partial.skipped for partial in partials):
        yield Notice(Code.EVENTS_SKIPPED, f"{rollup} lacks {counted(skipped, 'skipped message')}.")
    if malformed := sum(partial.malformed for partial in partials):
        yield Notice(
            Code.EVENTS_MALFORMED,
            f"{rollup} lacks {counted(malformed, 'malformed message')}. "
            "A stream reads only JSON objects.",
        )
    yield from _about_mistyped(plan, [partial for partial in partials if partial.mistyped])


def about_unwatched(plan: Plan) -> Notice:
    return Notice(
        Code.TIME_UNWATCHED,
        f"The rollup '{plan.name}' lacks time that was not watched, and its `coverage` says "
        "which. Pin the stream, or ask for less time with `since` or a query's `last_seconds`.",
    )


def about_unavailable(plan: Plan, coverage: Sequence[Coverage]) -> Iterator[Notice]:
    busy = [step for step in coverage if step.events]
    if busy and not plan.can_group:
        yield Notice(Code.VALUES_LOST, f"The rollup '{plan.name}' cannot group its events.")
        return
    for name in plan.rollup.measures:
        if any(step.accuracy[name] == "unavailable" for step in busy):
            yield Notice(
                Code.VALUES_LOST,
                f"In the rollup '{plan.name}', '{name}' is null in steps for which it is "
                "unavailable. Its `coverage` says which.",
                name,
            )


def about_folded_groups(plan: Plan) -> Notice:
    return Notice(
        Code.VALUES_LOST,
        f"Some minutes of the rollup '{plan.name}' had over {MAX_GROUPS:,} groups, so a group's "
        "events may be in the `is_other` row. Group by columns with fewer values.",
    )


def _about_mistyped(plan: Plan, partials: Sequence[Partial]) -> Iterator[Notice]:
    """A mistyped value lowers the accuracy of each measure that it touches."""
    touched = [
        name
        for name, planned in plan.measures.items()
        if any(
            partial.accuracy.get(planned.fingerprint) != accuracy.at_best(planned.aggregate.measure)
            for partial in partials
        )
    ]
    may_be_in_groups = bool(partials and plan.rollup.group_by) and len(touched) == len(
        plan.measures
    )
    text = (
        f"The rollup '{plan.name}' read values that do not fit their column's type as null. "
        "An admin can infer or set the stream's `columns`."
    )
    if may_be_in_groups:
        yield Notice(Code.VALUES_MISTYPED, text)
    else:
        yield from (Notice(Code.VALUES_MISTYPED, text, name) for name in touched)


def _skew(plan: Plan, partials: Sequence[Partial]) -> str:
    if not (minutes := {partial.minute for partial in partials if partial.is_skewed}):
        return ""
    return (
        f"In {len(minutes):,} of the minutes in the rollup '{plan.name}', the weighted count is "
        f"over {ESTIMATE_TOLERANCE:.0%} off the true one in `totals`. Either a few keys dominate, "
        "so set `sample_by` to `position`, or the sample is too small."
    )
