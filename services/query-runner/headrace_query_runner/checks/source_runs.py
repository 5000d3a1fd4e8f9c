"""Copies progress, hosts, notices and failures from the runs of a check's sources to its own."""

from collections.abc import Mapping, Sequence
from functools import partial

import pyarrow as pa

from headrace_query_runner.fetch.failures import RunFailed
from headrace_query_runner.runs.live import LiveRun
from headrace_query_runner.runs.masking import without_connection_fields
from headrace_shared.core.notices import Notice
from headrace_shared.models.runs import HostOutcome, RunRecord


async def follow(run: LiveRun, children: Mapping[str, LiveRun]) -> None:
    """Waits for all to end, reporting their progress and hosts as the check's."""
    run.update_record(source_runs={name: child.record.id for name, child in children.items()})
    run.count_rows = lambda: sum(child.count_rows() for child in children.values())
    copied = dict.fromkeys(children, 0)
    try:
        while child := next((each for each in children.values() if not each.ended.is_set()), None):
            await child.wait_briefly()
            run.update_progress(hosts_total=sum(p.progress.hosts_total for p in children.values()))
            for name, each in children.items():
                new = each.record_with_hosts_from(copied[name])
                run.finished_hosts += _hosts_of(name, new)
                copied[name] += len(new.hosts)
    finally:
        # Otherwise this run would keep their rows alive after they have left the result memory.
        run.count_rows = partial(int, run.count_rows())


def record_sources(run: LiveRun, records: Mapping[str, RunRecord]) -> None:
    run.update_record(
        hosts=[host for name, record in records.items() for host in _hosts_of(name, record)],
        rows_excluded=sum(record.rows_excluded for record in records.values()),
    )
    if len(records) == 1:
        [record] = records.values()
        run.update_record(steps=record.steps, window=record.window)


def set_notices(run: LiveRun, by_source: Mapping[str, Sequence[Notice]]) -> None:
    run.set_notices(
        [
            Notice(notice.code, notice.text and f"{name}: {notice.text}")
            for name, notices in by_source.items()
            for notice in notices
        ]
    )


def require_rows(records: Mapping[str, RunRecord]) -> None:
    """A source that is down makes the check incomplete. Any other error fails the check."""
    none_answered = all(record.error for record in records.values())
    for name, record in sorted(records.items(), key=lambda item: _is_down(item[1])):
        error = without_connection_fields(record).error
        if error and (none_answered or not _is_down(record)):
            raise RunFailed(error.code, f"sources.{name}: {error.detail}")


def overview(records: Mapping[str, RunRecord]) -> pa.Table:
    """The rows of a check that has several sources and does not compare them."""
    return pa.Table.from_pylist(
        [
            {"source": name, "run_id": record.id}
            | record.model_dump(include={"status", "complete", "row_count"})
            for name, record in records.items()
        ]
    )


def _is_down(record: RunRecord) -> bool:
    return bool(record.hosts) and all(
        host.outcome == "unreachable" or (host.error and host.error.code == "query_timeout")
        for host in record.hosts
    )


def _hosts_of(source: str, record: RunRecord) -> list[HostOutcome]:
    """Masked now, as the check's record has no single connection to mask them by later."""
    hosts = without_connection_fields(record).hosts
    return [host.model_copy(update={"source": source}) for host in hosts]
