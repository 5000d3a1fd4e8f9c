"""The 95% margin of a weighted sum, from the sample alone.

A row's weight is K times M: its key was kept 1 in K, and it was one of 1 in M rows kept by
position. A key's rows are kept or dropped together, so the variance is the sum of

    for each key   (the sum over its rows of x * weight * sqrt(1 - 1/K)) squared
    for each row   x * x * weight * (M - 1)
"""

import numpy as np
import pyarrow as pa

from headrace_stream_window.window.ranks import Array

Z_95 = 1.96
FEWEST_KEYS = 10
ROWS_PER_PASS = 2**18  # grouping takes many times the memory of its rows


def key_variances(groups: Array, count: int, keys: Array, terms: Array) -> tuple[Array, Array]:
    """For each of `count` groups, the variance that its keys give, and how many keys give it."""
    variances, support = np.zeros(count), np.zeros(count, np.int64)
    passes = min(len(keys) // ROWS_PER_PASS + 1, 64)
    pass_of = keys.astype(np.uint8) % passes
    for number in range(passes):
        own = np.flatnonzero(pass_of == number)
        rows = pa.table({"group": groups[own], "key": keys[own], "term": terms[own]})
        by_key = rows.group_by(["group", "key"], use_threads=False).aggregate([("term", "sum")])
        ids, totals = by_key["group"].to_numpy(), by_key["term_sum"].to_numpy()
        with np.errstate(over="ignore"):
            variances += np.bincount(ids, totals**2, count)
        support += np.bincount(ids[totals != 0], minlength=count)
    return variances, support


def margins_of(variances: Array, support: Array) -> pa.Array:
    """`support` counts the keys, and the rows kept by position, that the variance comes from."""
    is_unknown = (support < FEWEST_KEYS) | ~np.isfinite(variances)
    return pa.array(Z_95 * np.sqrt(variances), pa.float64(), mask=is_unknown)
