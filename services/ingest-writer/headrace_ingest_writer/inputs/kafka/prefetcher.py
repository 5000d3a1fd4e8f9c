"""Reads partitions on from given places, with a fetch waiting at each of their leaders."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from aiokafka.errors import OffsetOutOfRangeError

from headrace_ingest_writer.inputs.kafka.fetch_request import FetchByIdResponse, TopicFetch, Wanted
from headrace_ingest_writer.inputs.kafka.gaps import Diverged, Fault, OutOfRange
from headrace_ingest_writer.inputs.kafka.positions import PartitionPosition
from headrace_shared.kafka.batches import NO_EPOCH, Chunk, PartitionFetch, Record, committed_run
from headrace_shared.kafka.brokers import Address, Brokers, KafkaFailure, raise_for, translated
from headrace_shared.kafka.topic_ids import TopicIdRequest, topic_id_in

CHUNK = 512  # records unpacked at a time, so that they stay in the cache
OTHER_TOPIC_ERRORS = (100, 103)  # UNKNOWN_TOPIC_ID and INCONSISTENT_TOPIC_ID, which aiokafka lacks

_OTHER_TOPIC = "The broker does not have the topic that was being read."


class PolledRecords(NamedTuple):
    partition: int
    records: Sequence[Record]
    offset: int
    """The next to read, which is past any aborted records and transaction markers."""
    epoch: int
    """That of the leader which wrote what stands just before `offset`."""


class PartitionStopped(NamedTuple):
    """The partition is not read any further until it is followed again."""

    partition: int
    fault: Fault


class Prefetcher:
    """Gives only records of the topic with this id, whichever has the topic's name by then."""

    def __init__(
        self, brokers: Brokers, topic: str, topic_id: str | None, max_message_bytes: int
    ) -> None:
        """The brokers become its own, since a fetch holds a connection."""
        self._brokers = brokers
        self._topic = topic
        self._topic_id = topic_id
        self._max_message_bytes = max_message_bytes
        self._wanted: dict[int, Wanted] = {}
        self._unanswered: set[int] = set()
        self._led = defaultdict[Address, deque[int]](deque)
        self._fetches: dict[Address, asyncio.Task[list[PartitionFetch | PartitionStopped]]] = {}
        self._buffered = deque[_Unpacking | PartitionStopped]()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *details: object) -> None:
        for fetch in self._fetches.values():
            fetch.cancel()
        try:
            await asyncio.gather(*self._fetches.values(), return_exceptions=True)
        finally:
            self._brokers.close()

    def start_at(self, partition: int, leader: Address, position: PartitionPosition) -> None:
        """For one that is not being read. Its first answer is given even if it has no records."""
        self._wanted[partition] = Wanted(partition, position.offset, position.epoch)
        self._unanswered.add(partition)
        self._led[leader].append(partition)

    @property
    def has_buffered(self) -> bool:
        """Whether `take` would answer without a fetch."""
        return bool(self._buffered)

    async def poll(
        self, most: int, timeout_seconds: float
    ) -> PolledRecords | PartitionStopped | None:
        """What comes next in some partition. After None, ask again: the time may not be up."""
        if not self._buffered:
            await self._wait_for_a_reply(timeout_seconds)
        if not self._buffered:
            return None
        if isinstance(front := self._buffered[0], PartitionStopped):
            return self._stop(front)
        fetch, records = front.fetch, front.poll(most)
        if isinstance(records, KafkaFailure):
            return self._stop(PartitionStopped(fetch.partition, records))
        if records is None:
            self._buffered.popleft()
            return self._reach(fetch, [], fetch.next_offset)
        if len(records) < min(most, CHUNK):
            await asyncio.sleep(0)  # large messages take long to decompress
        return self._reach(fetch, records, records[-1].offset + 1) if records else None

    def _reach(self, fetch: PartitionFetch, records: list[Record], offset: int) -> PolledRecords:
        wanted = self._wanted[fetch.partition]
        if offset != wanted.offset:
            wanted = Wanted(fetch.partition, offset, fetch.epoch_before(offset))
            self._wanted[fetch.partition] = wanted
        self._unanswered.discard(fetch.partition)
        return PolledRecords(fetch.partition, records, offset, wanted.epoch)

    def _stop(self, stopped: PartitionStopped) -> PartitionStopped:
        self._buffered.popleft()
        for partitions in self._led.values():
            if stopped.partition in partitions:
                partitions.remove(stopped.partition)
        return stopped

    async def _wait_for_a_reply(self, timeout_seconds: float) -> None:
        """Only once all is taken, so memory holds at most one reply of each leader."""
        for leader, partitions in self._led.items():
            if partitions and leader not in self._fetches:
                partitions.rotate()  # a reply is filled in the order asked
                self._fetches[leader] = asyncio.create_task(self._fetch(leader, list(partitions)))
        if not self._fetches:  # all are stopped, or there are more replicas than partitions
            return await asyncio.sleep(timeout_seconds)
        await asyncio.wait(
            self._fetches.values(), timeout=timeout_seconds, return_when=asyncio.FIRST_COMPLETED
        )
        for leader in [leader for leader, fetch in self._fetches.items() if fetch.done()]:
            for found in self._fetches.pop(leader).result():
                if isinstance(found, PartitionStopped):
                    self._buffered.append(found)
                elif found.next_offset > found.first_offset or found.partition in self._unanswered:
                    chunks = found.chunks(CHUNK, self._max_message_bytes)
                    self._buffered.append(_Unpacking(found, chunks))
        return None

    async def _fetch(
        self, leader: Address, partitions: list[int]
    ) -> list[PartitionFetch | PartitionStopped]:
        try:
            for partition in self._unanswered.intersection(partitions):
                await self._learn_epoch(leader, self._wanted[partition])
            return await self._ask(leader, {each: self._wanted[each] for each in partitions})
        except KafkaFailure as failure:
            return [PartitionStopped(partition, failure) for partition in partitions]

    async def _learn_epoch(self, leader: Address, wanted: Wanted) -> None:
        """For a place that was not reached by reading. With no epoch, a cut could pass unseen."""
        partition, offset, epoch = wanted
        if epoch == NO_EPOCH and offset > 0:
            for found in await self._ask(leader, {partition: wanted._replace(offset=offset - 1)}):
                if isinstance(found, PartitionFetch):
                    self._wanted[partition] = wanted._replace(epoch=found.epoch_before(offset))

    async def _ask(
        self, leader: Address, wanted: Mapping[int, Wanted]
    ) -> list[PartitionFetch | PartitionStopped]:
        request = TopicFetch(self._topic, self._topic_id, list(wanted.values()))
        reply = await self._brokers.send(leader, request)
        self._raise_for(getattr(reply, "error_code", 0))
        parts = [part for _, parts in reply.topics for part in parts]
        if not isinstance(reply, FetchByIdResponse):
            await self._require_same_topic(leader)
            parts = [(*part, None) for part in parts]
        found, has_room = [], True
        for *part, diverging in parts:
            found.append(self._found(part, wanted[part[0]], diverging, has_room=has_room))
            has_room = has_room and not part[-1]
        return found

    async def _require_same_topic(self, leader: Address) -> None:
        """For a fetch that went by name."""
        if self._topic_id:
            reply = await self._brokers.send(leader, TopicIdRequest(self._topic))
            if topic_id_in(reply) != self._topic_id:
                raise KafkaFailure("kafka_failed", _OTHER_TOPIC)

    def _found(
        self,
        reply: Sequence[Any],
        wanted: Wanted,
        diverging: tuple[int, int] | None,
        *,
        has_room: bool,
    ) -> PartitionFetch | PartitionStopped:
        """A reply has room for a batch of any size until some partition has given messages."""
        partition, error_code, _, committed_end, *_ = reply
        if error_code == OffsetOutOfRangeError.errno:
            return PartitionStopped(partition, OutOfRange())
        try:
            self._raise_for(error_code)
            if diverging and diverging[1] >= 0:
                return PartitionStopped(
                    partition, Diverged(epoch=diverging[0], end_offset=diverging[1])
                )
            fetch = committed_run(reply, wanted.offset)
        except KafkaFailure as failure:
            return PartitionStopped(partition, failure)
        if has_room and fetch.next_offset == wanted.offset < committed_end:
            return PartitionStopped(partition, _withheld(wanted.offset))
        return fetch if _follows_on(fetch, wanted) else PartitionStopped(partition, OutOfRange())

    def _raise_for(self, error_code: int) -> None:
        if error_code in OTHER_TOPIC_ERRORS:
            raise KafkaFailure("kafka_failed", _OTHER_TOPIC)
        if error_code:
            with translated(self._brokers.connection):
                raise_for(error_code, self._topic)


@dataclass
class _Unpacking:
    fetch: PartitionFetch
    chunks: Iterator[Chunk]
    rest: list[Record] = field(default_factory=list)

    def poll(self, most: int) -> Chunk | None:
        """None at the run's end."""
        chunk = self.rest if self.rest else next(self.chunks, None)
        if not isinstance(chunk, list):
            return chunk
        self.rest = chunk[most:]
        return chunk[:most]


def _withheld(offset: int) -> KafkaFailure:
    """As behind a batch whose length is damaged, and reaches past the end of its file."""
    return KafkaFailure(
        "kafka_failed",
        f"Its broker has messages from offset {offset} but gives none, so its log may be damaged.",
    )


def _follows_on(fetch: PartitionFetch, wanted: Wanted) -> bool:
    """What the records show of a cut, for a broker that does not check the epoch itself."""
    if not fetch.epochs or wanted.epoch == NO_EPOCH:
        return True
    first_offset, epoch = fetch.epochs[0]
    return epoch == wanted.epoch if first_offset < wanted.offset else epoch >= wanted.epoch
