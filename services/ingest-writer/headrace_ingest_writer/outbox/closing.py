"""Closing pipelines to new rows, and counting those that they hold.

Closed pipelines that are empty stay empty. The catalog may have been told so, and so only its
word opens them again. A request can arrive late, or twice, so the last one that spared them
may not close them afterwards.
"""

from collections import defaultdict
from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from headrace_ingest_writer.state.tables import batches, pipelines
from headrace_shared.models.internal.changes import DeletionRequest, HeldRows
from headrace_shared.state.database import Database

Held = dict[str, HeldRows]
"""By id, the pipelines that hold any rows."""

_pipeline = pipelines.c
_IN_BATCHES = (
    sa.select(sa.func.coalesce(sa.func.sum(batches.c.row_count), 0))
    .where(batches.c.pipeline_id == _pipeline.id)
    .scalar_subquery()
)


async def held_by(database: Database, pipeline_ids: Collection[str]) -> Held:
    async with database.read() as connection:
        return await _held(connection, pipeline_ids)


async def has_spared(database: Database, request: DeletionRequest) -> bool:
    query = sa.exists().where(_pipeline.spared_by == request.id).select()
    async with database.read() as connection:
        return bool(await connection.scalar(query))


async def close(database: Database, request: DeletionRequest) -> bool:
    """False, with none closed, while another request has any of them or this one spared any."""
    async with database.write() as connection:
        rows = await connection.execute(_locking(request.pipeline_ids))
        is_free = all(
            row.closed_by in (None, request.id) and row.spared_by != request.id
            for row in rows.all()
        )
        if is_free:
            await connection.execute(_updating(request.pipeline_ids).values(closed_by=request.id))
    return is_free


async def count(database: Database, request: DeletionRequest) -> Held | None:
    """None if they are no longer closed."""
    async with database.write() as connection:
        rows = await connection.execute(_locking(request.pipeline_ids))
        is_closed = all(row.closed_by == request.id for row in rows.all())
        return await _held(connection, request.pipeline_ids) if is_closed else None


async def refuse(database: Database, request: DeletionRequest) -> Held:
    """Spares them, unless they are empty."""
    async with database.write() as connection:
        await connection.execute(_locking(request.pipeline_ids))
        if held := await _held(connection, request.pipeline_ids):
            await connection.execute(_sparing(request.id, request.pipeline_ids))
    return held


async def closed_by_request(database: Database) -> dict[str, set[str]]:
    query = sa.select(_pipeline.closed_by, _pipeline.id).where(_pipeline.closed_by.is_not(None))
    closed = defaultdict(set)
    async with database.read() as connection:
        for request_id, pipeline_id in await connection.execute(query):
            closed[request_id].add(pipeline_id)
    return closed


async def reopen(database: Database, request_id: str, pipeline_ids: Collection[str]) -> None:
    async with database.write() as connection:
        await connection.execute(_locking(pipeline_ids))
        await connection.execute(_sparing(request_id, pipeline_ids))


def _locking(pipeline_ids: Collection[str]) -> sa.Executable:
    """Waits for the pipelines' transactions under way."""
    query = sa.select(_pipeline.closed_by, _pipeline.spared_by)
    query = query.where(_pipeline.id.in_(pipeline_ids))
    return query.order_by(_pipeline.id).with_for_update(key_share=True)


def _updating(pipeline_ids: Collection[str]) -> sa.Update:
    return pipelines.update().where(_pipeline.id.in_(pipeline_ids))


def _sparing(request_id: str, pipeline_ids: Collection[str]) -> sa.Update:
    """Those that another request has closed stay so."""
    closed_by = sa.func.nullif(_pipeline.closed_by, request_id)
    return _updating(pipeline_ids).values(closed_by=closed_by, spared_by=request_id)


async def _held(connection: AsyncConnection, pipeline_ids: Collection[str]) -> Held:
    counts = sa.select(_pipeline.id, _pipeline.waiting_rows + _IN_BATCHES, _pipeline.dead_rows)
    return {
        id: HeldRows(outbox_rows=outbox_rows, dead_letter_rows=dead_rows)
        for id, outbox_rows, dead_rows in await connection.execute(
            counts.where(_pipeline.id.in_(pipeline_ids))
        )
        if outbox_rows or dead_rows
    }
