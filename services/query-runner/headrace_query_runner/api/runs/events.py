"""A run's progress as server-sent events."""

from collections.abc import AsyncIterator

from pydantic import BaseModel

from headrace_query_runner.runs.readers.access import FoundRun

POLLS_PER_HEARTBEAT = 100  # a proxy closes a silent connection


async def events_of(found: FoundRun) -> AsyncIterator[bytes]:
    """`host` for each host, `progress` on each change, and last `done` with the record."""
    hosts_sent, progress_sent, idle_polls = 0, None, 0
    while run := found.live:
        if not found.reader.may_see(run.record, run.connection_ids):
            return  # its member query has named more connections
        has_ended, progress = run.ended.is_set(), run.current_progress()
        if progress != progress_sent:
            new = found.reader.masked(run.record_with_hosts_from(hosts_sent), run.connection_ids)
            hosts = [_event("host", host) for host in new.hosts]
            hosts_sent, progress_sent, idle_polls = progress.hosts_done, progress, 0
            yield b"".join([*hosts, _event("progress", progress)])
        elif (idle_polls := idle_polls + 1) % POLLS_PER_HEARTBEAT == 0:
            yield b": still running\n\n"
        if has_ended:
            break
        await run.wait_briefly()
    yield _event("done", found.masked_record)


def _event(name: str, data: BaseModel) -> bytes:
    return f"event: {name}\ndata: {data.model_dump_json()}\n\n".encode()
