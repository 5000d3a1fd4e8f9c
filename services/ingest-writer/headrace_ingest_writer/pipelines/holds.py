"""Releases a pipeline that `headrace restore` has held, at the position that an admin chooses."""

from datetime import UTC, datetime

import msgspec

from headrace_ingest_writer.inputs.kafka.position_store import Announce
from headrace_ingest_writer.inputs.source import cursors
from headrace_ingest_writer.inputs.source.poller import saved_position
from headrace_ingest_writer.inputs.source.schedule import Schedule
from headrace_ingest_writer.models import ResumeFrom
from headrace_ingest_writer.outbox import batches, restored
from headrace_ingest_writer.pipelines.worker import Worker
from headrace_ingest_writer.state.store import Totals, Transaction
from headrace_shared.core.errors import Conflict
from headrace_shared.models.pipelines import SourceInput
from headrace_shared.models.results import Failure


def error_if_held(totals: Totals) -> Failure | None:
    if totals.restored_to is None:
        return None
    return Failure(
        code="restored",
        detail=f"Headrace was restored from a backup of {totals.restored_to:%Y-%m-%d %H:%M:%S} "
        "UTC, and this pipeline may have delivered rows after that. It waits until an admin "
        "chooses where to resume (`resolve-restore`).",
    )


async def refuse_if_held(worker: Worker) -> None:
    async with worker.state_store.read() as transaction:
        if held := error_if_held(transaction.totals):
            raise Conflict(held.detail, code=held.code)


async def resolve_restore(worker: Worker, choice: ResumeFrom, announce: Announce) -> int:
    """Returns how many rows are known to be in doubt."""
    if await worker.is_held():
        return await _release(worker, choice, announce)
    if worker.reader is None:
        raise _not_held()
    return await worker.reader.positions.resolve_restore(choice, announce)


async def _release(worker: Worker, choice: ResumeFrom, announce: Announce) -> int:
    if choice == "consumer_group" and not worker.reader:
        raise Conflict(
            "Only a pipeline that reads Kafka has a consumer group. Choose `set_aside` or `saved`.",
            code="not_kafka",
        )
    resume_topic = worker.reader and await worker.reader.positions.plan_release(choice)
    await announce()
    now, in_doubt = datetime.now(UTC), 0
    async with worker.state_store.write() as transaction:
        if transaction.totals.restored_to is None:
            raise _not_held()
        if resume_topic:
            in_doubt += await resume_topic(transaction)
        if choice == "saved":
            await batches.renew_unsent_keys(transaction, worker.definition.name)
        else:
            await restored.doubt_dead_letters(transaction)
            in_use = await batches.input_partitions_in_use(transaction)
            claim = await transaction.claim(sorted(in_use))
            in_doubt += await restored.set_aside_batches(transaction, claim, now)
            in_doubt += await restored.set_aside_waiting(transaction, now)
            if isinstance(given := worker.pipeline.input, SourceInput):
                await _resume_source(transaction, given, now)
        transaction.totals.restored_to = None
    return in_doubt


async def _resume_source(transaction: Transaction, given: SourceInput, now: datetime) -> None:
    saved = await saved_position(transaction)
    position = Schedule(given).after_restore(saved, now)
    await transaction.save_positions({cursors.INPUT_PARTITION: msgspec.to_builtins(position)})


def _not_held() -> Conflict:
    return Conflict(
        "There is no restore to resolve: this pipeline is not held.", code="not_restored"
    )
