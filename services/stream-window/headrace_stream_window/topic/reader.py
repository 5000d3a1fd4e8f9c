"""Fetches what a topic has gained since the last call.

This sends aiokafka's requests itself. Its consumer prefetches, which is a backlog, retries in
silence, and builds an object for each message, even one that sampling then drops.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from aiokafka.errors import CorruptRecordException, OffsetOutOfRangeError
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest

from headrace_shared.core.settings import MB
from headrace_shared.kafka.batches import PartitionFetch, UnreadableBatch, committed_run
from headrace_shared.kafka.brokers import Address, Brokers, KafkaFailure, raise_for, translated
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.models.results import Failure

READ_SECONDS = 1
REPLY_BYTES = 16 * MB
PARTITION_BYTES = 4 * MB

_READ_COMMITTED = 1
_CONSUMER = _LATEST = -1


@dataclass
class Fetched:
    """All that has come since the last flush."""

    fetches: list[PartitionFetch] = field(default_factory=list)
    skipped: int = 0
    has_break: bool = False
    """The log was replaced or cut, so an unknown number of messages may be lost."""
    unread: int = 0
    """Left on the broker for the next read."""
    failure: Failure | None = None
    """Why some partition, or all, could not be read."""

    @property
    def count(self) -> int:
        return sum(fetch.count for fetch in self.fetches)


@dataclass
class _Position:
    offset: int | None
    """None stands for the end, until a broker has said where that is."""
    caught_up_at: float


class TopicReader:
    """Starts at the topic's end, joins no group and commits nothing."""

    def __init__(
        self,
        topic: str,
        max_lag_seconds: float,
        reserve: Callable[[int], int],
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`reserve` gives how many of the bytes that are wanted one read may hold."""
        self._reserve = reserve
        self._topic = topic
        self._max_lag_seconds = max_lag_seconds
        self._clock = clock
        self._brokers: Brokers | None = None
        self._positions: dict[int, _Position] = {}
        self._listed_at: float | None = None
        self._topic_ids: list[str] = []
        self._was_missing = False
        self._bytes_read = 0
        self._leader_count = 0

    def close(self) -> None:
        if self._brokers:
            self._brokers.close()

    async def read(self, connection: KafkaConnection) -> Fetched:
        fetched, self._bytes_read = Fetched(), 0
        try:
            if self._brokers is None or self._brokers.connection != connection:
                self.close()
                self._brokers = Brokers(connection)
            by_leader = await self._partitions_by_leader(self._brokers, fetched)
        except KafkaFailure as failure:
            return Fetched(failure=Failure(code=failure.code, detail=failure.detail))
        self._leader_count = len(by_leader)
        async with asyncio.TaskGroup() as reads:
            for address, partitions in by_leader.items():
                reads.create_task(self._read_from(self._brokers, address, partitions, fetched))
        self._reserve(self._bytes_read)  # gives back the room that no reply filled
        if fetched.count and self._topic_ids:
            await self._drop_if_replaced(self._brokers, fetched)
        return fetched

    async def _partitions_by_leader(
        self, brokers: Brokers, fetched: Fetched
    ) -> dict[Address | None, list[int]]:
        now = self._clock()
        try:
            listing = await brokers.listing(self._topic)
        except KafkaFailure as failure:
            # A broker that has just started says this of topics that exist, so positions stay.
            if failure.code == "topic_not_found":
                self._was_missing = True
                # A topic that was never seen may be old, so its timestamps must show it is new.
                self._listed_at = now if self._positions else -math.inf
            raise
        self._follow_topic(listing.topic_id, fetched)
        by_leader = defaultdict(list)
        for partition, address in listing.leaders.items():
            # All that a partition holds is new if it did not exist at the last listing.
            first = (
                _Position(None, now) if self._listed_at is None else _Position(0, self._listed_at)
            )
            self._positions.setdefault(partition, first)
            by_leader[address].append(partition)
        self._listed_at, self._was_missing = now, False
        return by_leader

    def _follow_topic(self, topic_id: str | None, fetched: Fetched) -> None:
        """A topic that was made again is read from its start."""
        if topic_id is None:
            fetched.has_break |= self._was_missing and bool(self._positions)
        elif topic_id not in self._topic_ids:
            if self._topic_ids:
                self._positions, fetched.has_break = {}, True
            self._topic_ids.append(topic_id)
        elif topic_id != self._topic_ids[-1]:
            raise KafkaFailure("kafka_failed", "A broker still lists the topic that was deleted.")

    async def _drop_if_replaced(self, brokers: Brokers, fetched: Fetched) -> None:
        """A fetch goes by name, so it may have read a new topic at the old one's offsets."""
        with suppress(KafkaFailure):
            self._follow_topic((await brokers.listing(self._topic)).topic_id, fetched)
        if not self._positions:
            fetched.fetches.clear()

    async def _read_from(
        self, brokers: Brokers, address: Address | None, partitions: list[int], fetched: Fetched
    ) -> None:
        try:
            if address is None:
                raise KafkaFailure("unreachable", f"Partition {partitions[0]} has no leader.")
            with translated(brokers.connection):
                await self._catch_up(brokers, address, partitions, fetched)
        except KafkaFailure as failure:
            fetched.failure = Failure(code=failure.code, detail=failure.detail)

    async def _catch_up(
        self, brokers: Brokers, address: Address, partitions: list[int], fetched: Fetched
    ) -> None:
        started_at = self._clock()
        ends = await self._ends(brokers, address, partitions, fetched)
        behind = self._still_behind(ends, started_at)
        while behind:
            wanted = [(each, self._positions[each].offset, PARTITION_BYTES) for each in behind]
            if (room := self._room_for_reply()) <= 0:
                break
            request = FetchRequest(0, 0, room, _READ_COMMITTED, [(self._topic, wanted)])
            for _, replies in (await brokers.send(address, request)).topics:
                for reply in replies:
                    with _apart(reply[0], brokers, ends, fetched):
                        self._take(reply, ends[reply[0]], started_at, fetched)
            # A reply is filled in the order asked, so the order turns.
            turned = {each: ends[each] for each in behind[1:] + behind[:1] if each in ends}
            behind = self._still_behind(turned, started_at)
            if self._clock() - started_at > READ_SECONDS:
                break
        for partition in behind:
            position = self._positions[partition]
            if self._is_late(position, started_at):
                self._jump(position, ends[partition], fetched)
            fetched.unread += ends[partition] - (position.offset or 0)
        self._still_behind(ends, started_at)

    def _room_for_reply(self) -> int:
        """The leaders are read at once, and each gets an even part."""
        allowed = self._reserve(self._bytes_read + REPLY_BYTES * self._leader_count)
        return (allowed - self._bytes_read) // self._leader_count

    async def _ends(
        self, brokers: Brokers, address: Address, partitions: list[int], fetched: Fetched
    ) -> dict[int, int]:
        wanted = [(self._topic, [(partition, _LATEST) for partition in partitions])]
        reply = await brokers.send(address, OffsetRequest(_CONSUMER, _READ_COMMITTED, wanted))
        ends: dict[int, int] = {}
        for partition, error_code, _, end, *_ in reply.topics[0][1]:
            with _apart(partition, brokers, ends, fetched):
                raise_for(error_code, self._topic)
                ends[partition] = end
        return ends

    def _still_behind(self, ends: dict[int, int], ends_at: float) -> list[int]:
        behind = []
        for partition, end in ends.items():
            position = self._positions[partition]
            if position.offset is None:
                position.offset = end
            # Beyond the end it was last seen at, the log was cut or made anew: a fetch will say.
            if position.offset < end or (position.offset > end and position.caught_up_at < ends_at):
                behind.append(partition)
            else:
                position.caught_up_at = ends_at
        return behind

    def _take(self, reply: Any, end: int, now: float, fetched: Fetched) -> None:
        partition, error_code, *_, packed = reply
        position = self._positions[partition]
        if error_code in (OffsetOutOfRangeError.errno, CorruptRecordException.errno):
            return self._jump(position, end, fetched)
        raise_for(error_code, self._topic)
        try:
            fetch = committed_run(reply, position.offset or 0)
        except UnreadableBatch:
            return self._jump(position, end, fetched)
        self._bytes_read += len(packed or b"")
        # After an outage the waiting messages may well be fresh, and their timestamps tell.
        is_stale = fetch.count and now - fetch.oldest_timestamp_ms / 1000 > self._max_lag_seconds
        if is_stale and self._is_late(position, now):
            return self._jump(position, end, fetched)
        fetched.fetches.append(fetch)
        position.offset = fetch.next_offset
        if fetch.next_offset >= end:
            position.caught_up_at = now
        return None

    def _is_late(self, position: _Position, now: float) -> bool:
        return now - position.caught_up_at > self._max_lag_seconds

    def _jump(self, position: _Position, end: int, fetched: Fetched) -> None:
        offset = position.offset or 0
        fetched.skipped += end - offset if end >= offset else end
        fetched.has_break |= end < offset
        position.offset = end


@contextmanager
def _apart(
    partition: int, brokers: Brokers, ends: dict[int, int], fetched: Fetched
) -> Iterator[None]:
    """A partition that its broker cannot read is left out of this read, and the others go on."""
    try:
        with translated(brokers.connection):
            yield
    except KafkaFailure as failure:
        ends.pop(partition, None)
        detail = f"Partition {partition} cannot be read. {failure.detail}"
        fetched.failure = Failure(code=failure.code, detail=detail)
