"""Delivers the messages that wait in the outbox: posted ones, and replayed dead letters."""

import asyncio
import contextlib
from functools import partial

from headrace_ingest_writer.delivery.decoding import InputDecoder
from headrace_ingest_writer.delivery.sender import BatchSender
from headrace_ingest_writer.outbox import batches, waiting
from headrace_ingest_writer.state.store import Claim

INPUT_PARTITION = "posted"
POLL_SECONDS = 1  # to find messages that were posted to another replica


class PostedInput:
    """Every pipeline has this task. It also sends the batches that a previous input left."""

    def __init__(
        self,
        sender: BatchSender,
        decoder: InputDecoder,
        buffer_seconds: float,
        input_prefix: str,
        arrived: asyncio.Event,
    ) -> None:
        """`input_prefix` starts the name of each partition of the pipeline's current input."""
        self.sender = sender
        self._decoder = decoder
        self._state_store = sender.state_store
        self._buffer_seconds = buffer_seconds
        self._input_prefix = input_prefix
        self._arrived = arrived

    async def run(self) -> None:
        claim = await self.sender.take_over([INPUT_PARTITION])
        self.sender.health.set_running()
        while True:
            self._arrived.clear()
            if (pause_seconds := await self._deliver_what_is_due(claim)) > 0:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(pause_seconds, POLL_SECONDS)):
                        await self._arrived.wait()

    async def _deliver_what_is_due(self, claim: Claim) -> float:
        """Returns how long until more is due."""
        limits = self.sender.limits
        async with self._state_store.read() as transaction:
            in_use = await batches.input_partitions_in_use(transaction)
            head = await waiting.head(transaction, limits.max_rows, limits.max_bytes)
            is_closed = transaction.totals.closed_by is not None
        if leftovers := [
            each
            for each in in_use
            if each == INPUT_PARTITION or not each.startswith(self._input_prefix)
        ]:
            async with self._state_store.write(claim) as transaction:
                await batches.reassign(transaction, leftovers, INPUT_PARTITION)
            await self.sender.drain(claim)
        if head is None:
            return POLL_SECONDS
        waited_seconds = (self.sender.clock() - head.since).total_seconds()
        if not (head.is_full or is_closed) and waited_seconds < self._buffer_seconds:
            return self._buffer_seconds - waited_seconds
        async with self._state_store.read() as transaction:
            messages = await waiting.messages_of(transaction, head)
        decoded = await self.sender.health.retry(partial(self._decoder.decode, messages))
        prepared = await self.sender.prepare(decoded)
        advance = partial(waiting.remove, taken=head)
        # A pipeline that is being deleted must still empty its outbox.
        await self.sender.deliver(claim, prepared, advance, even_if_closed=True)
        return 0
