"""Takes one input's messages through the outbox to the sink, in order and exactly once."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from datetime import UTC, datetime
from typing import Any, TypeVar

from msgspec.structs import replace

from headrace_ingest_writer.delivery import batching, refusals
from headrace_ingest_writer.delivery.batching import BatchLimits, BatchSizer, Prepared
from headrace_ingest_writer.delivery.decoding import InputDecoder
from headrace_ingest_writer.delivery.destination import Destination
from headrace_ingest_writer.delivery.health import Health
from headrace_ingest_writer.mapping.decoded import DecodedMessages
from headrace_ingest_writer.mapping.mapper import Mapper
from headrace_ingest_writer.messages import as_kafka_message
from headrace_ingest_writer.outbox import batches, dead_letters
from headrace_ingest_writer.outbox.dead_letters import Cause, Letter
from headrace_ingest_writer.settings import IngestWriterSettings
from headrace_ingest_writer.sinks.base import Outcome, Refused, Retry, Written
from headrace_ingest_writer.sinks.batch import Batch, OpenAttempt
from headrace_ingest_writer.state.store import Claim, StateStore, Transaction
from headrace_ingest_writer.steps.pipeline import Steps
from headrace_shared.core.settings import MB
from headrace_shared.models.pipelines import Pipeline

GRACE_SECONDS = 5

T = TypeVar("T")
Advance = Callable[[Transaction], Awaitable[None]]
"""Saves an input's new position."""


