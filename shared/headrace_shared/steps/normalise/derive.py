"""A column from a SQL expression."""

from dataclasses import replace

import pyarrow as pa

from headrace_shared.core.notices import Notice
from headrace_shared.models.sources.steps import Derive
from headrace_shared.rows import distinct_names
from headrace_shared.steps.base import StepContext, StepFailed, StepRows
from headrace_shared.steps.normalise.columns import with_column
from headrace_shared.steps.sql import query_data


async def derive(rows: StepRows, step: Derive, context: StepContext) -> StepRows:
    # A window function can reorder the rows, so number them and sort by that number.
    numbers = pa.chunked_array([pa.arange(0, rows.table.num_rows)])
    [number] = distinct_names(["_row"], reserved=rows.table.column_names)
    result = await query_data(
        f"select {number}, (\n{step.expression}\n) from data order by data.{number}",
        replace(rows, table=rows.table.append_column(number, numbers)),
        context,
        max_rows=len(numbers) + 1,
    )
    if result.truncated and result.table.num_rows < len(numbers):
        raise context.too_large()
    if result.table.num_columns != 2 or not result.table.column(0).equals(numbers):
        raise StepFailed("query_failed", "The expression must give one value for each row.")
    table = with_column(rows.table, step.column, result.table.column(1))
    duckdb_name = result.table.column_names[1]
    notices = [_renamed(notice, duckdb_name, step.column) for notice in result.notices]
    # The other columns keep their notices, except those that this step has made more severe.
    made_worse = [each.text for each in notices if each.code.effect != "note"]
    of_other_columns = [
        each
        for each in rows.without_notices([step.column]).notices
        if each.column and not any(text.startswith(each.text) for text in made_worse)
    ]
    return replace(rows.after(step.op, table), notices=[*notices, *of_other_columns])


def _renamed(notice: Notice, old: str, new: str) -> Notice:
    if notice.column != old:
        return notice
    return Notice(notice.code, notice.text.replace(f"'{old}'", f"'{new}'"), new)
