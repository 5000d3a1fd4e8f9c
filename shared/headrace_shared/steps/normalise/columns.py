"""The steps that change which columns there are."""

from dataclasses import replace

import pyarrow as pa

from headrace_shared.models.sources.steps import Drop, Rename, Select
from headrace_shared.steps.base import StepFailed, StepRows, column_of


def rename(rows: StepRows, step: Rename) -> StepRows:
    table = rows.table
    column_of(table, step.column)
    if rows.has_unknown_columns and step.to != step.column:  # `to` may be an assumed column
        table = table.select([name for name in table.column_names if name != step.to])
    _check_is_free(step.to, [name for name in table.column_names if name != step.column])
    notices = [replace(n, column=step.to) if n.column == step.column else n for n in rows.notices]
    renamed = table.rename_columns({step.column: step.to})
    return replace(rows.after(step.op, renamed), notices=notices)


def select(rows: StepRows, step: Select) -> StepRows:
    table = pa.table({name: column_of(rows.table, name) for name in step.columns})
    gone = set(rows.table.column_names).difference(step.columns)
    return rows.without_notices(gone).with_known_columns().after(step.op, table)


def drop(rows: StepRows, step: Drop) -> StepRows:
    for name in step.columns:
        column_of(rows.table, name)
    if len(step.columns) < rows.table.num_columns:
        return rows.without_notices(step.columns).after(
            step.op, rows.table.drop_columns(step.columns)
        )
    if rows.has_unknown_columns:
        return rows.after(step.op, rows.table)
    raise StepFailed("no_columns", "This would drop every column. Leave at least one.")


def with_column(table: pa.Table, name: str, column: pa.ChunkedArray) -> pa.Table:
    """Replaces the column with that name, or else appends it."""
    position = table.schema.get_field_index(name)
    if position >= 0:
        return table.set_column(position, name, column)
    _check_is_free(name, table.column_names)
    return table.append_column(name, column)


def _check_is_free(name: str, taken: list[str]) -> None:
    for other in taken:
        if other.lower() == name.lower():  # names in SQL ignore case
            raise StepFailed(
                "duplicate_column",
                f"There is already a column '{other}'. Choose another name, or drop it first.",
            )
