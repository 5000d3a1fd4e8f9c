"""A step's SQL, run in the sandbox on the rows so far as the table `data`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from headrace_query_runner.query.dialects import DUCKDB
from headrace_query_runner.query.placeholders import SqlStatement, bind_sql
from headrace_query_runner.query.statements import Value
from headrace_query_runner.query.untyped_columns import query_untyped, untyped_columns
from headrace_query_runner.steps.base import StepContext, StepRows, offload, raise_on_failure
from headrace_shared.core.notices import Code, Notice
from headrace_shared.sandbox import QueryResult
from headrace_shared.sandbox.errors import QueryFailed
from headrace_shared.sql.analysis.column_uses import notices_after_sql
from headrace_shared.sql.analysis.columns import divided_columns, named_columns
from headrace_shared.sql.analysis.parsed import ParsedSql


def bound(sql: str, values: Mapping[str, Value]) -> SqlStatement:
    return bind_sql(sql, values, DUCKDB)


async def query_data(sql: str, rows: StepRows, context: StepContext, max_rows: int) -> QueryResult:
    """The result's notices include those on `rows` that affect it."""
    statement, template = bound(sql, context.values), ParsedSql.of_template(sql)
    notices = list(rows.notices)
    if any(notice.column for notice in notices):
        notices = await offload(len(sql), notices_after_sql, notices, ParsedSql(statement.query))
        raise_on_failure(notices)
    if rows.has_unknown_columns:
        columns, objects = await offload(len(sql), named_columns, template)
        rows = rows.assume_columns(objects, "json").assume_columns(columns)
    result = await _run(statement, template, rows.table, context, max_rows)
    notices += result.notices
    decimals = [field.name for field in rows.table.schema if pa.types.is_decimal(field.type)]
    if decimals and pa.float64() in result.table.schema.types:
        divided = await offload(len(sql), divided_columns, template)
        notices += (_decimal_divided(name) for name in decimals if name.lower() in divided)
    return replace(result, notices=notices)


async def _run(
    statement: SqlStatement,
    template: ParsedSql,
    table: pa.Table,
    context: StepContext,
    max_rows: int,
) -> QueryResult:
    options: dict[str, Any] = {
        "parameters": statement.arguments,
        "timeout_seconds": context.timeout_seconds,
        "max_rows": max_rows,
        "max_bytes": context.max_bytes,
        "time_zone": context.time_zone or "UTC",
    }
    try:
        return await context.sandbox.query(statement.query, tables={"data": table}, **options)
    except QueryFailed:
        if not (untyped := untyped_columns(table)):
            raise
    if_no_rows = None if table.num_rows else template
    return await query_untyped(
        context.sandbox, statement.query, table, untyped, if_no_rows=if_no_rows, **options
    )


def _decimal_divided(column: str) -> Notice:
    return Notice(
        Code.DECIMAL_DIVIDED,
        f"Dividing or averaging the decimal column '{column}' gives a float, of about 15 digits. "
        "For more, write decimal_division(sum(x)::decimal(28, 10), count(x)::decimal(9), 10).",
    )
