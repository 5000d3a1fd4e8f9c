"""Each measure's state: made from a minute's rows, merged across minutes, and read as a value."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.models.streams.columns import StreamColumn
from headrace_shared.models.streams.rollups import Measure
from headrace_shared.rows import DECIMAL_DIGITS, arrow_type, as_text
from headrace_stream_window.rollups import sketches
from headrace_stream_window.rollups.groups import Groups, encoded
from headrace_stream_window.window.sampling import Array

SKETCH = "sketch"
NEGATIVES = "negatives"

State = dict[str, pa.Array]
"""Arrays with a value for each group. Their names are stored, so they must not change."""


@dataclass(frozen=True)
class MeasureInput:
    """A minute's rows, as one measure sees them. An aggregate gets those with a value."""

    groups: Groups
    values: pa.Array
    weights: Array
    keys_one_in: int
    """What one distinct value stands for."""

    def only(self, counts: pa.Array) -> "MeasureInput":
        if not counts.false_count:
            return self
        mask = counts.to_numpy(zero_copy_only=False)
        values = self.values.filter(counts)
        return MeasureInput(self.groups.only(mask), values, self.weights[mask], self.keys_one_in)


class Aggregate(ABC):
    has_sketch = False

    def __init__(self, measure: Measure, column: StreamColumn | None) -> None:
        self.measure = measure
        self.column = column

    @abstractmethod
    def start(self, seen: MeasureInput) -> State: ...

    def merge(self, groups: Groups, state: State) -> State:
        return {name: groups.aggregate(values, "sum") for name, values in state.items()}

    def finish(self, state: State) -> pa.Array:
        return state["value"]


class Count(Aggregate):
    def start(self, seen: MeasureInput) -> State:
        counts = np.bincount(seen.groups.ids, seen.weights, seen.groups.count)
        return {"value": pa.array(counts.astype(np.int64))}


class Sum(Aggregate):
    def start(self, seen: MeasureInput) -> State:
        is_negative = pc.sign(seen.values).to_numpy() < 0
        negatives = np.bincount(seen.groups.ids[is_negative], minlength=seen.groups.count)
        return {"value": self._sums(seen), NEGATIVES: pa.array(negatives, pa.int64())}

    def _sums(self, seen: MeasureInput) -> pa.Array:
        values, weights = seen.values, pa.array(seen.weights)
        if pa.types.is_floating(values.type):
            return seen.groups.aggregate(pc.multiply(values, weights), "sum")
        # Arrow's sums wrap around in silence, so they get digits that no stream can fill.
        scale = getattr(values.type, "scale", 0)
        if _sum_fits_integer(values, seen.weights):
            sums = seen.groups.aggregate(pc.multiply(values, weights), "sum")
        else:
            wide = values.cast(pa.decimal256(DECIMAL_DIGITS, scale))
            sums = seen.groups.aggregate(pc.multiply(wide, weights), "sum")
        return sums.cast(pa.decimal256(2 * DECIMAL_DIGITS, scale))

    def finish(self, state: State) -> pa.Array:
        sums = state["value"]
        if pa.types.is_floating(sums.type):
            return sums
        whole = [pa.int64()] if self.column and self.column.type == "integer" else []
        for kind in (*whole, arrow_type("decimal", sums.type.scale)):
            with suppress(pa.ArrowInvalid):
                return sums.cast(kind)
        return sums.cast(pa.string())


class Average(Sum, Count):
    def start(self, seen: MeasureInput) -> State:
        return {"value": self._sums(seen), "count": Count.start(self, seen)["value"]}

    def finish(self, state: State) -> pa.Array:
        return pc.divide(state["value"].cast(pa.float64()), state["count"].cast(pa.float64()))


class Extreme(Aggregate):
    def start(self, seen: MeasureInput) -> State:
        return self.merge(seen.groups, {"value": seen.values})

    def merge(self, groups: Groups, state: State) -> State:
        return {"value": groups.aggregate(state["value"], self.measure.op)}


class Distinct(Aggregate):
    def __init__(self, measure: Measure, column: StreamColumn | None) -> None:
        super().__init__(measure, column)
        self.has_sketch = not measure.exact

    def start(self, seen: MeasureInput) -> State:
        codes, values = encoded(seen.values)
        ids, codes = seen.groups.distinct_pairs(codes, len(values))
        if self.measure.exact:
            counts = np.bincount(ids, minlength=seen.groups.count)
            return {"value": pa.array(counts * seen.keys_one_in)}
        texts = as_text(values).to_numpy(zero_copy_only=False)
        texts[texts == ""] = "\0"  # a sketch passes over empty text
        by_group = Groups(ids, seen.groups.count).split(codes)
        found = [sketches.count_distinct(texts[members].tolist()) for members in by_group]
        return {
            "value": pa.array([round(count * seen.keys_one_in) for count, _ in found], pa.int64()),
            "one_in": pa.array([seen.keys_one_in] * len(found), pa.int64()),
            SKETCH: pa.array([sketch for _, sketch in found], pa.binary()),
        }

    def merge(self, groups: Groups, state: State) -> State:
        scaled = list(zip(state["one_in"].to_pylist(), state[SKETCH].to_pylist(), strict=True))
        counts = [
            round(sketches.merge_distinct([scaled[row] for row in rows]))
            for rows in groups.split(np.arange(len(scaled)))
        ]
        return {"value": pa.array(counts, pa.int64())}


class Quantiles(Aggregate):
    has_sketch = True

    def start(self, seen: MeasureInput) -> State:
        values, ranks = seen.values.cast(pa.float64(), safe=False).to_numpy(), self.measure.ranks
        found = [
            sketches.find_quantiles(values[rows], seen.weights[rows], ranks)
            for rows in seen.groups.split(np.arange(len(values)))
        ]
        return {
            "value": self._array([quantiles for quantiles, _ in found]),
            SKETCH: pa.array([sketch for _, sketch in found], pa.binary()),
        }

    def merge(self, groups: Groups, state: State) -> State:
        by_group = groups.split(state[SKETCH].to_numpy(zero_copy_only=False))
        ranks = self.measure.ranks
        return {"value": self._array([sketches.merge_quantiles(each, ranks) for each in by_group])}

    def _array(self, found: list[sketches.Quantiles | None]) -> pa.Array:
        return pa.array(found, pa.struct(dict.fromkeys(self.measure.ranks, pa.float64())))


AGGREGATES: dict[str, type[Aggregate]] = {
    "count": Count,
    "sum": Sum,
    "avg": Average,
    "min": Extreme,
    "max": Extreme,
    "distinct": Distinct,
    "quantiles": Quantiles,
}


def _sum_fits_integer(values: pa.Array, weights: Array) -> bool:
    if not pa.types.is_integer(values.type):
        return False
    largest = max(abs(end or 0) for end in pc.min_max(values).as_py().values())
    return bool(largest * int(weights.sum()) < 2**63)
