"""What a pipeline asks of Kafka apart from its consumer, which would hide errors and retry."""

import asyncio
from collections import defaultdict
from collections.abc import Callable

from aiokafka.protocol.admin import DescribeGroupsRequest
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.coordination import FindCoordinatorRequest
from aiokafka.protocol.group import LeaveGroupRequest
from aiokafka.protocol.offset import OffsetRequest

from headrace_ingest_writer.inputs.kafka.fetch_request import AS_CONSUMER, READ_COMMITTED
from headrace_ingest_writer.inputs.kafka.positions import LogRanges
from headrace_ingest_writer.inputs.kafka.prefetcher import Prefetcher
from headrace_shared.kafka.brokers import Address, Brokers, KafkaFailure, raise_for, translated
from headrace_shared.kafka.topic_ids import TopicIdRequest, topic_id_in
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.models.internal.resolved import ResolvedConnection

EARLIEST, LATEST = -2, -1
GROUP_COORDINATOR = 0
FETCH_SECONDS = 120  # for a slow link or a quota. `extent` notices a dead broker sooner.


class Cluster:
    """Everything raises only `KafkaFailure`."""

    def __init__(self, connection: ResolvedConnection, topic: str) -> None:
        assert isinstance(connection.settings, KafkaConnection)
        self.connection = connection.settings
        self.topic = topic
        self._unreadable = connection.unreadable
        self._opened: Brokers | None = None
        self._turn = asyncio.Lock()

    def close(self) -> None:
        if self._opened:
            self._opened.close()

    def prefetcher(self, topic_id: str | None, max_message_bytes: int) -> Prefetcher:
        brokers = Brokers(self.connection, FETCH_SECONDS)
        return Prefetcher(brokers, self.topic, topic_id, max_message_bytes)

    async def log_ranges(self) -> LogRanges:
        """Raises only if no partition at all can be read."""
        async with self._turn:
            led, unavailable = defaultdict(list), {}
            for partition, leader in (await self._brokers.leaders(self.topic)).items():
                if leader is None:
                    unavailable[partition] = KafkaFailure(
                        "unreachable", f"Partition {partition} has no leader just now."
                    )
                else:
                    led[leader].append(partition)
            topic_id, offsets, leaders = None, {}, {}
            for leader, partitions in led.items():
                try:
                    topic_id = topic_id or await self._topic_id(leader)
                    starts = await self._offsets(leader, partitions, EARLIEST, unavailable)
                    ends = await self._offsets(leader, partitions, LATEST, unavailable)
                except KafkaFailure as failure:
                    unavailable |= dict.fromkeys(partitions, failure)
                    continue
                for each in starts.keys() & ends.keys():
                    offsets[each], leaders[each] = range(starts[each], ends[each]), leader
        if not offsets:
            no_partitions = KafkaFailure("unreachable", "The topic has no partitions yet.")
            raise next(iter(unavailable.values()), no_partitions)
        return LogRanges(topic_id, dict(sorted(offsets.items())), leaders, unavailable)

    async def committed(self, group: str, partitions: list[int]) -> dict[int, tuple[int, str]]:
        """The offset and its metadata, for each partition that has one."""
        async with self._turn:
            request = OffsetFetchRequest(group, [(self.topic, partitions)])
            reply = await self._brokers.send(await self._coordinator(group), request)
        found = [each for _, its_partitions in reply.topics for each in its_partitions]
        for error_code in getattr(reply, "error_code", 0), *(each[-1] for each in found):
            self._raise_for(error_code, group)
        return {each: (offset, text or "") for each, offset, text, _ in found if offset >= 0}

    async def evict(self, group: str, is_dead: Callable[[str], bool]) -> None:
        """Removes members by client id, so that the group does not wait for their sessions."""
        async with self._turn:
            coordinator = await self._coordinator(group)
            described = await self._brokers.send(coordinator, DescribeGroupsRequest([group]))
            for member_id, client_id, *_ in described.groups[0][5]:
                if is_dead(client_id):
                    await self._brokers.send(coordinator, LeaveGroupRequest(group, member_id))

    @property
    def _brokers(self) -> Brokers:
        if self._unreadable:
            raise KafkaFailure(self._unreadable.code, self._unreadable.detail)
        self._opened = self._opened or Brokers(self.connection)
        return self._opened

    async def _coordinator(self, group: str) -> Address:
        found = await self._brokers.send_to_any(FindCoordinatorRequest(group, GROUP_COORDINATOR))
        self._raise_for(found.error_code, group)
        return found.host, found.port

    async def _topic_id(self, leader: Address) -> str | None:
        reply = await self._brokers.send(leader, TopicIdRequest(self.topic))
        self._raise_for(reply.topics[0][0], self.topic)
        return topic_id_in(reply)

    async def _offsets(
        self, leader: Address, partitions: list[int], end: int, failures: dict[int, KafkaFailure]
    ) -> dict[int, int]:
        asked = [(self.topic, [(partition, end) for partition in partitions])]
        reply = await self._brokers.send(leader, OffsetRequest(AS_CONSUMER, READ_COMMITTED, asked))
        offsets = {}
        for partition, error_code, _, offset, *_ in reply.topics[0][1]:
            try:
                self._raise_for(error_code, self.topic)
                offsets[partition] = offset
            except KafkaFailure as failure:
                failures[partition] = failure
        return offsets

    def _raise_for(self, error_code: int, name: str) -> None:
        with translated(self.connection):
            raise_for(error_code, name)
