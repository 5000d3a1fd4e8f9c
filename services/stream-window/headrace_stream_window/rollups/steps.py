"""Parts merged into steps of one or more minutes, with what can be said for each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from headrace_shared.core.notices import Notice
from headrace_shared.rows import arrow_type
from headrace_stream_window.models import Accuracy, Coverage
from headrace_stream_window.rollups import accuracy, notices
from headrace_stream_window.rollups.groups import Groups
from headrace_stream_window.rollups.measures import NEGATIVES, MeasureInput, State
from headrace_stream_window.rollups.partials import IS_OTHER, MAX_GROUPS, Partial, unpacked
from headrace_stream_window.rollups.plan import Plan, PlannedMeasure

KEPT_MINUTES = 24 * 60


@dataclass(frozen=True)
class Steps:
    """Whole minutes since 1970. Steps start at multiples of their length, so hours are hours."""

    first: int
    end: int
    length: int
    now: float
    """The time of the latest flush, or of the read when that flush is overdue."""
    starts_too_early: bool = False
    """More was asked for than is kept."""
    seconds_left_out: int = 0
    """At the start of the first minute."""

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
        """Those that share a step with another. Only their sketches are needed."""
        filled = [partial for partial in partials if partial.summary.states]
        sharing = Counter(self.start_of(partial.minute) for partial in filled)
        return [partial for partial in filled if sharing[self.start_of(partial.minute)] > 1]


@dataclass(frozen=True)
class RollupResult:
    table: pa.Table
    accuracy: dict[str, Accuracy]
    coverage: list[Coverage]
    notices: list[Notice]
    """A notice's `column` is a measure."""
    has_tail: bool


def roll_up(plan: Plan, partials: Iterable[Partial], steps: Steps) -> RollupResult:
    by_step = defaultdict(list)
    # One that was grouped another way says nothing here, unless that nothing happened.
    usable = {
        partial.id: partial
        for partial in partials
        if partial.grouping == plan.grouping or partial.is_empty
    }
    for partial in usable.values():
        if steps.first <= partial.minute < steps.end:
            by_step[steps.start_of(partial.minute)].append(partial)
    at_best = _at_best(plan, steps)
    tables, coverage, is_unwatched, has_split_groups = [], [], steps.starts_too_early, False
    for start in steps.starts():
        has_gap = sum(partial.watched_seconds for partial in by_step[start]) < steps.seconds_in(
            start
        )
        is_unwatched |= has_gap
        labels = _labels(plan, by_step[start], at_best, has_gap=has_gap)
        if filled := [partial for partial in by_step[start] if partial.summary.states]:
            table = _one_step(plan, filled, labels)
            has_split_groups |= _some_were_in_a_tail(filled, len(table))
            labels |= dict.fromkeys(_unbounded_sums(plan, table, labels), "estimated")
            tables.append(
                table.append_column("minute", np.full((1, len(table)), start * 60_000_000))
            )
        coverage.append(_coverage(start, by_step[start], labels))
    used = [partial for members in by_step.values() for partial in members]
    return RollupResult(
        table=_finished(plan, tables),
        accuracy={
            name: accuracy.worst([label, *(step.accuracy[name] for step in coverage)])
            for name, label in at_best.items()
        },
        coverage=coverage,
        notices=[
            *notices.about_events(plan, used),
            *notices.about_unavailable(plan, coverage),
            *([notices.about_folded_groups(plan)] if has_split_groups else []),
            *([notices.about_unwatched(plan)] if is_unwatched else []),
        ],
        has_tail=any(partial.summary.has_tail for partial in used),
    )


def _some_were_in_a_tail(partials: list[Partial], groups: int) -> bool:
    """A part with a tail lacks a row for some group of the merged step."""
    return groups > MAX_GROUPS + 1 and any(partial.summary.has_tail for partial in partials)


def _unbounded_sums(plan: Plan, step: pa.Table, labels: dict[str, Accuracy]) -> list[str]:
    """Where some values are negative, those that are missing may well lower the sum."""
    return [
        name
        for name, planned in plan.measures.items()
        if labels[name] == "lower_bound"
        and NEGATIVES in (state := _state(step, planned))
        and any(state[NEGATIVES].to_pylist())
    ]


def _at_best(plan: Plan, steps: Steps) -> dict[str, Accuracy]:
    return {
        name: "unavailable"
        if name not in plan.measures or (measure.exact and steps.length > 1)
        else accuracy.at_best(measure)
        for name, measure in plan.rollup.measures.items()
    }


