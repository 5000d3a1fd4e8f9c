"""Summarise: SQL over the rows that are left, for totals across a fleet."""

from dataclasses import replace
from functools import partial

from headrace_query_runner.steps.base import (
    StepContext,
    StepRows,
    failing_at,
    in_thread_if_large,
    unless_failed,
)
from headrace_query_runner.steps.normalise.order import sorted_by_every_column
from headrace_query_runner.steps.sql import query_data
from headrace_shared.core.notices import Code, Notice
from headrace_shared.sql.analysis.parsed import ParsedSql
from headrace_shared.sql.analysis.rows import has_random_order

_INPUT_TRUNCATED = (
    "Not all rows were fetched, so its figures would be wrong. Total in the source's `query`, or "
    "narrow it with `where`."
)


async def summarise(rows: StepRows, sql: str, context: StepContext, max_rows: int) -> StepRows:
    with failing_at("summarise"):
        if cuts := [n.text for n in rows.notices if n.code in (Code.MORE_ROWS, Code.MORE_PAGES)]:
            causes = filter(None, dict.fromkeys(cuts))
            unless_failed([Notice(Code.INPUT_TRUNCATED, " ".join([_INPUT_TRUNCATED, *causes]))])
        result = await query_data(sql, rows, context, max_rows=max_rows)
    rows = replace(rows.after("summarise", result.table), notices=result.notices)
    if result.table.num_rows > 1 and await in_thread_if_large(
        partial(has_random_order, ParsedSql.of_template(sql)), len(sql)
    ):
        table = await in_thread_if_large(
            partial(sorted_by_every_column, rows), result.table.num_rows
        )
        rows = replace(rows, table=table)
    if result.truncated:
        cause = "`summarise` gives more rows than `max_rows` or the result memory allows."
        rows = rows.with_notices(Notice(Code.MORE_ROWS, cause))
    return rows.with_known_columns()
