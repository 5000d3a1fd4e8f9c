"""Takes one input's messages through the outbox to Tidepool, in order and exactly once.

An input calls `prepare`, then `store` in the transaction that moves its position, then `deliver`.
"""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

from msgspec.structs import replace

from headrace_ingest_writer.delivery.batching import (
    BatchLimits,
    BatchSizer,
    Origin,
    Prepared,
    prepare,
)
from headrace_ingest_writer.delivery.dead_ends import Deadlines, held
from headrace_ingest_writer.delivery.destination import Destination
from headrace_ingest_writer.delivery.idempotency_window import (
    in_doubt_detail,
    why_key_may_be_forgotten,
)
from headrace_ingest_writer.errors import Health, NeedsAction
from headrace_ingest_writer.outbox import batches, dead_letters
from headrace_ingest_writer.outbox.batches import Batch, OpenAttempt, Rows
from headrace_ingest_writer.outbox.dead_letters import Cause, Letter
from headrace_ingest_writer.settings import IngestWriterSettings
from headrace_ingest_writer.sinks.tidepool_responses import Answer, NotNow, Refused, Written
from headrace_ingest_writer.state.store import Claim, StateStore, Totals, Transaction
from headrace_shared.core.settings import MB
from headrace_shared.models.pipelines import Pipeline

GRACE_SECONDS = 5

T = TypeVar("T")


