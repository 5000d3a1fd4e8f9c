"""A step's SQL, run in the sandbox on the rows so far as the table `data`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pyarrow as pa

from headrace_query_runner.query.dialects import DUCKDB
from headrace_query_runner.query.placeholders import SqlStatement, bind_sql
from headrace_query_runner.query.statements import Value
from headrace_query_runner.steps.base import (
    StepContext,
    StepRows,
    in_thread_if_large,
    is_all_null,
    unless_failed,
)
from headrace_shared.core.notices import Code, Notice
from headrace_shared.sandbox import QueryResult
from headrace_shared.sandbox.errors import QueryFailed
from headrace_shared.sql.analysis.column_uses import notices_after_sql
from headrace_shared.sql.analysis.columns import divided_columns, named_columns
from headrace_shared.sql.analysis.parsed import ParsedSql
from headrace_shared.sql.analysis.rewrites import without_computations


def bound(sql: str, values: Mapping[str, Value]) -> SqlStatement:
    return bind_sql(sql, values, DUCKDB)


async def query_data(sql: str, rows: StepRows, context: StepContext, max_rows: int) -> QueryResult:
    """The result's notices include those of the rows, as far as they bear on it."""
    statement = bound(sql, context.values)
    template = ParsedSql.of_template(sql)
    notices = list(rows.notices)
    if any(notice.column for notice in notices):
        notices = unless_failed(
            await in_thread_if_large(
                partial(notices_after_sql, notices, ParsedSql(statement.query)), len(sql)
            )
        )
    if rows.has_unknown_columns:
        columns, objects = await in_thread_if_large(partial(named_columns, template), len(sql))
        rows = rows.assume_columns(objects, "json").assume_columns(columns)
    table = rows.table

    async def query(data: pa.Table, statement: SqlStatement = statement) -> QueryResult:
        return await context.sandbox.query(
            statement.query,
            parameters=statement.arguments,
            tables={"data": data},
            timeout_seconds=context.timeout_seconds,
            max_rows=max_rows,
            max_bytes=context.max_bytes,
            time_zone=context.time_zone or "UTC",
        )

    try:
        result = await query(table)
    except QueryFailed:
        # On a day with no sales, SQLite's `sum(qty)` is text for want of a value to go by.
        untyped = _with_empty_text_untyped(table)
        if untyped.schema == table.schema:
            raise
        try:
            result = await query(untyped)
        except QueryFailed as error:
            # Without a type, `year(sold_at)` cannot be bound, though it would never be called.
            if table.num_rows or not error.is_binder_error:
                raise
            simplified = await in_thread_if_large(partial(without_computations, template), len(sql))
            result = await query(untyped, SqlStatement(simplified))
    result = replace(result, notices=[*notices, *result.notices])
    decimals = [field.name for field in table.schema if pa.types.is_decimal(field.type)]
    if not decimals or pa.float64() not in result.table.schema.types:
        return result
    divided = await in_thread_if_large(partial(divided_columns, template), len(sql))
    notices = [
        Notice(
            Code.DECIMAL_DIVIDED,
            f"Dividing or averaging the decimal column '{name}' gives a float, of about 15 digits. "
            "For more, write decimal_division(sum(x)::decimal(28, 10), count(x)::decimal(9), 10).",
        )
        for name in decimals
        if name.lower() in divided
    ]
    return replace(result, notices=[*result.notices, *notices])


def _with_empty_text_untyped(table: pa.Table) -> pa.Table:
    columns = [
        pa.nulls(len(column)) if column.type == pa.string() and is_all_null(column) else column
        for column in table.columns
    ]
    return pa.table(columns, names=table.column_names)
