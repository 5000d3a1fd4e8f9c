"""Fetches the messages that a topic has gained since the last call."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from headrace_shared.core.settings import MB
from headrace_shared.kafka.batches import NO_EPOCH, PartitionFetch, UnreadableBatch
from headrace_shared.kafka.brokers import Brokers, KafkaFailure
from headrace_shared.kafka.fetch import (
    CorruptLog,
    Diverged,
    Fault,
    Fetcher,
    OutOfRange,
    RecordsWithheld,
)
from headrace_shared.kafka.protocol import LATEST, Address, FetchLimits, FetchOffset
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.models.results import Failure
from headrace_stream_window.topic.position import TopicPosition

READ_SECONDS = 1
REPLY_BYTES = 16 * MB
PARTITION_BYTES = 4 * MB


@dataclass
class Fetched:
    """The result of one read."""

    fetches: list[PartitionFetch] = field(default_factory=list)
    skipped: int = 0
    has_break: bool = False
    """The log was replaced or truncated, so an unknown number of messages may be lost."""
    unread: int = 0
    """Left on the broker for the next read."""
    failure: Failure | None = None
    """Why some partition, or all, could not be read."""

    @property
    def count(self) -> int:
        return sum(fetch.count for fetch in self.fetches)

    def fail(self, failure: KafkaFailure) -> None:
        self.failure = Failure(code=failure.code, detail=failure.detail)


@dataclass
class _Position:
    offset: int | None
    """None stands for the end, until a broker has said where that is."""
    caught_up_at: float
    first_offset: int = 0
    """Where reading began."""


class TopicReader:
    """Starts at the topic's end, joins no group and commits nothing."""

    def __init__(self, topic: str, max_lag_seconds: float, reserve: Callable[[int], int]) -> None:
        """`reserve` takes the bytes of memory that a read wants, and returns those it may use."""
        self._reserve = reserve
        self._topic = topic
        self._max_lag_seconds = max_lag_seconds
        self._fetcher: Fetcher | None = None
        self._positions: dict[int, _Position] = {}
        self._listed_at: float | None = None
        self._topic_ids: list[str] = []
        self._was_missing = False
        self._bytes_read = 0
        self._leader_count = 0

    def close(self) -> None:
        if self._fetcher:
            self._fetcher.brokers.close()

    @property
    def has_found_topic(self) -> bool:
        return bool(self._positions)

    def start(self, at: float) -> TopicPosition:
        """Where reading began. Call it after a read that had no failure."""
        offsets = {partition: each.first_offset for partition, each in self._positions.items()}
        return TopicPosition(at, self._topic_ids[-1] if self._topic_ids else None, offsets)

    def position(self, at: float) -> TopicPosition | None:
        """Every message read so far is before it. None if that cannot be said of some partition."""
        offsets = {
            partition: each.offset
            for partition, each in self._positions.items()
            if each.offset is not None and each.caught_up_at > -math.inf
        }
        is_known = self._topic_ids and len(offsets) == len(self._positions)
        return TopicPosition(at, self._topic_ids[-1], offsets) if is_known else None

    async def read(self, connection: KafkaConnection) -> Fetched:
        fetched, self._bytes_read = Fetched(), 0
        try:
            if self._fetcher is None or self._fetcher.brokers.connection != connection:
                self.close()
                self._fetcher = Fetcher(Brokers(connection), self._topic)
            by_leader = await self._partitions_by_leader(self._fetcher, fetched)
        except KafkaFailure as failure:
            return Fetched(failure=Failure(code=failure.code, detail=failure.detail))
        self._leader_count = len(by_leader)
        async with asyncio.TaskGroup() as reads:
            for address, partitions in by_leader.items():
                reads.create_task(self._read_from(self._fetcher, address, partitions, fetched))
        self._reserve(self._bytes_read)  # releases the memory that the replies did not use
        if fetched.count and self._topic_ids:
            await self._drop_if_replaced(self._fetcher, fetched)
        return fetched

    async def _partitions_by_leader(
        self, fetcher: Fetcher, fetched: Fetched
    ) -> dict[Address | None, list[int]]:
        now = time.time()
        try:
            metadata = await fetcher.metadata()
        except KafkaFailure as failure:
            # A broker that has just started says this of topics that exist, so positions stay.
            if failure.code == "topic_not_found":
                self._was_missing = True
                # A topic that was never seen may be old, so only its timestamps can show it is new.
                self._listed_at = now if self._positions else -math.inf
            raise
        self._check_topic_id(metadata.topic_id, fetched)
        for partitions in metadata.partitions_by_leader.values():
            for partition in set(partitions) - self._positions.keys():
                # A partition that was not in the last listing has only new messages.
                start = (None, now) if self._listed_at is None else (0, self._listed_at)
                self._positions[partition] = _Position(*start)
        self._listed_at, self._was_missing = now, False
        return metadata.partitions_by_leader

    def _check_topic_id(self, topic_id: str | None, fetched: Fetched) -> None:
        """A topic that was recreated is read from its start."""
        if topic_id is None:
            fetched.has_break |= self._was_missing and bool(self._positions)
        elif topic_id not in self._topic_ids:
            if self._topic_ids:
                self._positions, fetched.has_break = {}, True
            self._topic_ids.append(topic_id)
        elif topic_id != self._topic_ids[-1]:
            raise KafkaFailure("kafka_failed", "A broker still lists the topic that was deleted.")

    async def _drop_if_replaced(self, fetcher: Fetcher, fetched: Fetched) -> None:
        """A fetch goes by name, so it may have read a new topic at the old one's offsets."""
        with suppress(KafkaFailure):
            self._check_topic_id((await fetcher.metadata()).topic_id, fetched)
        if not self._positions:
            fetched.fetches.clear()

    async def _read_from(
        self, fetcher: Fetcher, address: Address | None, partitions: list[int], fetched: Fetched
    ) -> None:
        try:
            if address is None:
                raise KafkaFailure("unreachable", f"Partition {partitions[0]} has no leader.")
            await self._catch_up(fetcher, address, partitions, fetched)
        except KafkaFailure as failure:
            fetched.fail(failure)

    async def _catch_up(
        self, fetcher: Fetcher, address: Address, partitions: list[int], fetched: Fetched
    ) -> None:
        started_at = time.time()
        ends, failures = await fetcher.offsets(address, partitions, LATEST)
        for partition, failure in failures.items():
            fetched.fail(failure.in_partition(partition))
        behind = self._still_behind(ends, started_at)
        while behind and (reply_bytes := self._reserve_reply()) > 0:
            offsets = {p: FetchOffset(self._positions[p].offset or 0, NO_EPOCH) for p in behind}
            limits = FetchLimits(0, reply_bytes, PARTITION_BYTES)
            for partition, result in (await fetcher.fetch(address, None, offsets, limits)).items():
                if fault := self._advance(partition, result, ends[partition], started_at, fetched):
                    fetched.fail(fault.in_partition(partition))
                    del ends[partition]  # this read continues without it
            rotated = {each: ends[each] for each in behind[1:] + behind[:1] if each in ends}
            behind = self._still_behind(rotated, started_at)
            if time.time() - started_at > READ_SECONDS:
                break
        for partition in behind:
            position = self._positions[partition]
            if self._is_late(position, started_at):
                self._skip_to_end(position, ends[partition], fetched)
            fetched.unread += ends[partition] - (position.offset or 0)
        self._still_behind(ends, started_at)

    def _reserve_reply(self) -> int:
        """The leaders are read concurrently, so each gets an equal share of the memory."""
        allowed = self._reserve(self._bytes_read + REPLY_BYTES * self._leader_count)
        return (allowed - self._bytes_read) // self._leader_count

    def _still_behind(self, ends: dict[int, int], ends_at: float) -> list[int]:
        behind = []
        for partition, end in ends.items():
            position = self._positions[partition]
            if position.offset is None:
                position.offset = position.first_offset = end
            # A position past the end suggests a truncated or recreated log. A fetch confirms it.
            if position.offset < end or (position.offset > end and position.caught_up_at < ends_at):
                behind.append(partition)
            else:
                position.caught_up_at = ends_at
        return behind

    def _advance(
        self, partition: int, result: PartitionFetch | Fault, end: int, now: float, fetched: Fetched
    ) -> KafkaFailure | None:
        """Skips what was lost or is damaged, and returns any other failure."""
        position = self._positions[partition]
        if isinstance(result, RecordsWithheld):
            return None  # it stays behind, and is skipped once it is late
        if isinstance(result, OutOfRange | Diverged | CorruptLog | UnreadableBatch):
            self._skip_to_end(position, end, fetched)
            return None
        if isinstance(result, KafkaFailure):
            return result
        self._bytes_read += result.nbytes
        # After an outage the unread messages may still be fresh, so check their timestamps.
        is_stale = result.count and now - result.oldest_timestamp_ms / 1000 > self._max_lag_seconds
        if is_stale and self._is_late(position, now):
            self._skip_to_end(position, end, fetched)
        else:
            fetched.fetches.append(result)
            position.offset = result.next_offset
            if result.next_offset >= end:
                position.caught_up_at = now
        return None

    def _is_late(self, position: _Position, now: float) -> bool:
        return now - position.caught_up_at > self._max_lag_seconds

    def _skip_to_end(self, position: _Position, end: int, fetched: Fetched) -> None:
        offset = position.offset or 0
        fetched.skipped += end - offset if end >= offset else end
        fetched.has_break |= end < offset
        position.offset = end
