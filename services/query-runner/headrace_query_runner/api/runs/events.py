"""A run's progress as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from pydantic import BaseModel

from headrace_query_runner.runs.access import FoundRun
from headrace_query_runner.runs.live import LiveRun

POLL_SECONDS = 0.1
POLLS_PER_HEARTBEAT = 100  # a proxy closes a silent connection


async def events_of(found: FoundRun) -> AsyncIterator[bytes]:
    """`host` for each host, `progress` on each change, and last `done` with the record."""
    run = found.live
    if run:
        async for events in _until_ended(run, found):
            yield events
    yield _event("done", found.masked(run.record if run else found.record))


async def _until_ended(run: LiveRun, found: FoundRun) -> AsyncIterator[bytes]:
    hosts_sent, progress_sent, idle_polls = 0, None, 0
    while True:
        has_ended, progress = run.ended.is_set(), run.current_progress()
        if progress != progress_sent:
            new_hosts = run.record.model_copy(update={"hosts": run.finished_hosts[hosts_sent:]})
            hosts = [_event("host", host) for host in found.masked(new_hosts).hosts]
            hosts_sent, progress_sent, idle_polls = progress.hosts_done, progress, 0
            yield b"".join([*hosts, _event("progress", progress)])
        elif (idle_polls := idle_polls + 1) % POLLS_PER_HEARTBEAT == 0:
            yield b": still running\n\n"
        if has_ended:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await run.ended.wait()


def _event(name: str, data: BaseModel) -> bytes:
    return f"event: {name}\ndata: {data.model_dump_json()}\n\n".encode()
