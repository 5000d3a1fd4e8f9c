"""A pipeline's status, combined from the state store, the brokers and every replica's tasks."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime

from headrace_ingest_writer.inputs.kafka import gaps, restores
from headrace_ingest_writer.inputs.kafka.positions import Positions
from headrace_ingest_writer.inputs.source.poller import saved_position
from headrace_ingest_writer.inputs.source.schedule import Schedule
from headrace_ingest_writer.mapping.null_streaks import null_columns
from headrace_ingest_writer.models import Attention, PipelineStatus, PipelineSummary, TaskStatus
from headrace_ingest_writer.outbox import batches, dead_letters
from headrace_ingest_writer.pipelines.holds import error_if_held
from headrace_ingest_writer.pipelines.worker import Worker
from headrace_ingest_writer.pipelines.workers import Workers
from headrace_ingest_writer.state.store import Totals, Transaction
from headrace_ingest_writer.state.task_reports import TaskReports
from headrace_shared.core.identity import Caller
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.models.pipelines import SourceInput
from headrace_shared.models.results import Failure
from headrace_shared.state.database import Database

LAG_SECONDS = 2
WORST_FIRST = ("failed", "retrying", "starting", "running")
# The detail of any other code can contain a connection's fields or a row's values.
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
    def __init__(self, database: Database, workers: Workers) -> None:
        self._reports = TaskReports(database, workers.replicas)
        self._workers = workers

    async def of(self, worker: Worker) -> PipelineStatus:
        return await self._status(worker, with_lag=True)

    async def summary_of(self, worker: Worker, caller: Caller) -> PipelineSummary:
        """It needs only Headrace's own database, and asks no broker."""
        status = await self._status(worker, with_lag=False)
        fields = {name: value for name, value in status if name in PipelineSummary.model_fields}
        fields["error"] = status.error and shown_to(caller, status.error)
        return PipelineSummary(name=worker.definition.name, **fields)

    async def _status(self, worker: Worker, *, with_lag: bool) -> PipelineStatus:
        # A task writes the state store and then its status, so they are read in reverse order.
        reported = await self._reports.of_other_replicas(worker.definition.id)
        while True:
            own = worker.task_statuses()
            async with worker.state_store.read() as transaction:
                totals = transaction.totals
                outbox_rows = totals.waiting_rows + await batches.row_count(transaction)
                positions = await worker.reader.positions.read(transaction) if worker.reader else {}
                next_run_at = await _next_run_at(worker, transaction)
            if own == worker.task_statuses():  # otherwise the totals may be out of step
                break
        unread, tasks = await _unread(worker, positions) if with_lag else None, own + reported
        if blocked := restores.blocking_error(positions) or gaps.blocking_error(positions):
            tasks.append(TaskStatus(state="failed", error=blocked.failure))
        overall = _overall(worker, tasks, totals)
        return PipelineStatus(
            state=overall.state,
            error=overall.error or totals.last_refusal,
            needs_attention=_attention(worker, totals),
            partitions_held=sorted(each for each, position in positions.items() if position.gap),
            rows_written=totals.rows_written,
            batches_written=totals.batches_written,
            rows_dead_lettered=totals.rows_dead_lettered,
            rows_skipped=totals.rows_skipped,
            rows_filtered=totals.rows_filtered,
            rows_ambiguous=totals.rows_ambiguous,
            null_columns=null_columns(totals.null_streaks),
            gaps_skipped=totals.gaps_skipped,
            rows_passed_over=totals.rows_passed_over,
            gaps_of_unknown_size=totals.gaps_of_unknown_size,
            lag=None if unread is None else unread + outbox_rows,
            outbox_rows=outbox_rows,
            dead_letter_rows=totals.dead_rows,
            last_run=totals.last_run,
            next_run_at=next_run_at,
        )

    async def report(self) -> None:
        """Tells the other replicas how this one's tasks are doing."""
        await self._reports.keep_publishing(
            lambda: {worker.definition.id: worker.task_statuses() for worker in self._workers}
        )


def _overall(worker: Worker, tasks: Sequence[TaskStatus], totals: Totals) -> TaskStatus:
    if held := error_if_held(totals):
        return TaskStatus(state="held", error=held)
    if worker.pipeline.paused:
        return TaskStatus(state="paused")
    if full := dead_letters.error_if_full(totals, worker.settings):
        return TaskStatus(state="failed", error=full.failure)
    return min(
        tasks,
        key=lambda task: (WORST_FIRST.index(task.state), task.error is None),
        default=TaskStatus(state="starting"),
    )


def shown_to(caller: Caller, failure: Failure) -> Failure:
    if caller.admin or failure.code in CODES_ANYONE_MAY_READ:
        return failure
    return Failure(code=failure.code, detail="Only an admin can read the cause. Ask one.")


def _attention(worker: Worker, totals: Totals) -> list[Attention]:
    reasons: list[Attention] = ["dead_letters"] if totals.dead_rows else []
    # `last_run` remains after a change to another kind of input, and would never be cleared.
    has_runs = isinstance(worker.pipeline.input, SourceInput)
    if has_runs and totals.last_run and not totals.last_run["complete"]:
        reasons.append("run_incomplete")
    return reasons


async def _next_run_at(worker: Worker, transaction: Transaction) -> datetime | None:
    given = worker.pipeline.input
    is_stopped = worker.pipeline.paused or transaction.totals.restored_to
    if is_stopped or not isinstance(given, SourceInput):
        return None
    return Schedule(given).next_run_at(await saved_position(transaction), datetime.now(UTC))


async def _unread(worker: Worker, positions: Positions) -> int | None:
    if worker.reader is None:
        return 0
    try:
        async with asyncio.timeout(LAG_SECONDS):
            return await worker.reader.positions.lag(positions)
    except (KafkaFailure, TimeoutError):
        return None
