"""The rows behind duplicate keys. A comparison's own rows show no value for such a key."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.models.checks.compare import Compare


@dataclass(frozen=True)
class RepeatedRows:
    """Every row of each duplicate key. With many key columns, a few other rows may slip in."""

    sides: pa.ChunkedArray
    """The position of each row's source."""
    keys: dict[str, pa.ChunkedArray]
    values: dict[str, pa.ChunkedArray]
    """Those that have no aggregate."""


def repeated_rows(data: pa.Table, unmatched: pa.Table, compare: Compare) -> RepeatedRows | None:
    """`data` is from `stacked`. None if no duplicate hides a value. It blocks."""
    keys = {key: f"k{i}" for i, key in enumerate(compare.keys)}
    values = {v.column: f"v{i}" for i, v in enumerate(compare.listed_values) if not v.aggregate}
    is_duplicate = pc.equal(unmatched.column(len(keys)), "duplicate")
    if not (values and pc.any(is_duplicate).as_py()):
        return None
    # Each key becomes a number, with a digit for each column. Arrow's join would drop null keys.
    duplicates = unmatched.filter(is_duplicate)
    found, wanted = np.zeros(data.num_rows, np.int64), np.zeros(duplicates.num_rows, np.int64)
    for position, own in enumerate(keys.values()):
        column = duplicates.column(position).cast(data[own].type)
        digits = column.unique()
        for numbers, each in (found, data[own]), (wanted, column):
            numbers *= len(digits) + 1
            numbers += pc.index_in(each, digits).fill_null(len(digits)).to_numpy()
    rows = data.filter(pc.is_in(found, pa.array(wanted)))
    return RepeatedRows(
        rows["side"],
        {name: rows[own] for name, own in keys.items()},
        {name: rows[own] for name, own in values.items()},
    )
