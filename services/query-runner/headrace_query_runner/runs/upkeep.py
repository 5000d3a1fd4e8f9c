"""Upkeep: which replicas are alive, the runs that dead ones left, old records, freed memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import pyarrow as pa

from headrace_query_runner.runs.lifecycle import INTERRUPTED
from headrace_query_runner.runs.records import RecordStore
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.core.background import repeat, running
from headrace_shared.state.leases import Leases

PURGE_EVERY_SECONDS = 600
TIDY_EVERY_SECONDS = 2
FAILED = "upkeep_failed"


class Replicas:
    """Each holds a lease on its own address for as long as it lives."""

    def __init__(self, leases: Leases, own_url: str, *, are_several: bool) -> None:
        self.own_url = own_url
        self.are_several = are_several
        self.renew_every_seconds = leases.renew_every_seconds
        self._leases = leases

    async def is_another_alive_at(self, url: str) -> bool:
        return await self._leases.other_owner_url(f"replica {url}") is not None

    @asynccontextmanager
    async def joined(self) -> AsyncIterator[None]:
        name, jobs = f"replica {self.own_url}", []
        if self.are_several:
            await self._leases.acquire(name)  # before the first run starts
            jobs = [self._leases.run_whenever_held(name, asyncio.Event().wait)]
        async with running(*jobs):
            yield


@asynccontextmanager
async def keeping_up(
    records: RecordStore, replicas: Replicas, settings: QueryRunnerSettings
) -> AsyncIterator[None]:
    async def fail_orphans() -> None:
        if suspects := await silent_replicas():
            # After an outage of the database every lease has run out: let the living renew theirs.
            await asyncio.sleep(2 * replicas.renew_every_seconds)
            for url in suspects & await silent_replicas():
                await records.fail_runs_of(url, INTERRUPTED)

    async def silent_replicas() -> set[str]:
        others = await records.replicas_with_runs_under_way() - {replicas.own_url}
        return {url for url in others if not await replicas.is_another_alive_at(url)}

    async def purge() -> None:
        retention = timedelta(days=settings.run_retention_days)
        await records.delete_started_before(datetime.now(UTC) - retention)

    for url in await records.replicas_with_runs_under_way():
        if url == replicas.own_url or not replicas.are_several:  # left by its last life
            await records.fail_runs_of(url, INTERRUPTED)
    jobs = [
        repeat(records.flush, TIDY_EVERY_SECONDS, FAILED),  # what the database could not take
        repeat(purge, PURGE_EVERY_SECONDS, FAILED),
        repeat(_return_freed_memory, TIDY_EVERY_SECONDS, FAILED),
    ]
    if replicas.are_several:
        jobs.append(repeat(fail_orphans, replicas.renew_every_seconds, FAILED))
    async with running(*jobs), replicas.joined():
        yield


async def _return_freed_memory() -> None:
    """Left alone, allocators keep the pages of results and buffers that have gone."""
    pa.default_memory_pool().release_unused()
