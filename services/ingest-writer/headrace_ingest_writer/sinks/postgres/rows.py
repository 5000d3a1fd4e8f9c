"""Writes a batch's rows, inside the transaction that holds its key."""

import asyncio
from typing import Any

import asyncpg

from headrace_ingest_writer.mapping.rows import RowProblem
from headrace_ingest_writer.sinks.batch import Batch
from headrace_ingest_writer.sinks.postgres import encoding
from headrace_ingest_writer.sinks.postgres.description import Description, describe
from headrace_ingest_writer.sinks.postgres.encoding import BatchLayout
from headrace_ingest_writer.sinks.postgres.keys import Receipt
from headrace_ingest_writer.sinks.postgres.statements import (
    CREATE_STAGING,
    SELECT_REFUSALS,
    STAGED_COLUMNS,
    STAGING_TABLE,
    Statements,
    is_row_fault,
    quoted,
)

PROBLEMS_LISTED = 100

_OUTDATED = Receipt(refusal="the table has changed since its rows were mapped", is_outdated=True)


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
        receipt = _OUTDATED if is_gone else Receipt(refusal=str(error.args[0]))
    if receipt.refusal:
        await session.execute("rollback to savepoint batch")
    return receipt


async def _write(
    session: Any, batch: Batch, layout: BatchLayout, table: Description | None
) -> Receipt:
    if table is None or not _still_fits(layout, table):
        return _OUTDATED
    statements = Statements(layout, table)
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


def _still_fits(layout: BatchLayout, table: Description) -> bool:
    types = {each.name: each.type.name for each in table.columns if not each.is_filled}
    return (
        all(types.get(name) == kind for name, kind in layout.columns)
        and set(layout.key) in (set(), table.primary_key.keys())
        and not table.why_unwritable(upserts=bool(layout.key))
    )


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
    shapes, lines = await asyncio.to_thread(encoding.staged, batch.rows.body, len(layout.columns))
    await session.execute(CREATE_STAGING)
    await session.copy_to_table(
        STAGING_TABLE, schema_name="pg_temp", columns=STAGED_COLUMNS, source=memoryview(lines)
    )
    if batch.replaces_table and layout.key:
        await session.execute(statements.delete_unstaged())
    for block in statements.apply(shapes):
        await session.execute(block)
    return [RowProblem(*row) for row in await session.fetch(SELECT_REFUSALS)]
