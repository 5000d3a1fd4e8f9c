"""Finds and fetches the messages from before a stream woke, on connections of its own."""

from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from typing import NamedTuple

from headrace_shared.kafka.batches import NO_EPOCH, PartitionFetch, UnreadableBatch
from headrace_shared.kafka.brokers import Brokers, KafkaFailure
from headrace_shared.kafka.fetch import CorruptLog, Fault, Fetcher, OutOfRange, RecordsWithheld
from headrace_shared.kafka.protocol import EARLIEST, Address, FetchLimits, FetchOffset
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_stream_window.topic.position import TopicPosition

OLDER_OFFSETS = 8
"""Read before a period's first message. If they are there, nothing in the period was removed."""
SPARE_BYTES = 32 * 1024


class Unreadable(NamedTuple):
    """Messages that exist, but are damaged."""

    partition: int
    next_offset: int


class HistoryReader:
    """Never retries. Raises only `KafkaFailure`, and any call may then be repeated."""

    def __init__(
        self, topic: str, ends: TopicPosition, connection: Callable[[], KafkaConnection]
    ) -> None:
        self._topic = topic
        self._ends = ends
        self._connection = connection
        self._fetcher: Fetcher | None = None
        self._leaders: dict[Address | None, list[int]] = {}
        self._log_starts: dict[int, int] = {}
        self._unindexed: set[int] | None = None
        self._bytes_per_offset = 1000.0

    def close(self) -> None:
        if self._fetcher:
            self._fetcher.brokers.close()

    async def offsets_to_cover(self, after_second: int) -> dict[int, int]:
        """Reading from these offsets gives every message stamped after that second."""
        ends = self._ends.offsets
        async with self._connected() as fetcher:
            if self._unindexed is None:
                self._unindexed = await self._find_unindexed(fetcher, after_second)
            found = await self._offsets(fetcher, ends, after_second * 1000 + 1)
            await self._find_leaders(fetcher)  # offsets go by name, so check the topic's id again
        firsts = {
            each: end if found[each] < 0 else min(found[each], end) for each, end in ends.items()
        }
        firsts |= dict.fromkeys(self._unindexed, 0)
        # One offset before the log's start is included, so that it is found to be missing.
        return {
            each: max(first - OLDER_OFFSETS, self._log_starts[each] - 1, 0)
            for each, first in firsts.items()
        }

    async def fetch(
        self, wanted: Mapping[int, range], max_bytes: int
    ) -> list[PartitionFetch | Unreadable]:
        """One reply, for the first partition and others of its leader. It may pass their ends."""
        for partition, offsets in wanted.items():
            if offsets.start < (log_start := self._log_starts[partition]):
                return [PartitionFetch(partition, [], 0, log_start)]
        async with self._connected() as fetcher:
            leader, partitions = next(iter(self._by_leader(wanted).items()))
            starts = {each: FetchOffset(wanted[each].start, NO_EPOCH) for each in partitions}
            needed = int(max(len(wanted[each]) for each in partitions) * self._bytes_per_offset)
            limits = FetchLimits(0, max_bytes, min(needed + SPARE_BYTES, max_bytes))
            results = await fetcher.fetch(leader, self._ends.topic_id, starts, limits)
            outcomes = [
                await self._outcome(fetcher, partition, result, wanted[partition])
                for partition, result in results.items()
            ]
            if all(each.next_offset <= wanted[each.partition].start for each in outcomes):
                raise KafkaFailure("kafka_failed", "A broker lacks messages that it had listed.")
            return outcomes

    async def _outcome(
        self, fetcher: Fetcher, partition: int, result: PartitionFetch | Fault, wanted: range
    ) -> PartitionFetch | Unreadable:
        if isinstance(result, PartitionFetch):
            if offsets := result.next_offset - wanted.start:
                self._bytes_per_offset = result.nbytes / offsets
            return result
        if isinstance(result, UnreadableBatch):
            return Unreadable(partition, result.offsets.stop)
        if isinstance(result, CorruptLog | RecordsWithheld):
            return Unreadable(partition, wanted.stop)
        if isinstance(result, KafkaFailure):
            raise result.in_partition(partition)
        if isinstance(result, OutOfRange):  # retention has moved on since the log's start was found
            self._log_starts |= await self._offsets(fetcher, [partition], EARLIEST)
        if self._log_starts[partition] <= wanted.start:
            raise KafkaFailure("kafka_failed", "Its log has been truncated.").in_partition(
                partition
            )
        return PartitionFetch(partition, [], 0, self._log_starts[partition])

    async def _find_unindexed(self, fetcher: Fetcher, after_second: int) -> set[int]:
        """Those in which no time finds a message, as on the embedded broker, are read whole."""
        self._log_starts = await self._offsets(fetcher, self._ends.offsets, EARLIEST)
        nonempty = [p for p, end in self._ends.offsets.items() if self._log_starts[p] < end]
        recent = await self._offsets(fetcher, nonempty, after_second * 1000)
        # Only the quiet ones are asked, because their oldest segment may be in slow storage.
        oldest = await self._offsets(fetcher, [p for p in nonempty if recent[p] < 0], 0)
        return {partition for partition, offset in oldest.items() if offset < 0}

    async def _offsets(
        self, fetcher: Fetcher, partitions: Collection[int], at: int
    ) -> dict[int, int]:
        offsets: dict[int, int] = {}
        for leader, its_partitions in self._by_leader(partitions).items():
            found, failures = await fetcher.offsets(leader, its_partitions, at)
            for partition, failure in failures.items():
                raise failure.in_partition(partition)
            offsets |= found
        return offsets

    def _by_leader(self, partitions: Collection[int]) -> dict[Address, list[int]]:
        leaders = {each: leader for leader, led in self._leaders.items() for each in led}
        by_leader = dict[Address, list[int]]()
        for partition in partitions:
            if (leader := leaders.get(partition)) is None:
                raise KafkaFailure("unreachable", f"Partition {partition} has no leader.")
            by_leader.setdefault(leader, []).append(partition)
        return by_leader

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Fetcher]:
        connection = self._connection()
        if self._fetcher is None or self._fetcher.brokers.connection != connection:
            self.close()
            self._fetcher = Fetcher(Brokers(connection), self._topic)
        try:
            if not self._leaders:
                await self._find_leaders(self._fetcher)
            yield self._fetcher
        except KafkaFailure:
            self._leaders = {}
            raise

    async def _find_leaders(self, fetcher: Fetcher) -> None:
        metadata = await fetcher.metadata()
        if metadata.topic_id != self._ends.topic_id:
            raise KafkaFailure("kafka_failed", "The topic is not the one that the stream woke on.")
        self._leaders = metadata.partitions_by_leader
