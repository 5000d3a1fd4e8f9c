"""The life of any run: admitted, recorded, ended one way or another, and kept while it fits."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa
import structlog

from headrace_query_runner.fetch.failures import RunFailed, report_internal_error
from headrace_query_runner.results.memory import ResultMemory
from headrace_query_runner.results.overhead import BYTES_PER_RUN, bytes_once_ended, bytes_under_way
from headrace_query_runner.runs import metrics
from headrace_query_runner.runs.identity import new_run_id
from headrace_query_runner.runs.live import LiveRun, RunPlan
from headrace_query_runner.runs.records import RecordStore, StoredRun
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.core.errors import TooManyRequests, Unavailable
from headrace_shared.core.fair_semaphore import on_behalf_of
from headrace_shared.core.identity import SYSTEM, Caller
from headrace_shared.core.settings import MB
from headrace_shared.models.results import Failure
from headrace_shared.models.runs import RunRecord
from headrace_shared.rows import columns_of
from headrace_shared.state.database import DatabaseUnavailable

# A run that ends sooner than this is stored once, not twice.
FIRST_RECORD_AFTER_SECONDS = 0.02
RECORD_WITHIN_SECONDS = 5
LEAST_ROOM_FOR_ROWS_BYTES = 16 * 1024

INTERRUPTED = Failure(
    code="interrupted", detail="The query runner stopped before the run ended. Run it again."
)
ABANDONED = Failure(code="cancelled", detail="Cancelled, because its caller stopped waiting.")

log = structlog.get_logger()


@dataclass
class _UnderWay:
    work: asyncio.Task[pa.Table]
    life: asyncio.Task[None]
    stopped_for: Failure | None = None


class Runs:
    def __init__(self, settings: QueryRunnerSettings, records: RecordStore) -> None:
        self.memory = ResultMemory(settings.result_memory_mb * MB)
        self._settings = settings
        self._records = records
        self._by_id: dict[str, LiveRun] = {}
        self._by_identity: dict[str, LiveRun] = {}
        self._under_way: dict[LiveRun, _UnderWay] = {}
        self._count_by_user: Counter[str] = Counter()
        metrics.watch(self.memory)
        metrics.UNDER_WAY.set_function(lambda: len(self._under_way))

    def get(self, run_id: str) -> LiveRun | None:
        return self._by_id.get(run_id)

    def shareable(self, identity: str, since: datetime) -> LiveRun | None:
        """The latest run of this identity, if it is under way or has rows from after `since`."""
        run = self._by_identity.get(identity)
        if run and run.record.status == "running":
            return None if self._under_way[run].stopped_for else run
        return run if run and run.table is not None and run.record.started_at >= since else None

    def start(self, job: RunPlan, caller: Caller, *, part_of: LiveRun | None = None) -> LiveRun:
        """A part of another run, as a check's source is, counts but is never refused."""
        counted_for = None if caller.user == SYSTEM.user else caller.user
        now = datetime.now(UTC)
        record = RunRecord(
            id=new_run_id(now),
            source=job.source,
            check=job.check,
            author=caller.user,
            status="running",
            complete=False,
            started_at=now,
            request=job.request,
        )
        run_id = record.id
        # However small the cap, a user alone has room for this beside the half that is for rows.
        overhead_bytes = min(bytes_under_way(record, job.host_count), self.memory.cap_bytes // 4)
        if not part_of:
            self._admit(caller, overhead_bytes)
        whole = part_of.reservation if part_of else None
        reservation = self.memory.reserve(caller.user, lambda: self._forget(run_id), whole)
        reservation.grow(min(overhead_bytes, reservation.available_bytes))
        run = LiveRun(record, job, reservation)
        self._by_id[run_id] = self._by_identity[job.identity] = run
        self._queue_record(run)
        if counted_for:
            self._count_by_user[counted_for] += 1
        work = asyncio.create_task(_do(job, run))
        life = asyncio.create_task(self._live(run, work, counted_for))
        self._under_way[run] = _UnderWay(work, life)
        return run

    def stop(self, run: LiveRun, reason: Failure) -> None:
        """Does nothing to a run that has ended, or is already being stopped."""
        under_way = self._under_way.get(run)
        if under_way and not under_way.stopped_for and under_way.work.cancel():
            under_way.stopped_for = reason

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
        await self._all_ended(self._settings.drain_seconds)
        for run in self._under_way:
            self.stop(run, INTERRUPTED)
        await self._all_ended(RECORD_WITHIN_SECONDS)

    async def _all_ended(self, within_seconds: float) -> None:
        if lives := [each.life for each in self._under_way.values()]:
            await asyncio.wait(lives, timeout=within_seconds)

    def _admit(self, caller: Caller, overhead_bytes: int) -> None:
        if self._count_by_user[caller.user] >= (most := self._settings.max_runs_per_user):
            raise TooManyRequests(
                f"You have reached the limit of {most} runs under way. Wait for one or cancel "
                "one, or raise HEADRACE_MAX_RUNS_PER_USER.",
                code="too_many_runs",
            )
        if self._records.unstored_bytes > self.memory.cap_bytes:
            raise DatabaseUnavailable
        self.memory.require_available(caller.user, overhead_bytes + LEAST_ROOM_FOR_ROWS_BYTES)

    async def _live(
        self, run: LiveRun, work: asyncio.Task[pa.Table], counted_for: str | None
    ) -> None:
        started = time.perf_counter()
        try:
            await asyncio.wait([work], timeout=FIRST_RECORD_AFTER_SECONDS)
            if not work.done():
                await self.store_records()
                await asyncio.wait([work])
            run.update_record(duration_ms=round((time.perf_counter() - started) * 1000))
            self._conclude(run, work)
            metrics.count_ended(run.record)
            self._queue_record(run)
            await self.store_records()
        finally:
            del self._under_way[run]
            if counted_for:
                self._count_by_user[counted_for] -= 1
            # A run without rows supersedes nothing.
            self.memory.retain(
                run.reservation, run.record.id if run.table is None else run.identity
            )
            run.ended.set()

    def _conclude(self, run: LiveRun, work: asyncio.Task[pa.Table]) -> None:
        stopped_for = self._under_way[run].stopped_for
        if not run.record.hosts:
            run.update_record(hosts=list(run.finished_hosts))
        if failure := _failure_of(work, stopped_for):
            run.update_record(
                status="cancelled" if failure.code == "cancelled" else "failed", error=failure
            )
        else:
            run.table = work.result()
            reasons = run.record.incomplete_reasons
            run.update_record(
                status="partial" if "hosts_missing" in reasons else "succeeded",
                complete=not reasons,
                row_count=run.table.num_rows,
            )
        kept_bytes = run.exchanges.nbytes + (0 if run.table is None else run.table.nbytes)
        run.reservation.grow(kept_bytes + bytes_once_ended(run.record) - run.reservation.nbytes)

    def _queue_record(self, run: LiveRun) -> None:
        own_url = self._settings.advertise_url
        self._records.put(StoredRun(run.record, run.connection_ids, run.identity, own_url))

    async def store_records(self) -> None:
        """While the database is away, runs go on and their records stay queued."""
        try:
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(RECORD_WITHIN_SECONDS):
                    await self._records.flush()
        except Exception:
            log.exception("storing_run_records_failed")

    def _forget(self, run_id: str) -> None:
        if run := self._by_id.pop(run_id, None):
            run.table = None
            if self._by_identity.get(run.identity) is run:
                del self._by_identity[run.identity]


async def _do(job: RunPlan, run: LiveRun) -> pa.Table:
    with on_behalf_of(run.record.author):
        table = await job.work(run)
    if table.nbytes - run.reservation.nbytes > max(run.reservation.available_bytes, BYTES_PER_RUN):
        raise RunFailed(
            "memory_full",
            f"The result grew to {table.nbytes / MB:.1f} MB, which the result memory has no room "
            "for. Ask for less, or raise HEADRACE_RESULT_MEMORY_MB.",
        )
    run.update_record(columns=columns_of(table.schema))
    return table


def _failure_of(work: asyncio.Task[pa.Table], stopped_for: Failure | None) -> Failure | None:
    # Raising the error again would tie its frames, and the rows in them, into a cycle.
    error = None if work.cancelled() else work.exception()
    if stopped_for or work.cancelled():
        return stopped_for or INTERRUPTED
    if error is None:
        return None
    return error.failure if isinstance(error, RunFailed) else report_internal_error(error)
