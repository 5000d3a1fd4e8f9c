"""Answers the catalog's requests to delete pipelines: closes them, and counts their rows.

Once the catalog may have been told that pipelines are empty, they stay closed to new rows until it
says that it has *spared* them, that is, not deleted them. A request can arrive late or twice, so
one that has spared a pipeline may not close it again. See also the catalog's `deletion_requests`.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from headrace_ingest_writer.state.tables import batches, pipelines
from headrace_shared.clients.peers import Peers
from headrace_shared.core.background import logging_failure, stop
from headrace_shared.models.internal.changes import DRAIN_SECONDS, DeletionRequest, HeldRows
from headrace_shared.state.database import Database

COUNT_EVERY_SECONDS = 0.1
REOPEN_EVERY_SECONDS = 1
FAILED = "deleting_a_pipeline_failed"
REQUESTS = "/internal/deletion-requests"

RowCounts = dict[str, HeldRows]
"""By pipeline id. Empty pipelines are left out."""

_pipeline = pipelines.c
_IN_BATCHES = (
    sa.select(sa.func.coalesce(sa.func.sum(batches.c.row_count), 0))
    .where(batches.c.pipeline_id == _pipeline.id)
    .scalar_subquery()
)


class Deletions:
    def __init__(self, database: Database, peers: Peers) -> None:
        self._database = database
        self._peers = peers
        self._answering: dict[str, asyncio.Task[None]] = {}

    def answer(self, request: DeletionRequest, paused_ids: Collection[str]) -> None:
        """Starts in the background. Every replica answers, and the catalog takes the first."""
        if request.id not in self._answering:
            task = asyncio.create_task(self._answer(request, paused_ids))
            self._answering[request.id] = task
            task.add_done_callback(lambda _: self._answering.pop(request.id))

    async def keep_reopening(self) -> None:
        """Reopens the pipelines that a request closed and did not delete, even after a crash."""
        try:
            while True:
                await asyncio.sleep(REOPEN_EVERY_SECONDS)
                with logging_failure(FAILED):
                    await self._reopen()
        finally:
            await stop(*self._answering.values())

    async def _reopen(self) -> None:
        query = sa.select(_pipeline.closed_by, _pipeline.id).where(_pipeline.closed_by.is_not(None))
        closed_by = defaultdict(set)
        async with self._database.read() as connection:
            for request_id, pipeline_id in await connection.execute(query):
                closed_by[request_id].add(pipeline_id)
        for request_id, closed in closed_by.items():
            reply = await self._peers.call("catalog", "POST", f"{REQUESTS}/{request_id}/spared")
            if spared := closed.intersection(reply.json()):
                async with self._locked(spared) as (connection, _):
                    await _spare(connection, request_id, spared)

    async def _answer(self, request: DeletionRequest, paused_ids: Collection[str]) -> None:
        with logging_failure(FAILED):
            if (counts := await self._decide(request, paused_ids)) is not None:
                path = f"{REQUESTS}/{request.id}/answer"
                await self._peers.call("catalog", "POST", path, body=counts)

    async def _decide(
        self, request: DeletionRequest, paused_ids: Collection[str]
    ) -> RowCounts | None:
        """None leaves the request unanswered, so it comes again if the catalog still waits."""
        any_spared = sa.exists().where(_pipeline.spared_by == request.id).select()
        async with self._database.read() as connection:
            counts = await count_rows(connection, request.pipeline_ids)
            has_spared = await connection.scalar(any_spared)
        if request.dry_run:
            return counts
        if has_spared or not _can_drain(counts, paused_ids):
            return await self._spare_unless_empty(request) or None
        if not await self._close(request):
            return None
        deadline = time.monotonic() + DRAIN_SECONDS
        while left := await self._count_if_closed(request):
            gives_up = time.monotonic() > deadline or not _can_drain(left, paused_ids)
            if gives_up and (counts := await self._spare_unless_empty(request)):
                return counts
            await asyncio.sleep(COUNT_EVERY_SECONDS)
        return left

    async def _close(self, request: DeletionRequest) -> bool:
        """Closes none if another request has closed any, or this one has spared any."""
        async with self._locked(request.pipeline_ids) as (connection, rows):
            can_close = all(
                row.closed_by in (None, request.id) and row.spared_by != request.id for row in rows
            )
            if can_close:
                await _update(connection, request.pipeline_ids, closed_by=request.id)
        return can_close

    async def _count_if_closed(self, request: DeletionRequest) -> RowCounts | None:
        async with self._locked(request.pipeline_ids) as (connection, rows):
            is_closed = all(row.closed_by == request.id for row in rows)
            return await count_rows(connection, request.pipeline_ids) if is_closed else None

    async def _spare_unless_empty(self, request: DeletionRequest) -> RowCounts:
        async with self._locked(request.pipeline_ids) as (connection, _):
            if counts := await count_rows(connection, request.pipeline_ids):
                await _spare(connection, request.id, request.pipeline_ids)
        return counts

    @asynccontextmanager
    async def _locked(
        self, pipeline_ids: Collection[str]
    ) -> AsyncIterator[tuple[AsyncConnection, Sequence[Any]]]:
        """A write that first waits for the pipelines' running transactions."""
        query = sa.select(_pipeline.closed_by, _pipeline.spared_by).order_by(_pipeline.id)
        query = query.where(_pipeline.id.in_(pipeline_ids)).with_for_update(key_share=True)
        async with self._database.write() as connection:
            yield connection, (await connection.execute(query)).all()


async def count_rows(connection: AsyncConnection, pipeline_ids: Collection[str]) -> RowCounts:
    counts = sa.select(_pipeline.id, _pipeline.waiting_rows + _IN_BATCHES, _pipeline.dead_rows)
    found = await connection.execute(counts.where(_pipeline.id.in_(pipeline_ids)))
    return {
        id: HeldRows(outbox_rows=outbox_rows, dead_letter_rows=dead_rows)
        for id, outbox_rows, dead_rows in found
        if outbox_rows or dead_rows
    }


async def _spare(connection: AsyncConnection, request_id: str, ids: Collection[str]) -> None:
    """Pipelines that another request has closed stay closed."""
    closed_by = sa.func.nullif(_pipeline.closed_by, request_id)
    await _update(connection, ids, closed_by=closed_by, spared_by=request_id)


async def _update(connection: AsyncConnection, ids: Collection[str], **values: object) -> None:
    await connection.execute(pipelines.update().where(_pipeline.id.in_(ids)).values(values))


def _can_drain(counts: RowCounts, paused_ids: Collection[str]) -> bool:
    return not any(rows.dead_letter_rows or id in paused_ids for id, rows in counts.items())