def _labels(
    plan: Plan, partials: list[Partial], at_best: dict[str, Accuracy], *, has_gap: bool
) -> dict[str, Accuracy]:
    labels = dict(at_best)
    busy = [partial for partial in partials if not partial.is_empty]
    # A key may have been in the sample at one N and out of it at another.
    keys_come_and_go = plan.is_per_key and len({partial.one_in for partial in busy}) > 1
    for name, planned in plan.measures.items():
        found = [partial.accuracy.get(planned.fingerprint, "unavailable") for partial in busy]
        if has_gap or keys_come_and_go:
            found.append(accuracy.with_events_missing(planned.aggregate.measure))
        labels[name] = accuracy.worst([labels[name], *found])
    return labels


def _one_step(plan: Plan, partials: list[Partial], labels: dict[str, Accuracy]) -> pa.Table:
    """Lowers `labels` by what merging costs, and leaves out the measures that are unavailable."""
    tables = [_states_and_sketches(partial) for partial in partials]
    keys = [IS_OTHER, *(f"group.{number}" for number in range(len(plan.rollup.group_by)))]
    if len(partials) == 1:
        lacking = {
            m.fingerprint for name, m in plan.measures.items() if labels[name] == "unavailable"
        }
        names = tables[0].schema.names
        return tables[0].select([name for name in names if name.partition(".")[0] not in lacking])

    rows = pa.concat_tables(tables, promote_options="default")
    groups = Groups.by([rows[key].combine_chunks() for key in keys], len(rows))
    merged = {key: rows[key].take(groups.one_row_each()) for key in keys}
    for name, planned in plan.measures.items():
        aggregate = planned.aggregate
        lost_sketch = aggregate.has_sketch and not all(
            partial.summary.sketches for partial in partials
        )
        if aggregate.measure.exact or lost_sketch or labels[name] == "unavailable":
            labels[name] = "unavailable"
            continue
        if _some_were_in_a_tail(partials, groups.count):
            labels[name] = accuracy.worst(
                [labels[name], accuracy.with_events_missing(aggregate.measure)]
            )
        for state_name, array in aggregate.merge(groups, _state(rows, planned)).items():
            merged[f"{planned.fingerprint}.{state_name}"] = array
    return pa.table(merged)


def _states_and_sketches(partial: Partial) -> pa.Table:
    tables = map(unpacked, filter(None, (partial.summary.states, partial.summary.sketches)))
    table = next(tables)
    for sketches in tables:
        for name in sketches.schema.names:
            table = table.append_column(name, sketches[name])
    return table


def _state(rows: pa.Table, planned: PlannedMeasure) -> State:
    prefix = f"{planned.fingerprint}."
    names = [name for name in rows.schema.names if name.startswith(prefix)]
    return {name.removeprefix(prefix): rows[name].combine_chunks() for name in names}


def _finished(plan: Plan, tables: list[pa.Table]) -> pa.Table:
    rows = pa.concat_tables([_no_rows(plan), *tables], promote_options="default")
    columns = {"minute": rows["minute"].cast(arrow_type("timestamptz"))}
    for number, reference in enumerate(plan.rollup.group_by):
        columns[reference] = rows[f"group.{number}"].cast(_type_of(plan, reference))
    columns[IS_OTHER] = rows[IS_OTHER]
    for name in plan.rollup.measures:
        planned = plan.measures.get(name)
        columns[name] = (
            planned.aggregate.finish(_state(rows, planned))
            if planned
            else pa.nulls(len(rows), pa.float64())
        )
    return pa.table(columns)


def _no_rows(plan: Plan) -> pa.Table:
    """Gives each column its type, even where no part has it."""
    nothing = np.empty(0, np.int64)
    columns = {"minute": pa.array(nothing), IS_OTHER: pa.array([], pa.bool_())}
    columns |= {f"group.{number}": pa.nulls(0) for number in range(len(plan.rollup.group_by))}
    for planned in plan.measures.values():
        values = pa.nulls(0, _type_of(plan, planned.aggregate.measure.column))
        values = values.storage if isinstance(values, pa.ExtensionArray) else values
        state = planned.aggregate.start(MeasureInput(Groups(nothing, 1), values, nothing, 1))
        columns |= {f"{planned.fingerprint}.{name}": array[:0] for name, array in state.items()}
    return pa.table(columns)


def _type_of(plan: Plan, reference: str | None) -> pa.DataType:
    column = plan.inputs.get(reference or "")
    return arrow_type(column.type, column.decimal_scale) if column else pa.string()


def _coverage(start: int, partials: list[Partial], labels: dict[str, Accuracy]) -> Coverage:
    return Coverage(
        minute=datetime.fromtimestamp(start * 60, UTC),
        seconds=sum(partial.watched_seconds for partial in partials),
        events=sum(partial.events for partial in partials),
        skipped=sum(partial.skipped for partial in partials),
        malformed=sum(partial.malformed for partial in partials),
        sample_one_in=max((partial.one_in for partial in partials), default=1),
        accuracy=labels,
    )
