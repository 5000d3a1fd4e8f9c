"""A pipeline's requests to Kafka. They bypass its consumer, which would hide errors and retry."""

import asyncio
from typing import TypeVar

from headrace_ingest_writer.inputs.kafka.positions import LogRanges
from headrace_ingest_writer.inputs.kafka.prefetcher import Prefetcher
from headrace_shared.kafka import protocol
from headrace_shared.kafka.brokers import Brokers, KafkaFailure
from headrace_shared.kafka.fetch import Fetcher
from headrace_shared.kafka.protocol import EARLIEST, LATEST, Request
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.models.internal.resolved import ResolvedConnection

FETCH_SECONDS = 120  # for a slow link or a quota. `log_ranges` notices a dead broker sooner.

T = TypeVar("T")


class Cluster:
    """Everything raises only `KafkaFailure`."""

    def __init__(self, connection: ResolvedConnection, topic: str) -> None:
        assert isinstance(connection.settings, KafkaConnection)
        self.connection = connection.settings
        self.topic = topic
        self._unusable = connection.unusable
        self._opened: Brokers | None = None
        self._lock = asyncio.Lock()

    def close(self) -> None:
        if self._opened:
            self._opened.close()

    def prefetcher(self, topic_id: str | None, max_message_bytes: int) -> Prefetcher:
        brokers = Brokers(self.connection, FETCH_SECONDS)
        return Prefetcher(Fetcher(brokers, self.topic), topic_id, max_message_bytes)

    async def log_ranges(self) -> LogRanges:
        """Raises only if no partition at all can be read."""
        async with self._lock:
            fetcher = Fetcher(self.brokers, self.topic)
            by_leader = (await fetcher.metadata()).partitions_by_leader
            unavailable = {
                each: KafkaFailure("unreachable", f"Partition {each} has no leader.")
                for each in by_leader.get(None, [])
            }
            topic_id, offsets, leaders = None, {}, {}
            for leader in filter(None, by_leader):
                partitions = by_leader[leader]
                try:
                    topic_id = topic_id or (await fetcher.metadata(leader)).topic_id
                    starts, no_start = await fetcher.offsets(leader, partitions, EARLIEST)
                    ends, no_end = await fetcher.offsets(leader, partitions, LATEST)
                    unavailable |= no_start | no_end
                except KafkaFailure as failure:
                    unavailable |= dict.fromkeys(partitions, failure)
                    continue
                for each in starts.keys() & ends.keys():
                    offsets[each], leaders[each] = range(starts[each], ends[each]), leader
        if not offsets:
            no_partitions = KafkaFailure("unreachable", "The topic has no partitions yet.")
            raise next(iter(unavailable.values()), no_partitions)
        return LogRanges(topic_id, dict(sorted(offsets.items())), leaders, unavailable)

    async def offsets_at(self, time_ms: int, log_ranges: LogRanges) -> dict[int, int]:
        """Each partition's first message stamped then or later, or else its end in `log_ranges`."""
        offsets = {}
        async with self._lock:
            fetcher = Fetcher(self.brokers, self.topic)
            for leader in set(log_ranges.leaders.values()):
                led = [each for each, its in log_ranges.leaders.items() if its == leader]
                found, failures = await fetcher.offsets(leader, led, time_ms)
                for partition, failure in failures.items():
                    raise failure.in_partition(partition)
                for each in led:
                    offsets[each] = (
                        log_ranges.offsets[each].stop if found[each] < 0 else found[each]
                    )
        return offsets

    async def send_to_coordinator(self, group: str, request: Request[T]) -> T:
        async with self._lock:
            error_code, address = await self.brokers.send_to_any(protocol.find_coordinator(group))
            self.brokers.check(error_code, group)
            return await self.brokers.send(address, request)

    @property
    def brokers(self) -> Brokers:
        if self._unusable:
            raise KafkaFailure(self._unusable.code, self._unusable.detail)
        self._opened = self._opened or Brokers(self.connection)
        return self._opened