class BatchSender:
    def __init__(
        self,
        name: str,
        pipeline: Pipeline,
        state_store: StateStore,
        destination: Destination,
        settings: IngestWriterSettings,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self.name = name
        self.clock = clock
        self._pipeline = pipeline
        self._destination = destination
        self._tidepool = destination.tidepool
        self.settings = settings
        self.state_store = state_store
        self.health = Health(name, pipeline.output.retry_seconds)
        full_size = BatchLimits(pipeline.buffer.max_messages, int(settings.max_batch_mb * MB))
        self._sizer = BatchSizer(full_size, lambda: clock().timestamp())
        self._deadlines = Deadlines()

    @property
    def limits(self) -> BatchLimits:
        return self._sizer.limits()

    async def upserts(self) -> bool:
        """Whether a row replaces the one with its key. Raises a `PipelineError`."""
        return (await self._destination.mapper()).table.mode == "upsert"

    async def take_over(self, input_partitions: Sequence[str]) -> Claim:
        """Checks the table, claims the lanes, and settles what their last owner left."""
        await self._destination.mapper()
        claim = await self.state_store.claim(input_partitions)
        await self.drain(claim)
        return claim

    async def drain(self, claim: Claim) -> None:
        while True:
            async with self.state_store.read() as transaction:
                batch = await batches.oldest(transaction, claim)
            if batch is None:
                return
            await self.deliver(claim, [batch])

    async def prepare(self, messages: Sequence[bytes], origin: Origin = lambda _: None) -> Prepared:
        """Waits until the table fits, and until there is room for dead letters."""

        async def attempt() -> Prepared:
            await self._require_room()
            mapper = await self._destination.mapper()
            prepared = await asyncio.to_thread(prepare, mapper, messages, self.limits, origin)
            # Nothing is set aside on the word of an old description.
            if prepared.letters and (fresh := await self._destination.mapper(0)) is not mapper:
                return await asyncio.to_thread(prepare, fresh, messages, self.limits, origin)
            return prepared

        return await self.health.retry(attempt)

    async def store(
        self,
        transaction: Transaction,
        claim: Claim,
        prepared: Prepared,
        *,
        replaces: bool = False,
        were_waiting: bool = False,
    ) -> list[Batch]:
        """A pipeline that is being deleted takes only messages that were waiting in its outbox."""
        if not were_waiting:
            transaction.require_open()
        await dead_letters.add(transaction, prepared.letters, self.clock())
        transaction.totals.rows_skipped += prepared.skipped
        return await batches.add(
            transaction,
            claim,
            self.name,
            prepared.bodies,
            table_name=self._pipeline.output.table,
            replaces_table=replaces,
        )

    async def deliver(self, claim: Claim, stored: Sequence[Batch]) -> None:
        """Returns once each batch is written or is a dead letter, however long that takes."""
        self.health.set_started()
        for batch in stored:

            async def attempt(batch: Batch = batch) -> list[Batch]:
                await self._destination.mapper()
                return await _uninterrupted(self._send(claim, batch))

            halves = await self.health.retry(attempt)
            await self.health.retry(self._destination.mapper)  # a refusal may mean a new table
            await self.deliver(claim, halves)

    async def _send(self, claim: Claim, batch: Batch) -> list[Batch]:
        """One request, noted before it leaves. Returns the batches that take this one's place."""
        credential, now = self._tidepool.credential, self.clock()
        async with self.state_store.write(claim) as transaction:
            earlier = await batches.open_attempt(transaction, batch, credential, now)
            if earlier and (cause := self._doubt(batch, earlier, now)):
                await self._set_aside(transaction, batch, cause)
                return []
        answer = await self._write(batch, was_sent_before=bool(earlier))
        if isinstance(answer, NotNow):
            if not earlier and not answer.may_have_landed:
                async with self.state_store.write(claim) as transaction:
                    await batches.close_attempt(transaction, batch)
            raise answer.setback
        async with self.state_store.write(claim) as transaction:
            if isinstance(answer, Written):
                await batches.remove(transaction, batch)
                _count_written(transaction.totals, batch)
            elif parts := _to_send_instead(answer, batch, earlier):
                return await batches.substitute(transaction, claim, self.name, batch, parts)
            else:
                await self._set_aside(transaction, batch, _cause_of(answer, batch, earlier))
        return []

    async def _write(self, batch: Batch, *, was_sent_before: bool) -> Answer:
        answer = self._deadlines.applied_to(await self._tidepool.write(batch), batch, self.clock())
        if not isinstance(answer, Refused):
            return answer
        if answer.reason == "too_large":
            self._sizer.note_too_large(len(batch.rows.messages))
            return answer
        self._destination.distrust()
        is_repeated = answer.detail == (self.state_store.last_seen.last_refusal or {}).get("detail")
        must_hold = answer.reason == "not_found" and (is_repeated or was_sent_before)
        return held(answer) if must_hold else answer

    def _doubt(self, batch: Batch, earlier: OpenAttempt, now: datetime) -> Cause | None:
        timeout_seconds = self._pipeline.output.timeout_seconds
        reason = why_key_may_be_forgotten(earlier, self._tidepool.credential, now, timeout_seconds)
        if reason is None or batch.replaces_table:  # replacing twice is the same as once
            return None
        return Cause("in_doubt", in_doubt_detail(earlier, f"It was not sent again: {reason}."))

    async def _set_aside(self, transaction: Transaction, batch: Batch, cause: Cause) -> None:
        await batches.remove(transaction, batch)
        letter = Letter(replace(cause, batch_key=batch.key), batch.rows.messages)
        await dead_letters.add(transaction, [letter], self.clock())
        transaction.totals.last_refusal = {"code": cause.code, "detail": cause.detail}

    async def _require_room(self) -> None:
        if dead_letters_full(self.state_store.last_seen, self.settings):
            async with self.state_store.read() as transaction:
                if full := dead_letters_full(transaction.totals, self.settings):
                    raise full


def dead_letters_full(totals: Totals, settings: IngestWriterSettings) -> NeedsAction | None:
    max_rows, max_mb = settings.max_dead_letter_rows, settings.max_dead_letter_mb
    if totals.dead_rows < max_rows and totals.dead_bytes < max_mb * MB:
        return None
    return NeedsAction(
        "dead_letters_full",
        f"The dead letters have reached their cap of {max_rows:,} rows or {max_mb:g} MB. The "
        "input waits until an admin replays or deletes some.",
    )


def _to_send_instead(refused: Refused, batch: Batch, earlier: OpenAttempt | None) -> Sequence[Rows]:
    """The rows that go under new keys, where that cannot double them."""
    if batch.replaces_table:
        return [batch.rows] if refused.reason == "key_in_flight" else []
    can_be_split = refused.reason == "too_large" and not earlier and len(batch.rows.messages) > 1
    return batch.rows.halves() if can_be_split else []


def _cause_of(refused: Refused, batch: Batch, earlier: OpenAttempt | None) -> Cause:
    if batch.replaces_table:
        return Cause("replace_refused", refused.detail, refused.problems)
    if earlier:  # Tidepool checks a body before it looks up the key, so this proves nothing
        detail = in_doubt_detail(earlier, f"When it was sent again, {refused.detail}")
        return Cause("in_doubt", detail, refused.problems)
    return Cause("refused", refused.detail, refused.problems)


def _count_written(totals: Totals, batch: Batch) -> None:
    totals.rows_written += len(batch.rows.messages)
    totals.batches_written += 1
    totals.last_refusal = None


async def _uninterrupted(work: Coroutine[Any, Any, T]) -> T:
    """Gives a request time to end when the pipeline stops, as cutting it off leaves it in doubt."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task], timeout=GRACE_SECONDS)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        raise
