"""Reads any offsets of a topic, within the limits of one request."""

import asyncio
import time
from collections.abc import Awaitable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from headrace_shared.core.settings import MB
from headrace_shared.kafka.batches import (
    NO_EPOCH,
    Headers,
    PartitionFetch,
    Record,
    TooLarge,
    UnreadableBatch,
)
from headrace_shared.kafka.brokers import REQUEST_SECONDS, KafkaFailure
from headrace_shared.kafka.fetch import Fetcher
from headrace_shared.kafka.protocol import EARLIEST, LATEST, Address, FetchLimits, FetchOffset

CONNECT_SECONDS = 25  # enough to get past two bootstrap servers that are down
READ_SECONDS = 10
READ_BYTES = 256 * MB
ROUND_BYTES = 8 * MB
PARTITION_BYTES = MB
SHOWN_BYTES = 8 * MB
RECORDS_AT_A_TIME = 1000
WARNINGS_LISTED = 10

T = TypeVar("T")
Readable = PartitionFetch | UnreadableBatch


class Message(NamedTuple):
    partition: int
    offset: int
    timestamp_ms: int
    key: bytes | None
    value: bytes | None
    headers: Headers
    nbytes: int


class TopicLog:
    """A partition that fails goes into `failures`, and the others are still read."""

    def __init__(self, fetcher: Fetcher, max_message_bytes: int) -> None:
        self.topic_id: str | None = None
        self.partition_count = 0
        self.offsets: dict[int, range] = {}
        """What each partition held when it was opened, up to its first open transaction."""
        self.failures: dict[int, KafkaFailure] = {}
        self._fetcher = fetcher
        self._max_message_bytes = max_message_bytes
        self._leaders: dict[Address, list[int]] = {}
        self._bytes_read = 0
        self._deadline = 0.0

    @property
    def is_spent(self) -> bool:
        return self._bytes_read >= READ_BYTES or time.monotonic() >= self._deadline

    async def open(self) -> None:
        """Raises `KafkaFailure` if no partition answers."""
        metadata = await _within(CONNECT_SECONDS, self._fetcher.metadata())
        self.topic_id = metadata.topic_id
        for leader, partitions in metadata.partitions_by_leader.items():
            self.partition_count += len(partitions)
            if leader is None:
                self._fail(partitions, KafkaFailure("unreachable", "It has no leader."))
            else:
                self._leaders[leader] = partitions
        starts, ends = await self.offsets_at(EARLIEST), await self.offsets_at(LATEST)
        self.offsets = {each: range(min(starts[each], end), end) for each, end in ends.items()}
        if self.failures and not self.offsets:
            raise next(iter(self.failures.values()))
        self._deadline = time.monotonic() + READ_SECONDS

    async def offsets_at(self, at: int) -> dict[int, int]:
        """See `Fetcher.offsets`."""
        offsets: dict[int, int] = {}

        async def ask(leader: Address, partitions: list[int]) -> None:
            try:
                asking = self._fetcher.offsets(leader, partitions, at)
                found, failures = await _within(REQUEST_SECONDS, asking)
            except KafkaFailure as failure:
                found, failures = {}, dict.fromkeys(partitions, failure)
            offsets.update(found)
            self.failures.update(failures)

        by_leader = self._by_leader(list(range(self.partition_count)))
        await asyncio.gather(*(ask(*each) for each in by_leader.items()))
        return offsets

    async def fetch(self, starts: Mapping[int, int]) -> dict[int, Readable]:
        """One reply from each leader. A partition is absent if it failed or got no room."""
        results: dict[int, Readable] = {}
        by_leader = self._by_leader(list(starts))

        async def ask(leader: Address, partitions: list[int]) -> None:
            offsets = {each: FetchOffset(starts[each], NO_EPOCH) for each in partitions}
            limits = FetchLimits(0, ROUND_BYTES // len(by_leader), PARTITION_BYTES)
            try:
                asking = self._fetcher.fetch(leader, self.topic_id, offsets, limits)
                replies = await _within(REQUEST_SECONDS, asking)
            except KafkaFailure as failure:
                self._fail(partitions, failure)
                return
            for partition, reply in replies.items():
                if isinstance(reply, PartitionFetch):
                    self._bytes_read += reply.nbytes
                    if reply.next_offset > starts[partition]:
                        results[partition] = reply
                elif isinstance(reply, UnreadableBatch):
                    results[partition] = reply
                elif isinstance(reply, KafkaFailure):
                    self._fail([partition], reply)
                else:
                    changed = "Messages were removed from it while it was read. Try again."
                    self._fail([partition], KafkaFailure("kafka_failed", changed))

        await asyncio.gather(*(ask(*each) for each in by_leader.items()))
        return results

    def unpack(self, fetched: Readable, end: int) -> Iterator[Message | TooLarge | UnreadableBatch]:
        """What is before the offset `end`, in order. Raises `TimeoutError` once time is up."""
        if isinstance(fetched, UnreadableBatch):
            yield fetched
            return
        for chunk in fetched.chunks(RECORDS_AT_A_TIME, self._max_message_bytes):
            if time.monotonic() >= self._deadline:
                raise TimeoutError
            if not isinstance(chunk, list):
                if chunk.offsets.start < end:
                    yield chunk
                continue
            for record in chunk:
                if record.offset >= end:
                    return
                yield self._message(fetched.partition, record)

    def warnings(self, losses: list[str]) -> list[str]:
        """The first few partitions that failed, and the first few of the reader's own losses."""
        failed = [self.failures[each].in_partition(each).detail for each in sorted(self.failures)]
        return _shortened(failed) + _shortened(losses)

    def _message(self, partition: int, record: Record) -> Message | TooLarge:
        offset, key, value, headers = record.offset, record.key, record.value, record.headers
        nbytes = len(key or b"") + len(value or b"")
        nbytes += sum(len(name) + len(text or b"") + 1 for name, text in headers)
        if nbytes > self._max_message_bytes:
            return TooLarge(partition, range(offset, offset + 1), self._max_message_bytes)
        return Message(partition, offset, record.timestamp, key, value, headers, nbytes)

    def _by_leader(self, partitions: list[int]) -> dict[Address, list[int]]:
        leaders = {each: leader for leader, led in self._leaders.items() for each in led}
        by_leader: dict[Address, list[int]] = {}
        for partition in partitions:
            if partition not in self.failures:
                by_leader.setdefault(leaders[partition], []).append(partition)
        return by_leader

    def _fail(self, partitions: list[int], failure: KafkaFailure) -> None:
        self.failures.update(dict.fromkeys(partitions, failure))


def end_of(fetched: Readable) -> int:
    return fetched.offsets.stop if isinstance(fetched, UnreadableBatch) else fetched.next_offset


def _shortened(warnings: list[str]) -> list[str]:
    more = len(warnings) - WARNINGS_LISTED
    return warnings[:WARNINGS_LISTED] + [f"There are {more:,} more such warnings."] * (more > 0)


async def _within(seconds: float, request: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(seconds):
            return await request
    except TimeoutError:
        raise KafkaFailure(
            "unreachable",
            f"No Kafka broker answered in {seconds} seconds. Test the connection, and try again.",
        ) from None