class BatchSender:
    """An input calls `take_over` once, then `prepare` and `deliver` for each group of messages."""

    def __init__(
        self,
        name: str,
        pipeline: Pipeline,
        state_store: StateStore,
        destination: Destination,
        settings: IngestWriterSettings,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        *,
        decoder: InputDecoder,
        steps: Steps | None = None,
    ) -> None:
        assert steps or not pipeline.has_steps
        self.name = name
        self.clock = clock
        self._pipeline = pipeline
        self._destination = destination
        self._sink = destination.sink
        self._decoder = decoder
        self._steps = steps
        self.settings = settings
        self.state_store = state_store
        self.health = Health(name, pipeline.output.retry_seconds)
        full_size = BatchLimits(pipeline.buffer.max_messages, int(settings.max_batch_mb * MB))
        self._sizer = BatchSizer(full_size, lambda: clock().timestamp())
        self._retry_limits = refusals.RetryLimits()

    @property
    def limits(self) -> BatchLimits:
        return self._sizer.limits()

    async def deliver(
        self,
        claim: Claim,
        prepared: Prepared,
        advance: Advance,
        *,
        even_if_closed: bool = False,
        while_sending: AbstractAsyncContextManager[None] | None = None,
    ) -> None:
        """This order makes delivery exactly-once.

        The batches, their idempotency keys and the input's new position are committed together,
        and only then sent. After a crash, either the input is read again and nothing was sent, or
        `take_over` resends the same bytes under the same keys, which the sink writes only once.
        """
        async with self.state_store.write(claim) as transaction:  # fails after a takeover
            if not even_if_closed:
                transaction.require_open()
            stored = await self._add_to_outbox(transaction, claim, prepared)
            await advance(transaction)
        async with while_sending or nullcontext():
            await self._send_all(claim, stored)

    async def take_over(self, input_partitions: Sequence[str]) -> Claim:
        """Checks the table, claims the partitions, and sends what their last owner left."""
        table = (await self._destination.mapper()).table
        async with self.state_store.write() as transaction:
            claim = await transaction.claim(input_partitions)
            pending = await batches.keys(transaction)
        await self._sink.keep_keys(table, self.name, pending)
        await self.drain(claim)
        return claim

    async def drain(self, claim: Claim) -> None:
        while True:
            async with self.state_store.read() as transaction:
                batch = await batches.oldest(transaction, claim)
            if batch is None:
                return
            await self._send_all(claim, [batch])

    async def prepare(self, messages: DecodedMessages) -> Prepared:
        """Runs the steps and the mapping. Waits until both work and dead letters have room."""

        async def map_with(mapper: Mapper) -> Prepared:
            sink, limits, steps = self._sink, self.limits, self._steps
            shaped = await steps.apply(messages, mirrors=mapper.mirrors) if steps else messages
            return await asyncio.to_thread(batching.prepare, sink, mapper, shaped, limits)

        async def attempt() -> Prepared:
            await self._require_room_for_dead_letters()
            prepared = await map_with(mapper := await self._destination.mapper())
            # Before making dead letters, check that the table has not changed.
            if prepared.letters and (fresh := await self._destination.mapper(0)) is not mapper:
                return await map_with(fresh)
            return prepared

        return await self.health.retry(attempt)

    async def upserts(self) -> bool:
        """Whether the table is an upsert table. Raises `PipelineError`."""
        return bool((await self._destination.mapper()).table.key)

    async def _add_to_outbox(
        self, transaction: Transaction, claim: Claim, prepared: Prepared
    ) -> list[Batch]:
        await self._record_left_out(transaction, prepared)
        totals = transaction.totals
        totals.rows_ambiguous += prepared.ambiguous
        totals.null_streaks = prepared.nulls.after(totals.null_streaks)
        output, replaces = self._pipeline.output, prepared.replaces_table
        return await batches.add(transaction, claim, self.name, prepared.batches, output, replaces)

    async def _record_left_out(self, transaction: Transaction, prepared: Prepared) -> None:
        await dead_letters.add(transaction, prepared.letters, self.clock())
        transaction.totals.rows_skipped += prepared.skipped
        transaction.totals.rows_filtered += prepared.filtered

    async def _send_all(self, claim: Claim, stored: Sequence[Batch]) -> None:
        """Returns once each batch is written or is a dead letter, however long that takes."""
        self.health.set_started()
        for batch in stored:

            async def attempt(batch: Batch = batch) -> list[Batch]:
                await self._destination.mapper()
                return await _with_grace_period(self._send_once(claim, batch))

            replacements = await self.health.retry(attempt)
            await self.health.retry(self._destination.mapper)  # the table may have changed
            await self._send_all(claim, replacements)

    async def _send_once(self, claim: Claim, batch: Batch) -> list[Batch]:
        """Records the attempt, sends it, and records the outcome. Returns any replacements."""
        credential, now = self._sink.credential, self.clock()
        async with self.state_store.write(claim) as transaction:
            earlier = await batches.open_attempt(transaction, batch, credential, now)
            if cause := self._why_not_to_send(batch, earlier, now):
                await self._dead_letter(transaction, batch, cause)
                return []
        outcome = await self._write(batch, was_sent_before=bool(earlier))
        if isinstance(outcome, Retry):
            if not earlier and not outcome.may_be_written:
                async with self.state_store.write(claim) as transaction:
                    await batches.close_attempt(transaction, batch)
            raise outcome.error
        if isinstance(outcome, Refused) and refusals.can_be_mapped_again(outcome, batch, earlier):
            return await self._map_again(claim, batch)
        async with self.state_store.write(claim) as transaction:
            if isinstance(outcome, Written):
                letters = refusals.letters_for_rows(outcome, batch)
                await batches.remove_written(transaction, batch, len(letters))
                await dead_letters.add(transaction, letters, self.clock())
            elif parts := refusals.rows_to_resend(outcome, batch, earlier):
                return await batches.substitute(transaction, self.name, batch, parts)
            else:
                cause = refusals.dead_letter_cause(outcome, batch, earlier)
                await self._dead_letter(transaction, batch, cause)
        return []

    async def _map_again(self, claim: Claim, batch: Batch) -> list[Batch]:
        """Its rows keep their turn. As dead letters, change events could not be replayed."""
        messages = batch.rows.messages
        if self._pipeline.input.type == "kafka":
            messages = list(map(as_kafka_message, messages))
        prepared = await self.prepare(await self._decoder.decode(messages))
        batch = dataclasses.replace(batch, table_name=self._pipeline.output.table)
        async with self.state_store.write(claim) as transaction:
            await self._record_left_out(transaction, prepared)
            return await batches.substitute(transaction, self.name, batch, prepared.batches)

    async def _write(self, batch: Batch, *, was_sent_before: bool) -> Outcome:
        outcome = self._retry_limits.apply(await self._sink.write(batch), batch, self.clock())
        if not isinstance(outcome, Refused):
            return outcome
        if outcome.reason == "too_large":
            self._sizer.note_too_large(len(batch.rows.messages))
            return outcome
        self._destination.invalidate()  # the table may have changed
        last_detail = (self.state_store.last_seen.last_refusal or {}).get("detail")
        if outcome.reason == "not_found" and (outcome.detail == last_detail or was_sent_before):
            return refusals.table_not_writable(outcome)
        return outcome

    def _why_not_to_send(
        self, batch: Batch, earlier: OpenAttempt | None, now: datetime
    ) -> Cause | None:
        if batch.sink_type != self._pipeline.output.type:
            return refusals.for_another_sink(batch, earlier)
        if earlier is None or batch.replaces_table:  # replacing twice is the same as once
            return None
        reason = self._sink.why_key_may_be_forgotten(earlier, now)
        return refusals.not_resent(earlier, reason) if reason else None

    async def _dead_letter(self, transaction: Transaction, batch: Batch, cause: Cause) -> None:
        await batches.remove(transaction, batch)
        letter = Letter(replace(cause, batch_key=batch.key), batch.rows.messages)
        await dead_letters.add(transaction, [letter], self.clock())
        transaction.totals.last_refusal = {"code": cause.code, "detail": cause.detail}

    async def _require_room_for_dead_letters(self) -> None:
        if dead_letters.error_if_full(self.state_store.last_seen, self.settings):
            async with self.state_store.read() as transaction:
                if full := dead_letters.error_if_full(transaction.totals, self.settings):
                    raise full


async def _with_grace_period(work: Coroutine[Any, Any, T]) -> T:
    """When cancelled, gives the request time to finish, so that its outcome is known."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task], timeout=GRACE_SECONDS)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        raise
