"""SQL in the sandbox: a step's, on the rows so far as `data`, and a join's, on its inputs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from headrace_shared.core.notices import Code, Notice
from headrace_shared.sandbox import QueryResult
from headrace_shared.sandbox.errors import QueryFailed
from headrace_shared.sql.analysis.column_uses import notices_after_join
from headrace_shared.sql.analysis.columns import divided_columns, named_columns
from headrace_shared.sql.analysis.input_columns import without_number
from headrace_shared.sql.analysis.missing_columns import columns_expected
from headrace_shared.sql.analysis.parsed import ParsedSql
from headrace_shared.sql.binding.dialects import DUCKDB
from headrace_shared.sql.binding.placeholders import SqlStatement, bind_sql
from headrace_shared.sql.binding.statements import Value
from headrace_shared.steps.base import StepContext, StepRows, offload, raise_on_failure
from headrace_shared.steps.untyped_columns import query_untyped, untyped_columns


def bound(sql: str, values: Mapping[str, Value]) -> SqlStatement:
    return bind_sql(sql, values, DUCKDB)


async def query_data(sql: str, rows: StepRows, context: StepContext, max_rows: int) -> QueryResult:
    """The result's notices include those on `rows` that affect it."""
    template = ParsedSql.of_template(sql)
    if rows.has_unknown_columns:
        columns, objects = await offload(len(sql), named_columns, template)
        rows = rows.assume_columns(objects, "json").assume_columns(columns)
    return await _query(sql, template, {"data": rows}, context, max_rows)


async def query_inputs(
    sql: str, inputs: Mapping[str, StepRows], context: StepContext, max_rows: int
) -> QueryResult:
    """Each input is a table of its name. The result's notices include theirs that affect it."""
    template, tables = ParsedSql.of_template(sql), dict(inputs)
    known = {
        n: rows.table.column_names for n, rows in inputs.items() if not rows.has_unknown_columns
    }
    if unknown := [name for name in inputs if name not in known]:
        expected = await offload(len(sql), columns_expected, template, unknown, known)
        for name, (columns, objects) in expected.items():
            # The driver's stand-in for a column could clash with a real one of another input.
            rows = replace(inputs[name], table=pa.table({})) if columns or objects else inputs[name]
            tables[name] = rows.assume_columns(objects, "json").assume_columns(columns)
    result = await _query(sql, template, tables, context, max_rows)
    given = {name.lower() for rows in tables.values() for name in rows.table.column_names}
    new = [name for name in result.table.column_names if name.lower() not in given]
    return replace(result, notices=[*result.notices, *_on_namesakes(result.notices, new)])


def _on_namesakes(notices: Iterable[Notice], columns: Sequence[str]) -> Iterator[Notice]:
    """When two inputs both have `price`, the second comes out of `select *` as `price_1`."""
    stems = {name: without_number(name) for name in columns}
    for notice in notices:
        stem = (notice.column or "").lower()
        names = (name for name in columns if stem == stems[name] != name.lower())
        yield from (replace(notice, column=name) for name in names if stem)


async def _query(
    sql: str,
    template: ParsedSql,
    inputs: Mapping[str, StepRows],
    context: StepContext,
    max_rows: int,
) -> QueryResult:
    statement = bound(sql, context.values)
    notices = [notice for rows in inputs.values() for notice in rows.notices]
    if any(notice.column for notice in notices):
        own = {name: rows.notices for name, rows in inputs.items()}
        columns = {name: rows.table.column_names for name, rows in inputs.items()}
        parsed = ParsedSql(statement.query)
        notices = await offload(len(sql), notices_after_join, own, columns, parsed)
        raise_on_failure(notices)
    tables = {name: rows.table for name, rows in inputs.items()}
    result = await _run(statement, template, tables, context, max_rows)
    notices += result.notices
    fields = (field for table in tables.values() for field in table.schema)
    decimals = [field.name for field in fields if pa.types.is_decimal(field.type)]
    if decimals and pa.float64() in result.table.schema.types:
        divided = await offload(len(sql), divided_columns, template)
        notices += (_decimal_divided(name) for name in decimals if name.lower() in divided)
    return replace(result, notices=notices)


async def _run(
    statement: SqlStatement,
    template: ParsedSql,
    tables: Mapping[str, pa.Table],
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
        return await context.sandbox.query(statement.query, tables=tables, **options)
    except QueryFailed:
        untyped = {name: untyped_columns(table) for name, table in tables.items()}
        if not any(untyped.values()):
            raise
    has_rows = any(table.num_rows for table in tables.values())
    return await query_untyped(
        context.sandbox, statement.query, tables, untyped, template, has_rows=has_rows, **options
    )


def _decimal_divided(column: str) -> Notice:
    return Notice(
        Code.DECIMAL_DIVIDED,
        f"Dividing or averaging the decimal column '{column}' gives a float, of about 15 digits. "
        "For more, write decimal_division(sum(x)::decimal(28, 10), count(x)::decimal(9), 10).",
    )
