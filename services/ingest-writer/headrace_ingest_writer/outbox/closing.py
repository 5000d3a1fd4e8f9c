"""Closing pipelines to new rows, and counting those that they hold.

Closed pipelines that are empty stay empty. The catalog may have been told so, and so only its
word opens them again.
"""

from collections import defaultdict
from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from headrace_ingest_writer.tables import batches, pipelines
from headrace_shared.database import Database
from headrace_shared.models.changes import DeletionRequest, HeldRows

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


async def close(database: Database, request: DeletionRequest) -> bool:
    """False, with none closed, while another request has any of them."""
    async with database.write() as connection:
        is_free = await _lock(connection, request) <= {None, request.id}
        if is_free:
            await connection.execute(_set_closed_by(request.id, request.pipeline_ids))
    return is_free


async def count(database: Database, request: DeletionRequest, *, give_up: bool) -> Held | None:
    """None if they are no longer closed. Giving up opens them, unless they are empty."""
    async with database.write() as connection:
        if not await _lock(connection, request) <= {request.id}:
            return None
        if (held := await _held(connection, request.pipeline_ids)) and give_up:
            await connection.execute(_set_closed_by(None, request.pipeline_ids))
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
        update = _set_closed_by(None, pipeline_ids)
        await connection.execute(update.where(_pipeline.closed_by == request_id))


async def _lock(connection: AsyncConnection, request: DeletionRequest) -> set[str | None]:
    """Waits for the pipelines' transactions under way. Returns what they are closed by."""
    return set(await connection.scalars(_locking(request.pipeline_ids)))


def _locking(pipeline_ids: Collection[str]) -> sa.Executable:
    query = sa.select(_pipeline.closed_by).where(_pipeline.id.in_(pipeline_ids))
    return query.order_by(_pipeline.id).with_for_update(key_share=True)


def _set_closed_by(request_id: str | None, pipeline_ids: Collection[str]) -> sa.Update:
    return pipelines.update().where(_pipeline.id.in_(pipeline_ids)).values(closed_by=request_id)


async def _held(connection: AsyncConnection, pipeline_ids: Collection[str]) -> Held:
    counts = sa.select(_pipeline.id, _pipeline.waiting_rows + _IN_BATCHES, _pipeline.dead_rows)
    return {
        id: HeldRows(outbox_rows=outbox_rows, dead_letter_rows=dead_rows)
        for id, outbox_rows, dead_rows in await connection.execute(
            counts.where(_pipeline.id.in_(pipeline_ids))
        )
        if outbox_rows or dead_rows
    }
