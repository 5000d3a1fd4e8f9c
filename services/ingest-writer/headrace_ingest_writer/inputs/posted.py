"""Delivers what waits at the front of the outbox: posted messages and replayed dead letters."""

import asyncio
import contextlib

from headrace_ingest_writer.delivery.sender import BatchSender
from headrace_ingest_writer.outbox import batches, waiting
from headrace_ingest_writer.state.store import Claim

INPUT_PARTITION = "posted"
POLL_SECONDS = 1  # for what another replica has taken in


class PostedInput:
    """Every pipeline has this job. It also sends the batches of an input that was edited away."""

    def __init__(
        self, sender: BatchSender, buffer_seconds: float, input_lanes: str, arrived: asyncio.Event
    ) -> None:
        """`input_lanes` is how the lanes of the pipeline's present input begin."""
        self.sender = sender
        self._state_store = sender.state_store
        self._buffer_seconds = buffer_seconds
        self._input_lanes = input_lanes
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
            front = await waiting.front(transaction, limits.max_rows, limits.max_bytes)
            is_closed = transaction.totals.closed_by is not None
        if strays := [
            each for each in in_use if each == INPUT_PARTITION or self._has_no_input(each)
        ]:
            async with self._state_store.write(claim) as transaction:
                await batches.reassign(transaction, strays, INPUT_PARTITION)
            await self.sender.drain(claim)
        if front is None:
            return POLL_SECONDS
        waited_seconds = (self.sender.clock() - front.since).total_seconds()
        if not (front.is_full or is_closed) and waited_seconds < self._buffer_seconds:
            return self._buffer_seconds - waited_seconds
        async with self._state_store.read() as transaction:
            messages = await waiting.messages_of(transaction, front)
        prepared = await self.sender.prepare(messages)
        async with self._state_store.write(claim) as transaction:
            await waiting.remove(transaction, front)
            stored = await self.sender.store(transaction, claim, prepared, were_waiting=True)
        await self.sender.deliver(claim, stored)
        return 0

    def _has_no_input(self, input_partition: str) -> bool:
        return not input_partition.startswith(self._input_lanes)
