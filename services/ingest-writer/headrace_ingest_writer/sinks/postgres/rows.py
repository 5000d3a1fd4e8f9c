"""Writes a batch's rows, inside the transaction that holds its key."""

import asyncio
from typing import Any, cast

import asyncpg

from headrace_ingest_writer.mapping.rows import RowProblem
from headrace_ingest_writer.sinks.batch import Batch
from headrace_ingest_writer.sinks.postgres import encoding
from headrace_ingest_writer.sinks.postgres.columns import PostgresType
from headrace_ingest_writer.sinks.postgres.description import Description, describe
from headrace_ingest_writer.sinks.postgres.encoding import BatchLayout
from headrace_ingest_writer.sinks.postgres.keys import Receipt
from headrace_ingest_writer.sinks.postgres.statements import Statements, is_row_fault, quoted

PROBLEMS_LISTED = 100


async def write_rows(session: Any, batch: Batch, layout: BatchLayout) -> Receipt:
    """Writes nothing if the receipt refuses the batch. Raises for what is no row's fault."""
    name = quoted(layout.schema, layout.table)
    await session.execute("savepoint batch")
    try:
        # The lock keeps the columns as they are described until the commit.
        await session.execute(f"lock table {name} in row exclusive mode")
        receipt = await _write(session, batch, layout, await describe(session, name))
    except asyncpg.PostgresError as error:
        is_gone = isinstance(error, asyncpg.UndefinedTableError) and not error.context
        if not (is_gone or is_row_fault(error.sqlstate)):
            raise
        receipt = Receipt(refusal=str(error.args[0]))
    if receipt.refusal:
        await session.execute("rollback to savepoint batch")
    return receipt


async def _write(
    session: Any, batch: Batch, layout: BatchLayout, table: Description | None
) -> Receipt:
    columns = {each.name: each for each in table.columns if not each.is_filled} if table else {}
    if table is None or not (
        all(name in columns and columns[name].type.name == kind for name, kind in layout.columns)
        and set(layout.key) in (set(), set(table.primary_key))
    ):
        return Receipt(refusal="the table has changed since its rows were mapped")
    types = {name: cast(PostgresType, each.type).unlimited for name, each in columns.items()}
    statements = Statements(layout, types)
    if not batch.replaces_table:  # or the commit could fail, and would not say for which row
        await session.execute("set constraints all immediate")
    elif not layout.key:
        await session.execute(statements.delete_all())
    may_copy = not (layout.key or table.has_row_security)
    is_copied = may_copy and await _copy_directly(session, batch.rows.body, layout)
    problems = [] if is_copied else await _apply_in_order(session, batch, layout, statements)
    if batch.replaces_table:
        if problems:
            reason = f"{len(problems):,} rows would be missing. The first is {problems[0]}"
            return Receipt(problems[:PROBLEMS_LISTED], reason)
        await session.execute("set constraints all immediate")
    return Receipt(problems)


async def _copy_directly(session: Any, body: bytes, layout: BatchLayout) -> bool:
    """False if the rows differ in the columns that they send, or if any is refused."""
    if not (alike := body and encoding.if_all_alike(body)):
        return False
    shape, cells = alike
    sent = [name for at, (name, _) in enumerate(layout.columns) if shape.sends(at)]
    await session.execute("savepoint direct_copy")
    try:
        await session.copy_to_table(
            layout.table, schema_name=layout.schema, columns=sent, source=memoryview(cells)
        )
    except asyncpg.PostgresError as error:
        if not is_row_fault(error.sqlstate):
            raise
        await session.execute("rollback to savepoint direct_copy")
        return False
    return True


async def _apply_in_order(
    session: Any, batch: Batch, layout: BatchLayout, statements: Statements
) -> list[RowProblem]:
    """The database runs the loop, so a batch takes few round trips however many rows fail."""
    only_ascii = session.get_settings().server_encoding != "UTF8"
    shapes, lines = await asyncio.to_thread(
        encoding.staged, batch.rows.body, len(layout.columns), only_ascii=only_ascii
    )
    await session.execute(statements.create_staging())
    await session.copy_to_table(
        statements.staging_name,
        schema_name="pg_temp",
        columns=statements.staged_columns,
        source=memoryview(lines),
    )
    if batch.replaces_table and layout.key:
        await session.execute(statements.delete_unstaged())
    if shapes:
        await session.execute(statements.apply(shapes, len(batch.rows.messages)))
    return [RowProblem(*row) for row in await session.fetch(statements.refusals())]
