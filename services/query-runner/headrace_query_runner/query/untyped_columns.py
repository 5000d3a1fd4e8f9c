"""A second try for DuckDB SQL that failed on columns whose type is unknown.

A column with no values is typed as text, so `sum(qty)` fails on a day with no sales.
"""

import asyncio
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from headrace_shared.sandbox import QueryFailed, QueryResult, Sandbox, Segment
from headrace_shared.sql.analysis.parsed import ParsedSql
from headrace_shared.sql.analysis.rewrites import without_computations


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
    rows: pa.Table | Sequence[Segment],
    untyped: Sequence[str],
    *,
    if_no_rows: ParsedSql | None,
    **options: Any,
) -> QueryResult:
    """`Sandbox.query` on `rows` as the table `data`, with the `untyped` columns as bare nulls.

    For an empty table, pass the query as `if_no_rows`. A last try then omits its computations.
    """
    nulls = ", ".join('null as "{}"'.format(name.replace('"', '""')) for name in untyped)
    view = f"select * replace ({nulls}) from _typed"
    options |= {"tables": {"_typed": rows}, "views": {"data": view}}
    try:
        return await sandbox.query(sql, **options)
    except QueryFailed as error:
        # DuckDB cannot bind `year(sold_at)` without a type, even if no row would call it.
        if if_no_rows is None or not error.is_binder_error:
            raise
    simplified = await asyncio.to_thread(without_computations, if_no_rows)
    options["parameters"] = ()  # they were removed with the computations
    return await sandbox.query(simplified, **options)
