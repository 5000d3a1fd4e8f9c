"""A rollup's definition, resolved against its stream's columns."""

import copy
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.streams.columns import StreamColumn
from headrace_shared.models.streams.rollups import Measure, Rollup
from headrace_shared.models.streams.stream import rollup_inputs
from headrace_shared.rows.rollups import measure_problems, rollup_problems
from headrace_stream_window.rollups.measures import AGGREGATES, Aggregate

TOTALS = "totals"

_TOTALS = Rollup(measures={"events": Measure(op="count")})


@dataclass(frozen=True)
class PlannedMeasure:
    fingerprint: str
    """Names the stored state, which therefore survives renaming the measure."""
    measure: Measure
    aggregate: Aggregate
    inputs: frozenset[str]


class Plan:
    def __init__(self, name: str, rollup: Rollup, columns: Sequence[StreamColumn]) -> None:
        self.name = name
        self.rollup = rollup
        self.inputs = rollup_inputs(columns)
        self.notices = [
            Notice(Code.STREAM_NOTE, f"In the rollup '{name}', {problem}.")
            for problem in rollup_problems(rollup, self.inputs)
        ]
        self.is_per_key = "_key" in rollup.group_by
        self.can_group = not any(rollup.grouping_problems(self.inputs))
        self.grouping = _fingerprint([self._signature(each) for each in rollup.group_by])
        self.measures = {
            name: self._planned(measure)
            for name, measure in rollup.measures.items()
            if self.can_group and not any(measure_problems(measure, self.inputs))
        }
        """Those that can be computed."""
        self.references = set(rollup.group_by).union(*(m.inputs for m in self.measures.values()))

    def with_measures_of(self, earlier: "Plan") -> "Plan":
        """A plan with both sets of measures, keyed by fingerprint. Use it only to summarise."""
        both = copy.copy(self)
        every = (*earlier.measures.values(), *self.measures.values())
        both.measures = {each.fingerprint: each for each in every}
        both.references = self.references | earlier.references
        return both

    def _planned(self, measure: Measure) -> PlannedMeasure:
        where = measure.where
        inputs = [name for name in (measure.column, where.column if where else None) if name]
        signature = [
            measure.op,
            measure.exact,
            measure.op == "quantiles" and list(measure.ranks),
            where and [where.op, where.value],
            *map(self._signature, inputs),
        ]
        aggregate = AGGREGATES[measure.op](measure, self.inputs.get(measure.column or ""))
        return PlannedMeasure(_fingerprint(signature), measure, aggregate, frozenset(inputs))

    def _signature(self, reference: str) -> object:
        column = self.inputs.get(reference)
        return [reference, column and [column.type, column.decimal_scale, column.keys]]


def plans_for(
    rollups: Mapping[str, Rollup], columns: Sequence[StreamColumn] | None
) -> dict[str, Plan]:
    every = {TOTALS: _TOTALS, **rollups}
    return {name: Plan(name, rollup, columns or []) for name, rollup in every.items()}


def _fingerprint(signature: object) -> str:
    return hashlib.sha256(json.dumps(signature).encode()).hexdigest()[:16]
