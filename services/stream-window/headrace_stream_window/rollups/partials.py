"""A partial is one rollup's aggregates for one minute, or for each side of a restart in it."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.models.sources.filters import Condition
from headrace_shared.rows import conditions
from headrace_shared.sandbox.store import write_stream
from headrace_stream_window.models import Accuracy
from headrace_stream_window.rollups import accuracy, margins
from headrace_stream_window.rollups.groups import Groups, encoded
from headrace_stream_window.rollups.measures import SKETCH, MeasureInput, State
from headrace_stream_window.rollups.plan import TOTALS, Plan
from headrace_stream_window.window.seconds import Span

MAX_GROUPS = 1000
IS_OTHER = "is_other"

_decode_keeping_digits = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


@dataclass(frozen=True)
class Summary:
    """Two Arrow IPC streams with a row for each group, so that sketches can be dropped alone."""

    states: bytes | None = None
    sketches: bytes | None = None
    has_tail: bool = False
    """There were over `MAX_GROUPS` groups, so there is an `is_other` row."""

    @property
    def nbytes(self) -> int:
        return len(self.states or b"") + len(self.sketches or b"")


@dataclass(frozen=True)
class Partial:
    """Its fields are columns of the table `rollup_parts`."""

    id: str
    rollup: str
    minute: int
    """Since 1970."""
    grouping: str
    watched_seconds: int
    events: int
    skipped: int
    malformed: int
    mistyped: bool
    one_in: int
    is_skewed: bool
    """Its weighted count is far from the true count."""
    accuracy: dict[str, Accuracy]
    """By the measure's fingerprint."""
    summary: Summary
    unchanged: bool = False
    """A change event left out a value that the rollup reads."""
    skipped_cause: str | None = None
    malformed_cause: str | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.events or self.skipped or self.malformed)

    def as_skipped(self) -> "Partial":
        """A copy with no aggregates, whose events count as skipped."""
        skipped = self.skipped + self.events
        return replace(self, events=0, skipped=skipped, accuracy={}, summary=Summary())


def make_partial(partial_id: str, minute: int, plan: Plan, span: Span, summary: Summary) -> Partial:
    return Partial(
        id=partial_id,
        rollup=plan.name,
        minute=minute,
        grouping=plan.grouping,
        watched_seconds=span.covered_seconds,
        events=span.counts.events,
        skipped=span.counts.skipped,
        malformed=span.counts.malformed,
        mistyped=bool(plan.references & span.mistyped_columns),
        one_in=span.one_in,
        is_skewed=plan.name != TOTALS and not plan.is_per_key and span.is_skewed,
        accuracy={
            each.fingerprint: accuracy.of_minute(each, plan, span, has_tail=summary.has_tail)
            for each in plan.measures.values()
        },
        summary=summary,
        unchanged=bool(plan.references & span.doubtful_columns),
        skipped_cause=span.skipped_cause,
        malformed_cause=span.malformed_cause,
    )


def summarise(plan: Plan, span: Span) -> Summary:
    if plan.name == TOTALS and span.counts.events:
        # The true count is known, whatever the sample.
        [events] = plan.measures.values()
        count = f"{events.fingerprint}.value"
        return Summary(_packed({IS_OTHER: [False], count: [span.counts.events]}))
    if not span.rows or not plan.can_group:
        return Summary()
    rows, sampling = span.shown_rows(plan.references)
    if (
        plan.is_per_key and span.level
    ):  # a busy key that was added may be there only part of the time
        is_in_sample = sampling.is_in_sample(span.level)
        rows, sampling = rows.filter(is_in_sample), sampling.only(is_in_sample).as_all_keys()
    weights = sampling.weights(span.level) if span.level else np.ones(len(rows), np.int64)
    inputs = {reference: _values(rows, reference) for reference in plan.references}

    keys = [inputs[reference] for reference in plan.rollup.group_by]
    groups = Groups.by(keys, len(weights)).busiest(weights, MAX_GROUPS)
    is_other = np.arange(groups.count) == MAX_GROUPS
    examples = pa.array(groups.one_row_each(), mask=is_other)
    states = {IS_OTHER: pa.array(is_other)}
    states |= {f"group.{number}": key.take(examples) for number, key in enumerate(keys)}
    for planned in plan.measures.values():
        measure = planned.measure
        values = inputs[measure.column] if measure.column else pa.array(weights)
        is_counted = values.is_valid()
        if where := measure.where:
            is_counted = pc.and_(is_counted, _matches(where, plan, inputs[where.column]))
        keys_one_in = span.one_in if accuracy.scales_with_keys(measure, plan, span) else 1
        if measure.op == "distinct" and keys_one_in > 1:
            is_counted = pc.and_(is_counted, sampling.is_in_sample(span.level))
        given, counted = MeasureInput(groups, values, weights, keys_one_in), sampling
        if is_counted.false_count:
            mask = is_counted.to_numpy(zero_copy_only=False)
            given, counted = given.only(mask), sampling.only(mask)
        states |= named(planned.fingerprint, planned.aggregate.start(given))
        if span.level and margins.has_margin(measure) and (span.has_margins or plan.is_per_key):
            state = margins.start(measure, given, counted["key"], counted.keys_one_in(span.level))
            states |= named(margins.state_name(planned.fingerprint), state)
    sketches = {name: states.pop(name) for name in list(states) if name.endswith(SKETCH)}
    return Summary(_packed(states), _packed(sketches), has_tail=bool(is_other.any()))


def named(prefix: str, state: State) -> State:
    return {f"{prefix}.{name}": array for name, array in state.items()}


def unpacked(stream: bytes) -> pa.Table:
    return pa.ipc.open_stream(stream).read_all()


def _packed(columns: dict[str, object]) -> bytes | None:
    sink = pa.BufferOutputStream()
    write_stream(pa.table(columns), sink)
    return bytes(sink.getvalue()) if columns else None


def _matches(where: Condition, plan: Plan, values: pa.Array) -> pa.Array:
    column, chunks = plan.inputs[where.column], pa.chunked_array([values])
    if column.type == "json" and not column.fields:
        chunks = chunks.cast(pa.json_())
    return conditions.evaluate(column.name, chunks, where.op, where.operands).combine_chunks()


def _values(rows: pa.Table, reference: str) -> pa.Array:
    """Flattening a struct names its members as a rollup does: `shop.id`."""
    while reference not in rows.schema.names:
        parents = [name for name in rows.schema.names if reference.startswith(f"{name}.")]
        rows = rows.select(parents).flatten()
    values = rows[reference].combine_chunks()
    # Equal values must be one group, however their JSON was written.
    if isinstance(values, pa.ExtensionArray):
        codes, documents = encoded(values.storage)
        return pa.array(map(_canonical_json, documents.to_pylist()), pa.string()).take(codes)
    return pc.add(values, 0.0) if pa.types.is_floating(values.type) else values  # -0.0 + 0.0 is 0.0


def _canonical_json(document: str | None) -> str | None:
    try:
        return document and (
            msgspec.json.encode(_decode_keeping_digits(document), order="sorted").decode()
        )
    except (msgspec.DecodeError, RecursionError):
        return document
