"""Admits, starts, stops and records every run, and keeps its result until that is evicted."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import structlog

from headrace_query_runner.fetch.failures import RunFailed, report_internal_error
from headrace_query_runner.fetch.kept import bytes_shared
from headrace_query_runner.results.memory import (
    BYTES_PER_HOST_KEPT,
    BYTES_PER_RUN,
    ResultMemory,
    bytes_once_ended,
    bytes_while_running,
)
from headrace_query_runner.runs import metrics
from headrace_query_runner.runs.live import LiveRun, RunPlan
from headrace_query_runner.runs.records.latest import Series
from headrace_query_runner.runs.records.store import RecordStore, StoredRun, new_run_id
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.core.errors import TooManyRequests, Unavailable
from headrace_shared.core.fair_semaphore import on_behalf_of
from headrace_shared.core.identity import SYSTEM, Caller
from headrace_shared.core.settings import MB
from headrace_shared.core.telemetry import Span, current_span, detached_span
from headrace_shared.models.results import Failure
from headrace_shared.models.runs import RunRecord
from headrace_shared.net.ssh.tunnels import failing_once
from headrace_shared.rows import columns_of
from headrace_shared.state.database import DatabaseUnavailable
from headrace_shared.steps.base import StepFailed

# A run that ends sooner than this is stored once, not twice.
FIRST_RECORD_AFTER_SECONDS = 0.02
STORE_TIMEOUT_SECONDS = 5
MIN_ROWS_BYTES = 16 * 1024

INTERRUPTED = Failure(
    code="interrupted", detail="The query runner stopped before the run ended. Run it again."
)
ABANDONED = Failure(code="cancelled", detail="Cancelled, because its caller stopped waiting.")

log = structlog.get_logger()


@dataclass
class _RunTasks:
    work: asyncio.Task[pa.Table]
    supervisor: asyncio.Task[None]
    """Waits for `work` and records how it ended. Stopping a run does not cancel it."""
    stop_reason: Failure | None = None


class Runs:
    def __init__(self, settings: QueryRunnerSettings, records: RecordStore) -> None:
        self.memory = ResultMemory(settings.result_memory_mb * MB)
        self._settings = settings
        self._records = records
        self._by_id: dict[str, LiveRun] = {}
        self._by_identity: dict[str, LiveRun] = {}
        self._running: dict[LiveRun, _RunTasks] = {}
        self._count_by_user: Counter[str] = Counter()
        metrics.watch(self.memory)
        metrics.RUNNING.set_function(lambda: len(self._running))

    def get(self, run_id: str) -> LiveRun | None:
        return self._by_id.get(run_id)

    def shareable(self, identity: str, max_age_seconds: float) -> LiveRun | None:
        """The latest run of this identity, if it is running or has recent enough rows."""
        run = self._by_identity.get(identity)
        since = datetime.now(UTC) - timedelta(seconds=max_age_seconds)
        if run and run.record.status == "running":
            return None if self._running[run].stop_reason else run
        return run if run and run.table is not None and run.record.started_at >= since else None

    def start_or_share(
        self, plan: RunPlan, caller: Caller, max_age_seconds: float | None
    ) -> LiveRun:
        if max_age_seconds is None:
            return self.start(plan, caller)
        run = self.shareable(plan.identity, max_age_seconds) or self.start(plan, caller)
        run.is_detached = run.is_shared = True
        return run

    def start(
        self,
        plan: RunPlan,
        caller: Caller,
        *,
        parent: LiveRun | None = None,
        retry_of: RunRecord | None = None,
    ) -> LiveRun:
        """A run within a `parent` counts toward the limits, but is never refused."""
        now = datetime.now(UTC)
        record = RunRecord(
            id=new_run_id(now),
            source=plan.source,
            check=plan.check,
            definition_version=plan.definition_version,
            author=caller.user,
            status="running",
            complete=False,
            started_at=now,
            request=plan.request,
            retry_of=retry_of.id if retry_of else None,
        )
        earlier = parent.earlier if parent else list(self._still_in_memory(retry_of))
        # A quarter of the cap, plus the half for rows, always fits in one user's share.
        max_overhead_bytes = self.memory.cap_bytes // 4
        overhead_bytes = min(bytes_while_running(record, plan.host_count), max_overhead_bytes)
        if not parent:
            self._admit(caller, overhead_bytes)
        reservation = self.memory.reserve(
            caller.user, lambda: self._forget(record.id), parent.reservation if parent else None
        )
        reservation.grow(min(overhead_bytes, reservation.available_bytes))
        if retry_of or earlier:  # its rows may be older than it, so it is never shared
            plan = replace(plan, identity=record.id)
        run = LiveRun(record, plan, reservation)
        run.earlier = earlier
        run.series = None if parent else Series.of(record, plan.origin)
        self._by_id[record.id] = self._by_identity[plan.identity] = run
        self._queue_record(run)
        self._count_by_user[caller.user] += 1
        with _span_of(record).as_current():  # until the run ends, which may be after its request
            work = asyncio.create_task(_execute(plan, run))
            self._running[run] = _RunTasks(work, asyncio.create_task(self._supervise(run, work)))
        return run

    def _still_in_memory(self, record: RunRecord | None) -> Iterator[LiveRun]:
        """The run, and the runs of its sources or inputs at every depth."""
        if record and (run := self.get(record.id)):
            yield run
        for child in map(self.get, record.source_runs.values() if record else ()):
            yield from self._still_in_memory(child.record if child else None)

    def stop(self, run: LiveRun, reason: Failure) -> None:
        """Does nothing to a run that has ended, or is already being stopped."""
        tasks = self._running.get(run)
        if tasks and not tasks.stop_reason and tasks.work.cancel():
            tasks.stop_reason = reason

    async def discard(self, run_ids: Collection[str]) -> None:
        """For runs that have ended, and that nothing refers to."""
        for run in filter(None, map(self.get, run_ids)):
            self.memory.evict(run.reservation)
        with suppress(Unavailable):
            await self._records.delete(run_ids)

    @contextmanager
    def waiting_for(self, run: LiveRun) -> Iterator[None]:
        """Keeps its rows in memory for the block. Leaving early cancels it, unless detached."""
        with self.memory.pinned_for_author(run.reservation):
            try:
                yield
            finally:
                if not run.is_detached:
                    self.stop(run, ABANDONED)

    @asynccontextmanager
    async def draining_at_exit(self) -> AsyncIterator[None]:
        yield
        await self._wait_for_all(self._settings.drain_seconds)
        for run in self._running:
            self.stop(run, INTERRUPTED)
        await self._wait_for_all(STORE_TIMEOUT_SECONDS)

    async def _wait_for_all(self, within_seconds: float) -> None:
        if supervisors := [tasks.supervisor for tasks in self._running.values()]:
            await asyncio.wait(supervisors, timeout=within_seconds)

    def _admit(self, caller: Caller, overhead_bytes: int) -> None:
        limit = self._settings.max_runs_per_user
        if caller.user != SYSTEM.user and self._count_by_user[caller.user] >= limit:
            raise TooManyRequests(
                f"You have reached the limit of {limit} runs in progress. Wait for one or cancel "
                "one, or raise HEADRACE_MAX_RUNS_PER_USER.",
                code="too_many_runs",
            )
        if self._records.unstored_bytes > self.memory.cap_bytes:
            raise DatabaseUnavailable
        self.memory.require_available(caller.user, overhead_bytes + MIN_ROWS_BYTES)

    async def _supervise(self, run: LiveRun, work: asyncio.Task[pa.Table]) -> None:
        started = time.perf_counter()
        try:
            await asyncio.wait([work], timeout=FIRST_RECORD_AFTER_SECONDS)
            if not work.done():
                await self.store_records()
                await asyncio.wait([work])
            run.update_record(duration_ms=round((time.perf_counter() - started) * 1000))
            self._finalise_record(run, work)
            metrics.count_ended(run.record)
            self._queue_record(run)
            await self.store_records()
        finally:
            del self._running[run]
            run.earlier = ()
            self._count_by_user[run.record.author] -= 1
            # A run without rows supersedes nothing.
            identity = run.record.id if run.table is None else run.identity
            self.memory.retain(run.reservation, identity)
            _end_span(current_span(), run.record)
            run.ended.set()

    def _finalise_record(self, run: LiveRun, work: asyncio.Task[pa.Table]) -> None:
        stop_reason = self._running[run].stop_reason
        if not run.record.hosts:
            run.update_record(hosts=list(run.finished_hosts))
        if failure := _failure_of(work, stop_reason):
            status = "cancelled" if failure.code == "cancelled" else "failed"
            run.update_record(status=status, error=failure)
        else:
            run.table = work.result()
            reasons = run.record.incomplete_reasons
            run.update_record(
                status="partial" if "hosts_missing" in reasons else "succeeded",
                complete=not reasons,
                row_count=run.table.num_rows,
            )
        _settle_memory(run)

    def _queue_record(self, run: LiveRun) -> None:
        own_url = self._settings.advertise_url
        self._records.put(
            StoredRun(
                run.record,
                run.connection_ids,
                run.identity,
                own_url,
                run.origin,
                run.check_id,
                run.series,
            )
        )

    async def store_records(self) -> None:
        """While the database is down, runs continue and their records stay queued."""
        try:
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(STORE_TIMEOUT_SECONDS):
                    await self._records.flush()
        except Exception:
            log.exception("storing_run_records_failed")

    def _forget(self, run_id: str) -> None:
        if run := self._by_id.pop(run_id, None):
            run.table, run.kept_hosts = None, {}
            if self._by_identity.get(run.identity) is run:
                del self._by_identity[run.identity]


def _span_of(record: RunRecord) -> Span:
    names = {"headrace.source": record.source, "headrace.check": record.check}
    return detached_span("run", {"headrace.run.id": record.id, **names})


def _end_span(span: Span, record: RunRecord) -> None:
    outcome = {"headrace.run.status": record.status, "headrace.run.complete": record.complete}
    span.set({**outcome, "headrace.rows": record.row_count})
    if record.status == "failed" and record.error:
        span.fail(record.error.code)
    span.end()


async def _execute(plan: RunPlan, run: LiveRun) -> pa.Table:
    with on_behalf_of(run.record.author), failing_once():
        table = await plan.execute(run)
    if table.nbytes - run.reservation.nbytes > max(run.reservation.available_bytes, BYTES_PER_RUN):
        raise RunFailed(
            "memory_full",
            f"The result grew to {table.nbytes / MB:.1f} MB, which does not fit in the result "
            "memory. Ask for less, or raise HEADRACE_RESULT_MEMORY_MB.",
        )
    run.update_record(columns=columns_of(table.schema))
    if run.kept_hosts:
        kept = run.kept_hosts.values()
        run.kept_bytes_in_table = await asyncio.to_thread(bytes_shared, kept, table)
    return table


def _settle_memory(run: LiveRun) -> None:
    """Charges what an ended run holds. It gives up its rows for a retry if they do not fit."""
    table_bytes = 0 if run.table is None else run.table.nbytes
    held = table_bytes + run.exchanges.nbytes + len(run.origin or "") + bytes_once_ended(run.record)
    for_retry = sum(host.nbytes + BYTES_PER_HOST_KEPT for host in run.kept_hosts.values())
    for_retry -= 0 if run.table is None else run.kept_bytes_in_table
    if held + for_retry - run.reservation.nbytes > run.reservation.available_bytes:
        run.kept_hosts, for_retry = {}, 0
    run.reservation.grow(held + for_retry - run.reservation.nbytes)


def _failure_of(work: asyncio.Task[pa.Table], stop_reason: Failure | None) -> Failure | None:
    # Re-raising the error would make a reference cycle that keeps its frames' rows alive.
    error = None if work.cancelled() else work.exception()
    if stop_reason or work.cancelled():
        return stop_reason or INTERRUPTED
    if isinstance(error, RunFailed | StepFailed):
        return Failure(code=error.code, detail=error.detail)
    return None if error is None else report_internal_error(error)
