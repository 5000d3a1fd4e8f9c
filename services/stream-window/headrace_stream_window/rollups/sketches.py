"""Apache DataSketches: HyperLogLog for distinct counts, and KLL for quantiles."""

import copy
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np
from datasketches import hll_sketch, hll_union, kll_doubles_sketch

from headrace_stream_window.window.ranks import Array

HLL_PRECISION = 13  # a standard error of 1.2%, in 4 KB at most
KLL_SIZE = 200  # within 1.7% of the rank, in about 5 KB

Quantiles = dict[str, float]


def count_distinct(values: Iterable[str]) -> tuple[float, bytes]:
    sketch = hll_sketch(HLL_PRECISION)
    deque(map(sketch.update, values), maxlen=0)
    return sketch.get_estimate(), sketch.serialize_compact()


def merge_distinct(scaled: Sequence[tuple[int, bytes]]) -> float:
    """Takes pairs of a sketch and the N at which its keys were sampled, or 1.

    A coarser sample is a subset of a finer one. So a key that only the coarser sample has is really
    new, and represents N keys.
    """
    union, total, counted = hll_union(HLL_PRECISION), 0.0, 0.0
    for one_in, members in groupby(sorted(scaled, key=itemgetter(0)), itemgetter(0)):
        sketches = [hll_sketch.deserialize(sketch) for _, sketch in members]
        # A union of one sketch uses another estimator, and N would magnify the difference.
        for sketch in [sketches[0], *sketches]:
            union.update(sketch)
        total += one_in * max(union.get_estimate() - counted, 0)
        counted = union.get_estimate()
    return total


def find_quantiles(
    values: Array, weights: Array, ranks: Mapping[str, float]
) -> tuple[Quantiles | None, bytes | None]:
    """Each weight is a power of two, and merging a sketch with itself doubles its weight."""
    if np.isnan(values).all():  # a sketch ignores NaN
        return None, None
    whole = kll_doubles_sketch(KLL_SIZE)
    for weight in np.unique(weights).tolist():
        sketch = kll_doubles_sketch(KLL_SIZE)
        sketch.update(values[weights == weight])
        for _ in range(weight.bit_length() - 1):
            sketch.merge(copy.copy(sketch))
        whole.merge(sketch)
    return _quantiles(whole, ranks), whole.serialize()


def merge_quantiles(
    sketches: Iterable[bytes | None], ranks: Mapping[str, float]
) -> Quantiles | None:
    whole = kll_doubles_sketch(KLL_SIZE)
    for sketch in filter(None, sketches):
        whole.merge(kll_doubles_sketch.deserialize(sketch))
    return None if whole.is_empty() else _quantiles(whole, ranks)


def _quantiles(sketch: kll_doubles_sketch, ranks: Mapping[str, float]) -> Quantiles:
    found = sketch.get_quantiles(list(ranks.values()), inclusive=True)
    ends = {0.0: sketch.get_min_value(), 1.0: sketch.get_max_value()}
    return {
        name: ends.get(rank, value)
        for (name, rank), value in zip(ranks.items(), found, strict=True)
    }
