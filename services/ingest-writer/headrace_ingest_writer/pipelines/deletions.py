"""The writer's part in deleting pipelines. The catalog's `deletion_requests` tells the rest."""

import asyncio
import time
from collections.abc import Collection

from headrace_ingest_writer.outbox import closing
from headrace_ingest_writer.outbox.closing import Held
from headrace_shared.clients.peers import Peers
from headrace_shared.core.background import logging_failure, stop
from headrace_shared.models.internal.changes import DRAIN_SECONDS, DeletionRequest
from headrace_shared.state.database import Database

COUNT_EVERY_SECONDS = 0.1
REOPEN_EVERY_SECONDS = 1
FAILED = "deleting_a_pipeline_failed"
REQUESTS = "/internal/deletion-requests"


class Deletions:
    def __init__(self, database: Database, peers: Peers) -> None:
        self._database = database
        self._peers = peers
        self._answering: dict[str, asyncio.Task[None]] = {}

    def answer(self, request: DeletionRequest, paused_ids: Collection[str]) -> None:
        """In the background. Every replica answers, and the catalog takes the first."""
        if request.id not in self._answering:
            task = asyncio.create_task(self._answer(request, paused_ids))
            self._answering[request.id] = task
            task.add_done_callback(lambda _: self._answering.pop(request.id))

    async def reopen_the_spared(self) -> None:
        """Opens what a deletion closed and then did not delete, also after a crash."""
        try:
            while True:
                await asyncio.sleep(REOPEN_EVERY_SECONDS)
                with logging_failure(FAILED):
                    await self._reopen()
        finally:
            await stop(*self._answering.values())

    async def _reopen(self) -> None:
        for request_id, closed in (await closing.closed_by_request(self._database)).items():
            reply = await self._peers.call("catalog", "POST", f"{REQUESTS}/{request_id}/spared")
            if spared := closed.intersection(reply.json()):
                await closing.reopen(self._database, request_id, spared)

    async def _answer(self, request: DeletionRequest, paused_ids: Collection[str]) -> None:
        with logging_failure(FAILED):
            if (held := await self._decide(request, paused_ids)) is not None:
                await self._peers.call(
                    "catalog", "POST", f"{REQUESTS}/{request.id}/answer", body=held
                )

    async def _decide(self, request: DeletionRequest, paused_ids: Collection[str]) -> Held | None:
        """None leaves the request unanswered, so it comes again if the catalog still waits."""
        held = await closing.held_by(self._database, request.pipeline_ids)
        if request.dry_run:
            return held
        if not _can_drain(held, paused_ids) or await closing.has_spared(self._database, request):
            return await closing.refuse(self._database, request) or None
        if not await closing.close(self._database, request):
            return None
        deadline = time.monotonic() + DRAIN_SECONDS
        while left := await closing.count(self._database, request):
            gives_up = time.monotonic() > deadline or not _can_drain(left, paused_ids)
            if gives_up and (held := await closing.refuse(self._database, request)):
                return held
            await asyncio.sleep(COUNT_EVERY_SECONDS)
        return left


def _can_drain(held: Held, paused_ids: Collection[str]) -> bool:
    return not any(rows.dead_letter_rows or id in paused_ids for id, rows in held.items())
