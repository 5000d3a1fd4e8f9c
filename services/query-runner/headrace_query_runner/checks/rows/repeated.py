"""The rows behind duplicate keys. A comparison's own rows show no value for such a key."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.models.checks.compare import Compare


@dataclass(frozen=True)
class RepeatedRows:
    """Every row of each duplicate key. With several key columns, some other rows too."""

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
    is_wanted = pa.repeat(True, data.num_rows)
    for own, duplicates in zip(keys.values(), unmatched.columns, strict=False):
        wanted = duplicates.filter(is_duplicate).cast(data[own].type).combine_chunks()
        is_wanted = pc.and_(is_wanted, pc.is_in(data[own], wanted))
    rows = data.filter(is_wanted)
    return RepeatedRows(
        rows["side"],
        {name: rows[own] for name, own in keys.items()},
        {name: rows[own] for name, own in values.items()},
    )
