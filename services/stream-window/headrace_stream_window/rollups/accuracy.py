"""The accuracy label of a measure in one minute."""

from collections.abc import Iterable
from typing import get_args

from headrace_shared.models.streams.rollups import Measure
from headrace_stream_window.models import Accuracy
from headrace_stream_window.rollups.measures import has_sketch
from headrace_stream_window.rollups.plan import TOTALS, Plan, PlannedMeasure
from headrace_stream_window.window.seconds import RankedBy, Span


def worst(labels: Iterable[Accuracy]) -> Accuracy:
    return max(labels, key=get_args(Accuracy).index)


def at_best(measure: Measure) -> Accuracy:
    return "approximate" if has_sketch(measure) else "exact"


def with_events_missing(measure: Measure) -> Accuracy:
    return "lower_bound" if measure.op in ("count", "sum", "max", "distinct") else "estimated"


def scales_with_keys(measure: Measure, plan: Plan, span: Span) -> bool:
    """Whether a distinct count can be multiplied by N: only that of `_key`, sampled by key."""
    return (
        measure.column == "_key" and not plan.is_per_key and RankedBy.POSITION not in span.ranked_by
    )


def _columns_selecting_nulls(measure: Measure, plan: Plan) -> set[str]:
    where = measure.where
    return {*plan.rollup.group_by, *([where.column] if where and where.op == "is_null" else [])}


def of_minute(planned: PlannedMeasure, plan: Plan, span: Span, *, has_tail: bool) -> Accuracy:
    measure = planned.measure
    labels = [at_best(measure)]
    if measure.op in ("min", "max") and measure.column in span.mixed_columns:
        return "unavailable"  # as text, "9" sorts after "10"
    nulled = span.mistyped_columns | span.doubtful_columns
    if nulled & _columns_selecting_nulls(measure, plan):
        return "estimated"  # values that are read as null inflate the null group
    if span.counts.skipped or span.counts.malformed or nulled & planned.inputs:
        labels.append(with_events_missing(measure))
    if plan.name == TOTALS and span.counts.malformed and span.counts.sampled_away:
        return "estimated"  # what was sampled away counts as events, and may be malformed too
    if not span.level or plan.name == TOTALS:
        return worst(labels)
    if plan.is_per_key and has_tail:  # the `is_other` row misses the keys that were sampled away
        labels.append(with_events_missing(measure))
    if not (plan.is_per_key and span.has_whole_keys):
        is_unscaled = measure.op == "distinct" and not scales_with_keys(measure, plan, span)
        labels.append("lower_bound" if is_unscaled or measure.op == "max" else "estimated")
    return worst(labels)
