"""The margins of a rollup's counts and sums, in one minute and in a step of several.

A key recurs across minutes, so their variances cannot be added. Each minute therefore also keeps a
count sketch of its keys' totals. Sketches add, and a sketch's squares sum to about the variance.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from headrace_shared.models.streams.rollups import Measure
from headrace_stream_window.rollups.groups import Groups
from headrace_stream_window.rollups.measures import SKETCH, MeasureInput, State
from headrace_stream_window.window.margins import key_variances, margins_of
from headrace_stream_window.window.ranks import Array

BUCKETS = 64  # a step's margin then has a standard error of 9%


def has_margin(measure: Measure) -> bool:
    return measure.op in ("count", "sum")


def state_name(fingerprint: str) -> str:
    return f"margin_{fingerprint}"


def is_state(column: str) -> bool:
    return column.startswith(state_name("")) and "." in column


@np.errstate(over="ignore", invalid="ignore")  # such a margin is null
def start(measure: Measure, given: MeasureInput, keys: Array, keys_one_in: Array) -> State:
    ids, count, weights = given.groups.ids, given.groups.count, given.weights
    is_count = measure.op == "count"
    values = (
        np.ones(len(ids)) if is_count else given.values.cast(pa.float64(), safe=False).to_numpy()
    )
    row_terms = values**2 * weights * (weights / keys_one_in - 1)
    is_keyed = keys_one_in > 1
    terms = (values * weights * np.sqrt(1 - 1 / keys_one_in))[is_keyed]
    key_ids, keys = ids[is_keyed], keys[is_keyed]
    key_variance, key_count = key_variances(key_ids, count, keys, terms)
    signs, buckets = keys % 2 * 2 - 1, keys // 2 % BUCKETS
    sketches = np.bincount(key_ids * BUCKETS + buckets, signs * terms, count * BUCKETS)
    by_group = zip(sketches.astype("<f4").reshape(count, BUCKETS), key_count, strict=True)
    return {
        "row_variance": pa.array(np.bincount(ids, row_terms, count), pa.float64()),
        "rows": pa.array(np.bincount(ids[row_terms != 0], minlength=count)),
        "key_variance": pa.array(key_variance, pa.float64()),
        "keys": pa.array(key_count),
        SKETCH: pa.array(
            [each.tobytes() if any_keys else None for each, any_keys in by_group], pa.binary()
        ),
    }


def merged(groups: Groups, state: Mapping[str, pa.Array]) -> pa.Array:
    """`state` has a row for each minute of each group, and nulls where nothing was sampled."""

    def total(values: Array) -> Array:
        return np.bincount(groups.ids, values, groups.count)

    numbers = {name: each.fill_null(0).to_numpy() for name, each in state.items() if name != SKETCH}
    variances, keys = total(numbers["key_variance"]), total(numbers["keys"])
    has_keys = numbers["keys"] > 0
    if (is_spread := total(has_keys) > 1).any():
        sketches = state.get(SKETCH, pa.nulls(len(has_keys), pa.binary()))
        has_sketch = sketches.is_valid().to_numpy(zero_copy_only=False)
        sums = _sum_of_sketches(groups.only(has_sketch), sketches.drop_null())
        sums[total(has_keys & ~has_sketch) > 0] = np.nan  # it was dropped to save space
        variances = np.where(is_spread, (sums**2).sum(axis=1), variances)
        keys = np.where(is_spread, np.count_nonzero(sums, axis=1), keys)
    return margins_of(variances + total(numbers["row_variance"]), keys + total(numbers["rows"]))


def _sum_of_sketches(groups: Groups, sketches: pa.Array) -> Array:
    data = sketches.cast(pa.binary(4 * BUCKETS)).buffers()[1] if len(sketches) else b""
    matrix = np.frombuffer(data, "<f4", len(sketches) * BUCKETS).reshape(-1, BUCKETS)
    sums = [np.bincount(groups.ids, bucket, groups.count) for bucket in matrix.T]
    return np.array(sums, float).T
