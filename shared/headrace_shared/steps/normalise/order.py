"""The steps that drop or move whole rows. The same rows always come out in the same order."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.models.sources.steps import Dedupe, Sort, SortKey
from headrace_shared.rows.conditions import for_equality
from headrace_shared.steps.base import StepRows, column_of
from headrace_shared.steps.number_text import ranks


def dedupe(rows: StepRows, step: Dedupe) -> StepRows:
    table = rows.table
    rows, columns = _keys(rows, step.columns or table.column_names, by_order=False)
    keys = _as_table(columns)
    numbered = keys.append_column("row", pa.arange(0, table.num_rows))
    pick = "min" if step.keep == "first" else "max"
    kept = numbered.group_by(keys.column_names).aggregate([("row", pick)])[f"row_{pick}"]
    return rows.after(step.op, table if len(kept) == table.num_rows else table.take(kept.sort()))


def sort(rows: StepRows, step: Sort) -> StepRows:
    by = [SortKey(column=key) if isinstance(key, str) else key for key in step.columns]
    rows, columns = _keys(rows, [key.column for key in by], by_order=True)
    return rows.after(step.op, _sorted(rows.table, columns, [key.descending for key in by]))


def sorted_by_every_column(rows: StepRows) -> pa.Table:
    _, columns = _keys(rows, rows.table.column_names, by_order=True)
    return _sorted(rows.table, columns, [False] * len(columns))


def _sorted(table: pa.Table, columns: list[pa.ChunkedArray], descending: list[bool]) -> pa.Table:
    keys, directions = [], []
    for column, is_descending in zip(columns, descending, strict=True):
        # Arrow puts NaN last in both directions. In SQL it is the greatest number.
        parts = [pc.is_nan(column), column] if column.type == pa.float64() else [column]
        keys += parts
        directions += ["descending" if is_descending else "ascending"] * len(parts)
    by = _as_table(keys)
    return table.take(pc.sort_indices(by, list(zip(by.column_names, directions, strict=True))))


def _keys(
    rows: StepRows, names: Sequence[str], *, by_order: bool
) -> tuple[StepRows, list[pa.ChunkedArray]]:
    keys = []
    for name in names:
        column = column_of(rows.table, name)
        ranked = rows.has_numbers_as_text(name) and ranks(column)
        rows = rows.mark_read([name]) if ranked else rows.mark_compared([name], by_order=by_order)
        keys.append(ranked[0] if ranked else for_equality(column))
    return rows, keys


def _as_table(keys: list[pa.ChunkedArray]) -> pa.Table:
    """With generated names, because Arrow reads a name that starts with a dot as a path."""
    return pa.table({f"key{position}": column for position, column in enumerate(keys)})
