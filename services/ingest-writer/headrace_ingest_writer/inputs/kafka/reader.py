"""Delivers the partitions of a Kafka topic that are assigned to this replica."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from headrace_ingest_writer.delivery.decoding import InputDecoder
from headrace_ingest_writer.delivery.sender import BatchSender
from headrace_ingest_writer.errors import as_pipeline_error
from headrace_ingest_writer.inputs.kafka import gaps, restores
from headrace_ingest_writer.inputs.kafka.cluster import Cluster
from headrace_ingest_writer.inputs.kafka.group import Assignment, GroupMember
from headrace_ingest_writer.inputs.kafka.position_store import PositionStore
from headrace_ingest_writer.inputs.kafka.positions import Positions, input_partition_prefix
from headrace_ingest_writer.inputs.kafka.prefetcher import Prefetcher
from headrace_ingest_writer.inputs.kafka.progress import Buffer, Progress
from headrace_ingest_writer.mapping.decoded import DecodedMessages
from headrace_ingest_writer.outbox import batches
from headrace_ingest_writer.outbox.dead_letters import Cause, Letter
from headrace_ingest_writer.outbox.restored import IN_DOUBT
from headrace_ingest_writer.state.store import Claim, ClaimLost
from headrace_shared.core.settings import MB
from headrace_shared.kafka.fetch import OutOfRange
from headrace_shared.models.pipelines import KafkaInput

IDLE_SECONDS = 1
KEY_CHANGE_SECONDS = 3  # its insert never comes if it went to another replica's partition
CHECK_EVERY_SECONDS = 2
HANDOVER_POLL_SECONDS = 0.2


class TopicReader:
    def __init__(
        self,
        sender: BatchSender,
        decoder: InputDecoder,
        settings: KafkaInput,
        buffer_seconds: float,
        cluster: Cluster,
        member: GroupMember,
    ) -> None:
        self.sender = sender
        self.positions = PositionStore(sender, settings, cluster, member)
        self._state_store = sender.state_store
        self._decoder = decoder
        self._input = settings
        self._buffer_seconds = buffer_seconds
        self._cluster = cluster
        self._member = member
        self._uncommitted: Positions = {}

    async def run(self) -> None:
        """Reads for as long as one assignment lasts."""
        self._uncommitted = {}
        await self.positions.add_new_partitions()
        while (assignment := await self._member.assignment(CHECK_EVERY_SECONDS)) is None:
            await self._cluster.log_ranges()  # raises if the cause is the broker
        await self.positions.add_new_partitions()
        claim = await self._take_over(assignment)
        async with self._state_store.read() as transaction:
            known = await self.positions.read(transaction)
        log_ranges = await self._cluster.log_ranges()
        if not known.keys() >= set(assignment.partitions) or restores.blocking_error(known):
            raise ClaimLost
        own = {partition: known[partition] for partition in assignment.partitions}
        await self._commit(own)
        if log_ranges.is_other_topic(own):
            raise gaps.topic_replaced(self._input.topic)
        max_message_bytes = self.sender.settings.max_decompressed_mb * MB
        async with self._cluster.prefetcher(log_ranges.topic_id, max_message_bytes) as prefetcher:
            await self._read(assignment, claim, Progress(own, log_ranges), prefetcher)

    async def close(self) -> None:
        await self._commit(self._uncommitted)
        await self._member.leave()
        self._cluster.close()

    async def _take_over(self, assignment: Assignment) -> Claim:
        """Returns once no earlier batch is left. Those of a restored outbox are not sent."""
        if restored := restores.blocking_error(await self.positions.check_for_restore()):
            raise restored
        claim = await self.sender.take_over(self.positions.input_partitions(assignment.partitions))
        # An earlier owner may have stored these partitions' rows under another input partition.
        prefix = input_partition_prefix(self._input.topic)
        while True:
            async with self._state_store.write(claim) as transaction:
                if not await batches.any_older(transaction, claim, prefix):
                    return claim
            self._member.require(assignment)
            await asyncio.sleep(HANDOVER_POLL_SECONDS)

    async def _read(
        self, assignment: Assignment, claim: Claim, progress: Progress, prefetcher: Prefetcher
    ) -> None:
        while True:
            for partition in progress.take_due():
                leader = progress.log_ranges.leaders[partition]
                prefetcher.start_at(partition, leader, progress.positions[partition])
            check_at = _now() + CHECK_EVERY_SECONDS
            while _now() < check_at:
                self._report_health(progress)
                buffer = await self._fill_buffer(assignment, progress.positions, prefetcher)
                if OutOfRange() in buffer.faults.values():
                    await self._refresh_log_ranges(progress)
                if changed := progress.advance(buffer):
                    await self._deliver(claim, buffer, changed)
            await self._refresh_log_ranges(progress)
            await self._member.confirm(assignment)
            await self._state_store.confirm(claim)
            await self._commit(self._uncommitted)

    async def _fill_buffer(
        self, assignment: Assignment, starts: Positions, prefetcher: Prefetcher
    ) -> Buffer:
        """Empty if no message arrives within `IDLE_SECONDS`."""
        limits, buffer = self.sender.limits, Buffer(self._decoder.skips_tombstones, starts)
        buffer.add(await prefetcher.poll(limits.max_rows, IDLE_SECONDS))
        closes_at = _now() + self._buffer_seconds
        while 0 < buffer.count < limits.max_rows and buffer.nbytes < limits.max_bytes:
            seconds_left = closes_at - _now()
            if seconds_left <= 0 and not prefetcher.has_buffered:
                break
            self._member.require(assignment)
            room = limits.max_rows - buffer.count
            buffer.add(await prefetcher.poll(room, min(seconds_left, IDLE_SECONDS)))
        gives_up_at = _now() + KEY_CHANGE_SECONDS
        most = buffer.count + 2  # a tombstone and an insert
        while buffer.ends_inside_a_key_change and buffer.count < most and _now() < gives_up_at:
            buffer.add(await prefetcher.poll(1, gives_up_at - _now()))
        self._member.require(assignment)
        return buffer

    async def _deliver(self, claim: Claim, buffer: Buffer, positions: Positions) -> None:
        prepared = await self.sender.prepare(await self._decode(buffer))
        prepared.skipped += buffer.skipped
        if buffer.in_doubt:
            prepared.letters.append(Letter(Cause("in_doubt", IN_DOUBT), buffer.in_doubt))
        # Committed during the send, so that a restored database would not send the batch again.
        commits = {
            each: restores.in_flight(buffer.starts[each], at) for each, at in positions.items()
        }
        advance = partial(self.positions.move, changes=positions)
        await self.sender.deliver(claim, prepared, advance, while_sending=self._committing(commits))
        self._uncommitted = {**self._uncommitted, **positions}

    async def _decode(self, buffer: Buffer) -> DecodedMessages:
        """Waits out an outage of the registry. No position moves meanwhile."""
        if self._decoder.needs_only_values:
            return DecodedMessages.of_json(buffer.values, buffer.message)
        return await self.sender.health.retry(partial(self._decoder.decode, buffer.messages()))

    @asynccontextmanager
    async def _committing(self, commits: Positions) -> AsyncIterator[None]:
        committing = asyncio.create_task(self._commit({**self._uncommitted, **commits}))
        try:
            yield
        finally:
            await committing

    async def _refresh_log_ranges(self, progress: Progress) -> None:
        if progress.is_outdated_by(log_ranges := await self._cluster.log_ranges()):
            raise ClaimLost
        progress.log_ranges = log_ranges

    async def _commit(self, commits: Positions) -> None:
        self._uncommitted = commits
        if commits and await self._member.commit(commits):
            self._uncommitted = {}

    def _report_health(self, progress: Progress) -> None:
        """Only outages. Gaps are in the database, where every replica sees them."""
        self.sender.health.set_started()
        if outage := progress.outage():
            self.sender.health.set_error(as_pipeline_error(outage))
        else:
            self.sender.health.set_running()


def _now() -> float:
    return asyncio.get_running_loop().time()
