"""Reads partitions from given positions, with one long-polling fetch at each leader."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from headrace_ingest_writer.inputs.kafka.positions import PartitionPosition
from headrace_shared.core.settings import MB
from headrace_shared.kafka.batches import NO_EPOCH, Chunk, PartitionFetch, Record
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.fetch import Fault, Fetcher
from headrace_shared.kafka.protocol import Address, FetchLimits, FetchOffset

CHUNK = 512  # records unpacked at a time, so that they stay in the cache
LIMITS = FetchLimits(wait_ms=1000, reply_bytes=4 * MB, partition_bytes=2 * MB)


class PolledRecords(NamedTuple):
    partition: int
    records: Sequence[Record]
    offset: int
    """The next to read, which is past any aborted records and transaction markers."""
    epoch: int
    """The leader epoch of the record before `offset`."""


class PartitionStopped(NamedTuple):
    """The partition is not read any further until `start_at` is called for it."""

    partition: int
    fault: Fault


class Prefetcher:
    """Returns only records of the topic with this id, even if another topic takes its name."""

    def __init__(self, fetcher: Fetcher, topic_id: str | None, max_message_bytes: int) -> None:
        """Takes over the fetcher and closes it, because a long poll occupies its connection."""
        self._fetcher = fetcher
        self._topic_id = topic_id
        self._max_message_bytes = max_message_bytes
        self._offsets: dict[int, FetchOffset] = {}
        self._just_started: set[int] = set()
        self._by_leader = defaultdict[Address, deque[int]](deque)
        self._fetches: dict[Address, asyncio.Task[dict[int, PartitionFetch | Fault]]] = {}
        self._buffered = deque[tuple[PartitionFetch, Iterator[Chunk]] | PartitionStopped]()
        self._rest_of_chunk: list[Record] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *details: object) -> None:
        for fetch in self._fetches.values():
            fetch.cancel()
        try:
            await asyncio.gather(*self._fetches.values(), return_exceptions=True)
        finally:
            self._fetcher.brokers.close()

    def start_at(self, partition: int, leader: Address, position: PartitionPosition) -> None:
        """For a partition that is not being read. `poll` returns its first reply even if empty."""
        self._offsets[partition] = FetchOffset(position.offset, position.epoch)
        self._just_started.add(partition)
        self._by_leader[leader].append(partition)

    @property
    def has_buffered(self) -> bool:
        """Whether `poll` would return without a fetch."""
        return bool(self._buffered)

    async def poll(
        self, max_records: int, timeout_seconds: float
    ) -> PolledRecords | PartitionStopped | None:
        """The next records or fault of any partition. May return None before the timeout."""
        if not self._buffered:
            await self._wait_for_a_reply(timeout_seconds)
        if not self._buffered:
            return None
        if isinstance(front := self._buffered[0], PartitionStopped):
            return self._stop(front)
        fetch, chunks = front
        chunk = self._rest_of_chunk if self._rest_of_chunk else next(chunks, None)
        if isinstance(chunk, KafkaFailure):
            return self._stop(PartitionStopped(fetch.partition, chunk))
        if chunk is None:
            self._buffered.popleft()
            return self._advance(fetch, [], fetch.next_offset)
        records, self._rest_of_chunk = chunk[:max_records], chunk[max_records:]
        if len(records) < min(max_records, CHUNK):
            await asyncio.sleep(0)  # large messages take long to decompress
        return self._advance(fetch, records, records[-1].offset + 1) if records else None

    def _advance(self, fetch: PartitionFetch, records: list[Record], offset: int) -> PolledRecords:
        if offset != self._offsets[fetch.partition].offset:
            self._offsets[fetch.partition] = FetchOffset(offset, fetch.epoch_before(offset))
        self._just_started.discard(fetch.partition)
        return PolledRecords(fetch.partition, records, *self._offsets[fetch.partition])

    def _stop(self, stopped: PartitionStopped) -> PartitionStopped:
        self._buffered.popleft()
        for partitions in self._by_leader.values():
            if stopped.partition in partitions:
                partitions.remove(stopped.partition)
        return stopped

    async def _wait_for_a_reply(self, timeout_seconds: float) -> None:
        """Called with nothing buffered, so memory holds at most one reply from each leader."""
        for leader, partitions in self._by_leader.items():
            if partitions and leader not in self._fetches:
                partitions.rotate()
                self._fetches[leader] = asyncio.create_task(self._fetch(leader, list(partitions)))
        if not self._fetches:  # all are stopped, or there are more replicas than partitions
            return await asyncio.sleep(timeout_seconds)
        await asyncio.wait(
            self._fetches.values(), timeout=timeout_seconds, return_when=asyncio.FIRST_COMPLETED
        )
        for leader in [leader for leader, fetch in self._fetches.items() if fetch.done()]:
            for partition, result in self._fetches.pop(leader).result().items():
                if not isinstance(result, PartitionFetch):
                    self._buffered.append(PartitionStopped(partition, result))
                elif result.next_offset > result.first_offset or partition in self._just_started:
                    chunks = result.chunks(CHUNK, self._max_message_bytes)
                    self._buffered.append((result, chunks))
        return None

    async def _fetch(
        self, leader: Address, partitions: list[int]
    ) -> dict[int, PartitionFetch | Fault]:
        try:
            for partition in self._just_started.intersection(partitions):
                await self._find_epoch(leader, partition)
            offsets = {each: self._offsets[each] for each in partitions}
            return await self._fetcher.fetch(leader, self._topic_id, offsets, LIMITS)
        except KafkaFailure as failure:
            return dict.fromkeys(partitions, failure)

    async def _find_epoch(self, leader: Address, partition: int) -> None:
        """A position that was not reached by reading has no epoch, and could miss a truncation."""
        offset, epoch = self._offsets[partition]
        if epoch == NO_EPOCH and offset > 0:
            previous = {partition: FetchOffset(offset - 1, NO_EPOCH)}
            results = await self._fetcher.fetch(leader, self._topic_id, previous, LIMITS)
            if isinstance(fetch := results.get(partition), PartitionFetch):
                self._offsets[partition] = FetchOffset(offset, fetch.epoch_before(offset))
