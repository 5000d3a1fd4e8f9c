"""Background jobs: fail the runs of dead replicas, delete old records, release freed memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import pyarrow as pa

from headrace_query_runner.runs.lifecycle import INTERRUPTED
from headrace_query_runner.runs.records.store import RecordStore
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.core.background import repeat, running
from headrace_shared.state.replicas import Replicas

PURGE_EVERY_SECONDS = 600
TIDY_EVERY_SECONDS = 2
FAILED = "upkeep_failed"


@asynccontextmanager
async def background_jobs(
    records: RecordStore, replicas: Replicas, settings: QueryRunnerSettings
) -> AsyncIterator[None]:
    async def fail_orphans() -> None:
        if suspects := await dead_replicas_with_runs():
            # After a database outage every lease has expired: let live replicas renew.
            await asyncio.sleep(2 * replicas.leases.renew_every_seconds)
            for url in suspects & await dead_replicas_with_runs():
                await records.fail_runs_of(url, INTERRUPTED)

    async def dead_replicas_with_runs() -> set[str]:
        others = await records.replicas_with_running_runs() - {replicas.own_url}
        return others and others - await replicas.other_urls()

    async def purge() -> None:
        retention = timedelta(days=settings.run_retention_days)
        await records.delete_started_before(datetime.now(UTC) - retention)

    for url in await records.replicas_with_running_runs():
        if url == replicas.own_url or not replicas.are_several:  # left by a previous process
            await records.fail_runs_of(url, INTERRUPTED)
    jobs = [
        repeat(records.flush, TIDY_EVERY_SECONDS, FAILED),  # retries failed writes
        repeat(purge, PURGE_EVERY_SECONDS, FAILED),
        repeat(_release_freed_memory, TIDY_EVERY_SECONDS, FAILED),
    ]
    if replicas.are_several:
        jobs.append(repeat(fail_orphans, replicas.leases.renew_every_seconds, FAILED))
    async with running(*jobs), replicas.joined():
        yield


async def _release_freed_memory() -> None:
    """Otherwise the allocator keeps the pages of freed results and buffers."""
    pa.default_memory_pool().release_unused()
