"""A pipeline's status, put together from the ledger, the brokers and every replica's jobs."""

import asyncio
from collections.abc import Sequence

from headrace_ingest_writer.delivery.sender import dead_letters_full
from headrace_ingest_writer.errors import TaskStatus
from headrace_ingest_writer.inputs.kafka import gaps, restores
from headrace_ingest_writer.inputs.kafka.positions import Positions
from headrace_ingest_writer.models import Attention, PipelineStatus
from headrace_ingest_writer.outbox import batches
from headrace_ingest_writer.pipelines.worker import Worker
from headrace_ingest_writer.pipelines.workers import Workers
from headrace_ingest_writer.settings import IngestWriterSettings
from headrace_ingest_writer.state.store import Totals
from headrace_ingest_writer.state.task_reports import TaskReports
from headrace_shared.core.identity import Caller
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.models.pipelines import SourceInput
from headrace_shared.models.results import Failure
from headrace_shared.state.database import Database

LAG_SECONDS = 2
WORST_FIRST = ("failed", "retrying", "starting", "running")
# The details of any other can hold a connection's fields, or a row's values.
CODES_ANYONE_MAY_READ = frozenset(
    {
        "cursor_ambiguous",
        "cursor_stuck",
        "dead_letters_full",
        "log_truncated",
        "mapping_misfit",
        "message_too_large",
        "offsets_removed",
        "restored",
        "run_incomplete",
        "topic_not_found",
        "topic_replaced",
        "unreadable_batch",
    }
)


class Statuses:
    def __init__(
        self, database: Database, workers: Workers, settings: IngestWriterSettings
    ) -> None:
        self._reports = TaskReports(database, workers.replicas)
        self._workers = workers
        self._settings = settings

    async def of(self, worker: Worker) -> PipelineStatus:
        # A job writes the ledger and then changes its condition, so they are read in reverse.
        reported = await self._reports.of_other_replicas(worker.definition.id)
        while True:
            own = worker.conditions()
            async with worker.state_store.read() as transaction:
                totals = transaction.totals
                outbox_rows = totals.waiting_rows + await batches.row_count(transaction)
                positions = await worker.reader.positions.read(transaction) if worker.reader else {}
            if own == worker.conditions():  # else the two are from different moments
                break
        unread, conditions = await _unread(worker, positions), own + reported
        if held := restores.blocking_error(positions) or gaps.blocking_error(positions):
            conditions.append(TaskStatus(state="failed", error=held.failure))
        condition = self._overall(conditions, totals, paused=worker.pipeline.paused)
        return PipelineStatus(
            state=condition.state,
            error=condition.error or totals.last_refusal,
            needs_attention=_attention(worker, totals),
            partitions_held=sorted(each for each, position in positions.items() if position.gap),
            rows_written=totals.rows_written,
            batches_written=totals.batches_written,
            rows_dead_lettered=totals.rows_dead_lettered,
            rows_skipped=totals.rows_skipped,
            gaps_skipped=totals.gaps_skipped,
            rows_passed_over=totals.rows_passed_over,
            gaps_of_unknown_size=totals.gaps_of_unknown_size,
            lag=None if unread is None else unread + outbox_rows,
            outbox_rows=outbox_rows,
            dead_letter_rows=totals.dead_rows,
            last_run=totals.last_run,
        )

    async def report(self) -> None:
        """Tells the other replicas how this one's tasks are doing."""
        await self._reports.keep_publishing(
            lambda: {worker.definition.id: worker.conditions() for worker in self._workers}
        )

    def _overall(self, jobs: Sequence[TaskStatus], totals: Totals, *, paused: bool) -> TaskStatus:
        if paused:
            return TaskStatus(state="paused")
        if full := dead_letters_full(totals, self._settings):
            return TaskStatus(state="failed", error=full.failure)
        return min(
            jobs,
            key=lambda job: (WORST_FIRST.index(job.state), job.error is None),
            default=TaskStatus(state="starting"),
        )


def shown_to(caller: Caller, failure: Failure) -> Failure:
    if caller.admin or failure.code in CODES_ANYONE_MAY_READ:
        return failure
    return Failure(code=failure.code, detail="Only an admin can read the cause. Ask one.")


def _attention(worker: Worker, totals: Totals) -> list[Attention]:
    reasons: list[Attention] = ["dead_letters"] if totals.dead_rows else []
    # The last run outlives an edit to another kind of input, which no later run would clear.
    has_runs = isinstance(worker.pipeline.input, SourceInput)
    if has_runs and totals.last_run and not totals.last_run["complete"]:
        reasons.append("run_incomplete")
    return reasons


async def _unread(worker: Worker, positions: Positions) -> int | None:
    if worker.reader is None:
        return 0
    try:
        async with asyncio.timeout(LAG_SECONDS):
            return await worker.reader.positions.unread(positions)
    except (KafkaFailure, TimeoutError):
        return None
