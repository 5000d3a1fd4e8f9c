"""The aggregate functions. Each builds a state from rows, merges states, and reads the value."""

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
from headrace_stream_window.window.ranks import Array

SKETCH = "sketch"
NEGATIVES = "negatives"

State = dict[str, pa.Array]
"""Arrays with a value for each group. Their names are stored, so they must not change."""


@dataclass(frozen=True)
class MeasureInput:
    """A minute's rows, as the input of one measure."""

    groups: Groups
    values: pa.Array
    weights: Array
    keys_one_in: int
    """The factor that scales up a distinct count."""

    def only(self, is_wanted: Array) -> "MeasureInput":
        values, weights = self.values.filter(is_wanted), self.weights[is_wanted]
        return MeasureInput(self.groups.only(is_wanted), values, weights, self.keys_one_in)


def has_sketch(measure: Measure) -> bool:
    return measure.op in ("distinct", "quantiles") and not measure.exact


@dataclass
class Aggregate(ABC):
    measure: Measure
    column: StreamColumn | None

    @abstractmethod
    def start(self, given: MeasureInput) -> State: ...

    def merge(self, groups: Groups, state: State) -> State:
        return {name: groups.aggregate(values, "sum") for name, values in state.items()}

    def finish(self, state: State) -> pa.Array:
        return state["value"]


class Count(Aggregate):
    def start(self, given: MeasureInput) -> State:
        counts = np.bincount(given.groups.ids, given.weights, given.groups.count)
        return {"value": pa.array(counts.astype(np.int64))}


class Sum(Aggregate):
    def start(self, given: MeasureInput) -> State:
        is_negative = pc.sign(given.values).to_numpy() < 0
        negatives = np.bincount(given.groups.ids[is_negative], minlength=given.groups.count)
        return {"value": self._sums(given), NEGATIVES: pa.array(negatives, pa.int64())}

    def _sums(self, given: MeasureInput) -> pa.Array:
        values, weights = given.values, pa.array(given.weights)
        if pa.types.is_floating(values.type):
            return given.groups.aggregate(pc.multiply(values, weights), "sum")
        # Arrow's sums overflow silently, so use a decimal that no stream can fill.
        scale = getattr(values.type, "scale", 0)
        if not _sum_fits_integer(values, given.weights):
            values = values.cast(pa.decimal256(DECIMAL_DIGITS, scale))
        sums = given.groups.aggregate(pc.multiply(values, weights), "sum")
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
    def start(self, given: MeasureInput) -> State:
        return {"value": self._sums(given), "count": Count.start(self, given)["value"]}

    def finish(self, state: State) -> pa.Array:
        return pc.divide(state["value"].cast(pa.float64()), state["count"].cast(pa.float64()))


class Extreme(Aggregate):
    def start(self, given: MeasureInput) -> State:
        return self.merge(given.groups, {"value": given.values})

    def merge(self, groups: Groups, state: State) -> State:
        return {"value": groups.aggregate(state["value"], self.measure.op)}


class Distinct(Aggregate):
    def start(self, given: MeasureInput) -> State:
        codes, values = encoded(given.values)
        ids, codes = given.groups.distinct_pairs(codes, len(values))
        if self.measure.exact:
            counts = np.bincount(ids, minlength=given.groups.count)
            return {"value": pa.array(counts * given.keys_one_in)}
        texts = as_text(values).to_numpy(zero_copy_only=False)
        texts[texts == ""] = "\0"  # the sketch would ignore an empty string
        by_group = Groups(ids, given.groups.count).split(codes)
        found = [sketches.count_distinct(texts[members].tolist()) for members in by_group]
        return {
            "value": pa.array([round(count * given.keys_one_in) for count, _ in found], pa.int64()),
            "one_in": pa.array([given.keys_one_in] * len(found), pa.int64()),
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
    def start(self, given: MeasureInput) -> State:
        values, ranks = given.values.cast(pa.float64(), safe=False).to_numpy(), self.measure.ranks
        found = [
            sketches.find_quantiles(values[rows], given.weights[rows], ranks)
            for rows in given.groups.split(np.arange(len(values)))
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
