"""Delivers this replica's share of a Kafka topic."""

import asyncio
import time

from headrace_ingest_writer.delivery.courier import Courier
from headrace_ingest_writer.inputs import offsets, posted
from headrace_ingest_writer.inputs.buffer import Buffer
from headrace_ingest_writer.inputs.cluster import Cluster
from headrace_ingest_writer.inputs.fetching import Fetcher
from headrace_ingest_writer.inputs.group import GroupMember, Share
from headrace_ingest_writer.inputs.offsets import Extent, lane_of, lane_prefix, positions_in
from headrace_ingest_writer.outbox import batches
from headrace_ingest_writer.outbox.ledger import Claim, ClaimLost, Position
from headrace_shared.errors import Conflict
from headrace_shared.models.pipelines import KafkaInput
from headrace_shared.record_batches import UnreadableBatch

IDLE_SECONDS = 1
LOOK_EVERY_SECONDS = 2
HANDOVER_POLL_SECONDS = 0.2


class TopicReader:
    def __init__(
        self,
        courier: Courier,
        settings: KafkaInput,
        buffer_seconds: float,
        cluster: Cluster,
        member: GroupMember,
    ) -> None:
        self.courier = courier
        self._ledger = courier.ledger
        self._input = settings
        self._topic = settings.topic
        self._buffer_seconds = buffer_seconds
        self._cluster = cluster
        self._member = member

    async def run(self) -> None:
        """Reads for as long as one assignment lasts."""
        await self._note_new_partitions(await self._cluster.extent())
        while (share := await self._member.share(LOOK_EVERY_SECONDS)) is None:
            await self._cluster.extent()  # raises if the broker is why
        await self._note_new_partitions(await self._cluster.extent())
        claim = await self.courier.take_over([self._lane(each) for each in share.partitions])
        await self._wait_for_handover(share, claim)
        async with self._ledger.read() as transaction:
            known = positions_in(self._topic, await transaction.positions())
        extent = await self._cluster.extent()
        if not known.keys() >= set(share.partitions):
            raise ClaimLost
        own = {partition: known[partition] for partition in share.partitions}
        if gap := offsets.gap(self._topic, own, extent):
            raise gap
        saved = {partition: position["offset"] for partition, position in own.items()}
        async with Fetcher(self._cluster, saved) as fetcher:
            self.courier.health.set_running()
            await self._read(share, claim, extent, fetcher)

    async def close(self) -> None:
        await self._member.leave()
        self._cluster.close()

    async def _read(self, share: Share, claim: Claim, extent: Extent, fetcher: Fetcher) -> None:
        looked_at, saved, published = time.monotonic(), dict(fetcher.offsets), dict[int, int]()
        while True:
            buffer = await self._fill_buffer(share, fetcher)
            if time.monotonic() - looked_at >= LOOK_EVERY_SECONDS:
                if (await self._cluster.extent()).topic_id != extent.topic_id:
                    raise ClaimLost
                await self._member.confirm(share)
                await self._ledger.confirm(claim)
                if published != saved:
                    await self._member.publish(published := saved)
                looked_at = time.monotonic()
            if moved := {each: at for each, at in fetcher.offsets.items() if at != saved[each]}:
                positions = {self._lane(each): extent.at(at) for each, at in moved.items()}
                await self._deliver(claim, buffer, positions)
                saved = saved | moved

    async def _deliver(self, claim: Claim, buffer: Buffer, positions: dict[str, Position]) -> None:
        prepared = await self.courier.prepare(buffer.messages, buffer.origin)
        prepared.skipped += buffer.skipped
        async with self._ledger.write(claim) as transaction:
            stored = await self.courier.store(transaction, claim, prepared)
            await transaction.move(positions)
        await self.courier.deliver(claim, stored)

    async def _fill_buffer(self, share: Share, fetcher: Fetcher) -> Buffer:
        """Empty when nothing has come for a while."""
        limits, buffer = self.courier.limits, Buffer(self._input.skip_tombstones)
        buffer.add(*await fetcher.take(limits.max_rows, IDLE_SECONDS))
        closes_at = time.monotonic() + self._buffer_seconds
        while 0 < buffer.count < limits.max_rows and buffer.nbytes < limits.max_bytes:
            seconds_left = closes_at - time.monotonic()
            if seconds_left <= 0 and not fetcher.has_untaken:
                break
            self._member.require(share)
            room = limits.max_rows - buffer.count
            try:
                buffer.add(*await fetcher.take(room, min(seconds_left, IDLE_SECONDS)))
            except UnreadableBatch:
                break  # what came before it goes first, and the next fetch meets it again
        self._member.require(share)
        return buffer

    async def _note_new_partitions(self, extent: Extent) -> None:
        async with self._ledger.write() as transaction:
            by_lane = await transaction.positions()
            known, at_end = positions_in(self._topic, by_lane), self._input.start == "latest"
            first = offsets.first_positions(known, extent, at_end=at_end)
            await transaction.move({self._lane(each): at for each, at in first.items()})

    async def _wait_for_handover(self, share: Share, claim: Claim) -> None:
        """An earlier owner's batch can hold these partitions' rows and stand in another lane."""
        while True:
            async with self._ledger.write(claim) as transaction:
                if not await batches.any_older(transaction, claim, lane_prefix(self._topic)):
                    return
            self._member.require(share)
            await asyncio.sleep(HANDOVER_POLL_SECONDS)

    async def unread(self, by_lane: dict[str, Position | None]) -> int | None:
        """How many offsets lie beyond these positions, as the brokers say now."""
        extent = await self._cluster.extent()
        known = positions_in(self._topic, by_lane)
        known |= offsets.first_positions(known, extent, at_end=self._input.start == "latest")
        return offsets.unread(known, extent)

    async def skip_gap(self) -> int | None:
        """Returns how many messages were passed over, where that can be known."""
        async with self._ledger.read() as transaction:
            before = await transaction.positions()
        moved, skipped = offsets.past_the_gap(
            positions_in(self._topic, before), extent := await self._cluster.extent()
        )
        async with self._ledger.write() as transaction:
            now = await transaction.positions()
            changes = {self._lane(each): at for each, at in moved.items()}
            # A position that has moved meanwhile was in no gap, and must not be moved back.
            if not changes or any(now.get(lane) != before.get(lane) for lane in changes):
                raise Conflict("This pipeline has no gap to skip.", code="no_gap")
            await transaction.claim(list(changes))
            await transaction.move(changes)
            gone = [self._lane(each) for each in moved if each not in extent.offsets]
            await batches.change_lane(transaction, gone, posted.LANE)
        return skipped

    def _lane(self, partition: int) -> str:
        return lane_of(self._topic, partition)
