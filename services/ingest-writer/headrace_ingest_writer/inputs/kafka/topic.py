"""Delivers this replica's share of a Kafka topic."""

import asyncio

from headrace_ingest_writer.delivery.sender import BatchSender
from headrace_ingest_writer.errors import as_pipeline_error
from headrace_ingest_writer.inputs import restores
from headrace_ingest_writer.inputs.kafka import gaps
from headrace_ingest_writer.inputs.kafka.buffer import Buffer
from headrace_ingest_writer.inputs.kafka.cluster import Cluster
from headrace_ingest_writer.inputs.kafka.fetching import Fetcher
from headrace_ingest_writer.inputs.kafka.group import GroupMember, Share
from headrace_ingest_writer.inputs.kafka.offsets import Places, input_partition_prefix
from headrace_ingest_writer.inputs.kafka.positions import TopicPositions
from headrace_ingest_writer.inputs.kafka.progress import Progress
from headrace_ingest_writer.outbox import batches
from headrace_ingest_writer.outbox.dead_letters import Cause, Letter
from headrace_ingest_writer.state.store import Claim, ClaimLost
from headrace_shared.core.settings import MB
from headrace_shared.models.pipelines import KafkaInput

IDLE_SECONDS = 1
LOOK_EVERY_SECONDS = 2
HANDOVER_POLL_SECONDS = 0.2


class TopicReader:
    def __init__(
        self,
        sender: BatchSender,
        settings: KafkaInput,
        buffer_seconds: float,
        cluster: Cluster,
        member: GroupMember,
    ) -> None:
        self.sender = sender
        self.positions = TopicPositions(sender, settings, cluster, member)
        self._state_store = sender.state_store
        self._input = settings
        self._buffer_seconds = buffer_seconds
        self._cluster = cluster
        self._member = member
        self._unpublished: Places = {}

    async def run(self) -> None:
        """Reads for as long as one assignment lasts."""
        self._unpublished = {}
        await self.positions.note_new_partitions()
        while (share := await self._member.share(LOOK_EVERY_SECONDS)) is None:
            await self._cluster.extent()  # raises if the broker is why
        await self.positions.note_new_partitions()
        claim = await self._take_over(share)
        async with self._state_store.read() as transaction:
            known = await self.positions.read(transaction)
        extent = await self._cluster.extent()
        if not known.keys() >= set(share.partitions) or restores.held_up(known):
            raise ClaimLost
        own = {partition: known[partition] for partition in share.partitions}
        await self._publish(own)
        if extent.is_other_topic(own):
            raise gaps.topic_replaced(self._input.topic)
        max_message_bytes = self.sender.settings.max_decompressed_mb * MB
        async with self._cluster.fetcher(extent.topic_id, max_message_bytes) as fetcher:
            await self._read(share, claim, Progress(own, extent), fetcher)

    async def close(self) -> None:
        await self._publish(self._unpublished)
        await self._member.leave()
        self._cluster.close()

    async def _take_over(self, share: Share) -> Claim:
        """Returns once no earlier batch is left. Those of a restored outbox are not sent."""
        if restored := restores.held_up(await self.positions.check_for_restore()):
            raise restored
        claim = await self.sender.take_over(self.positions.input_partitions(share.partitions))
        # An earlier owner's batch can hold these partitions' rows and stand in another lane.
        while True:
            async with self._state_store.write(claim) as transaction:
                if not await batches.any_older(
                    transaction, claim, input_partition_prefix(self._input.topic)
                ):
                    return claim
            self._member.require(share)
            await asyncio.sleep(HANDOVER_POLL_SECONDS)

    async def _read(self, share: Share, claim: Claim, progress: Progress, fetcher: Fetcher) -> None:
        while True:
            for partition in progress.to_follow():
                leader = progress.extent.leaders[partition]
                fetcher.follow(partition, leader, progress.places[partition])
            look_at = _now() + LOOK_EVERY_SECONDS
            while _now() < look_at:
                self._show(progress)
                buffer = await self._fill_buffer(share, progress.places, fetcher)
                if gaps.OutOfRange() in buffer.faults.values():
                    await self._look_at_topic(progress)
                if changed := progress.advance(buffer):
                    await self._deliver(claim, buffer, changed)
            await self._look_at_topic(progress)
            await self._member.confirm(share)
            await self._state_store.confirm(claim)
            await self._publish(self._unpublished)

    async def _fill_buffer(self, share: Share, starts: Places, fetcher: Fetcher) -> Buffer:
        """Empty when nothing has come for a while."""
        limits, buffer = self.sender.limits, Buffer(self._input.skip_tombstones, starts)
        buffer.add(await fetcher.take(limits.max_rows, IDLE_SECONDS))
        closes_at = _now() + self._buffer_seconds
        while 0 < buffer.count < limits.max_rows and buffer.nbytes < limits.max_bytes:
            seconds_left = closes_at - _now()
            if seconds_left <= 0 and not fetcher.has_untaken:
                break
            self._member.require(share)
            room = limits.max_rows - buffer.count
            buffer.add(await fetcher.take(room, min(seconds_left, IDLE_SECONDS)))
        self._member.require(share)
        return buffer

    async def _deliver(self, claim: Claim, buffer: Buffer, places: Places) -> None:
        prepared = await self.sender.prepare(buffer.messages, buffer.origin)
        prepared.skipped += buffer.skipped
        if buffer.in_doubt:
            prepared.letters.append(Letter(Cause("in_doubt", restores.IN_DOUBT), buffer.in_doubt))
        async with self._state_store.write(claim) as transaction:
            stored = await self.sender.store(transaction, claim, prepared)
            await self.positions.move(transaction, places)
        # As the batch leaves, so that an older copy of the database would not send it again.
        marks = {each: restores.under_way(buffer.starts[each], at) for each, at in places.items()}
        publishing = asyncio.create_task(self._publish({**self._unpublished, **marks}))
        try:
            await self.sender.deliver(claim, stored)
        finally:
            await publishing
        self._unpublished = {**self._unpublished, **places}

    async def _look_at_topic(self, progress: Progress) -> None:
        if progress.is_outdated_by(extent := await self._cluster.extent()):
            raise ClaimLost
        progress.extent = extent

    async def _publish(self, marks: Places) -> None:
        self._unpublished = marks
        if marks and await self._member.publish(marks):
            self._unpublished = {}

    def _show(self, progress: Progress) -> None:
        """What holds a partition for good is in the ledger, where every replica sees it."""
        self.sender.health.set_started()
        if outage := progress.outage():
            self.sender.health.set_error(as_pipeline_error(outage))
        else:
            self.sender.health.set_running()


def _now() -> float:
    return asyncio.get_running_loop().time()
