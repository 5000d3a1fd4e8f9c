"""A second try for DuckDB SQL that failed on columns whose type is unknown.

A column with no values is typed as text, so `sum(qty)` fails on a day with no sales.
"""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pyarrow as pa

from headrace_shared.sandbox import QueryFailed, QueryResult, Rows, Sandbox
from headrace_shared.sql.analysis.missing_columns import columns_used_as_times
from headrace_shared.sql.analysis.parsed import ParsedSql
from headrace_shared.sql.analysis.rewrites import without_computations
from headrace_shared.sql.scanner import quoted_name


def untyped_columns(table: pa.Table) -> list[str]:
    """The text columns that hold only nulls."""
    return [
        name
        for name, column in zip(table.column_names, table.columns, strict=True)
        if column.type == pa.string() and column.null_count == len(column)
    ]


async def query_untyped(
    sandbox: Sandbox,
    sql: str,
    tables: Mapping[str, Rows],
    untyped: Mapping[str, Sequence[str]],
    parsed: ParsedSql,
    *,
    has_rows: bool,
    **options: Any,
) -> QueryResult:
    """`Sandbox.query`, with each table's `untyped` columns as bare nulls.

    DuckDB cannot bind `year(sold_at)` without a type, even if no row would call it. So a last try
    makes such columns timestamps or, if no table has rows, omits the query's computations.
    """
    options["tables"] = {f"{name} as typed": rows for name, rows in tables.items()}
    try:
        return await sandbox.query(sql, views=_views(untyped, times=()), **options)
    except QueryFailed as error:
        if not error.is_binder_error:
            raise
        times = await asyncio.to_thread(columns_used_as_times, parsed) if has_rows else set()
        if has_rows and not times:
            raise
    if not has_rows:
        sql = await asyncio.to_thread(without_computations, parsed)
        options["parameters"] = ()  # they were removed with the computations
    return await sandbox.query(sql, views=_views(untyped, times), **options)


def _views(untyped: Mapping[str, Sequence[str]], times: Collection[str]) -> dict[str, str]:
    views = {}
    for table, columns in untyped.items():
        nulls = ", ".join(
            f"{'null::timestamp' if name.lower() in times else 'null'} as {quoted_name(name)}"
            for name in columns
        )
        replaced = nulls and f"replace ({nulls})"
        views[table] = f"select * {replaced} from {quoted_name(f'{table} as typed')}"
    return views
