"""A topic with leader epochs, and a consumer group, behind the interfaces that a reader uses."""

import asyncio
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace_ingest_writer.inputs.kafka.fetching import Stopped, Taken
from headrace_ingest_writer.inputs.kafka.gaps import Diverged, OutOfRange
from headrace_ingest_writer.inputs.kafka.group import Share
from headrace_ingest_writer.inputs.kafka.offsets import Extent
from headrace_ingest_writer.state.store import ClaimLost
from headrace_shared.kafka.batches import NO_EPOCH
from headrace_shared.kafka.brokers import KafkaFailure

PARTITIONS = range(3)
LEADER = ("broker", 9092)
SESSION_SECONDS = 3


class Record(NamedTuple):
    offset: int
    epoch: int
    id: int
    value: bytes


@dataclass
class Log:
    records: list = field(default_factory=list)
    start: int = 0
    epoch_starts: dict = field(default_factory=lambda: {0: 0})

    def append(self, row_id):
        epoch, value = max(self.epoch_starts), b'{"id":%d}' % row_id
        self.records.append(Record(len(self.records), epoch, row_id, value))

    def truncate(self, end):
        """A replica that was behind becomes the leader."""
        kept = {epoch: start for epoch, start in self.epoch_starts.items() if start < end}
        self.epoch_starts = kept | {max(self.epoch_starts) + 1: end}
        del self.records[end:]

    def fault_at(self, offset, epoch):
        if offset < self.start:
            return OutOfRange()
        if epoch != NO_EPOCH:
            known = max((each for each in self.epoch_starts if each <= epoch), default=epoch)
            later = [start for each, start in self.epoch_starts.items() if each > epoch]
            end = min(later, default=len(self.records))
            if known < epoch or end < offset:
                return Diverged(known, end)
        return OutOfRange() if offset > len(self.records) else None


class MockBroker:
    def __init__(self):
        self.members, self.shares, self.topics_made = [], {}, 0
        self.make_topic()

    def make_topic(self):
        self.topics_made += 1
        self.topic_id = f"topic-{self.topics_made}"
        self.logs = [Log() for _ in PARTITIONS]
        self.marks = {}

    def rebalance(self, joining=None):
        """Returns whether a living member has taken over from one that fell silent."""
        living = [member for member in self.members if not member.is_silent]
        has_lost_one = living != self.members
        if has_lost_one or joining:
            self.members = living + [joining] * bool(joining)
            self.shares = {
                member: Share(list(PARTITIONS[place :: len(self.members)]))
                for place, member in enumerate(self.members)
            }
        return has_lost_one and bool(living)


class MockMember:
    """It hears of a new assignment only at some later heartbeat, and reads on until then."""

    def __init__(self, broker, process):
        self._broker, self._process, self._share = broker, process, None

    @property
    def is_silent(self):
        return self._process.seconds_silent > SESSION_SECONDS

    async def share(self, timeout_seconds):
        await self._process.step("joining")
        if self not in self._broker.members:
            self._broker.rebalance(joining=self)
        self._share = self._broker.shares[self]
        return self._share

    def require(self, share):
        if self._process.faults.chance.random() < 0.1:
            self._share = self._broker.shares.get(self)
        if share is not self._share:
            raise ClaimLost

    async def confirm(self, share):
        self._share = self._broker.shares.get(self)
        self.require(share)

    async def publish(self, marks):
        await self._process.step("before an offset commit")
        if is_current := self._share and self._share is self._broker.shares.get(self):
            self._broker.marks |= {partition: mark.bare for partition, mark in marks.items()}
        return bool(is_current)

    async def marks(self, partitions):
        return {each: mark for each, mark in self._broker.marks.items() if each in partitions}


class MockCluster:
    def __init__(self, broker, process=None):
        self._broker, self._process = broker, process

    async def extent(self):
        held = {
            each: range(log.start, len(log.records)) for each, log in enumerate(self._broker.logs)
        }
        extent = Extent(self._broker.topic_id, held, dict.fromkeys(held, LEADER))
        if self._process:
            await self._process.step("after reading the extent")
        return extent

    def fetcher(self, topic_id, max_message_bytes):
        return MockFetcher(self._broker, self._process, topic_id)


class MockFetcher:
    def __init__(self, broker, process, topic_id):
        self._broker, self._process, self._topic_id = broker, process, topic_id
        self._wanted, self._unanswered, self._untaken = {}, set(), deque()

    async def __aenter__(self):
        return self

    async def __aexit__(self, *details):
        pass

    def follow(self, partition, leader, place):
        self._wanted[partition] = place.offset, place.epoch
        self._unanswered.add(partition)

    @property
    def has_untaken(self):
        return bool(self._untaken)

    async def take(self, most, timeout_seconds):
        if not self._untaken:
            self._untaken.extend(filter(None, map(self._fetch, list(self._wanted))))
            if not self._untaken:
                return await asyncio.sleep(timeout_seconds)
            await self._process.step("after a fetch")
        front = self._untaken.popleft()
        if isinstance(front, Stopped):
            del self._wanted[front.partition]
            return front
        partition, records = front
        if records[most:]:
            self._untaken.appendleft((partition, records[most:]))
        if records := records[:most]:
            self._wanted[partition] = records[-1].offset + 1, records[-1].epoch
        self._unanswered.discard(partition)
        return Taken(partition, records, *self._wanted[partition])

    def _fetch(self, partition):
        if self._topic_id != self._broker.topic_id:
            return Stopped(partition, KafkaFailure("kafka_failed", "The topic's id is unknown."))
        log, (offset, epoch) = self._broker.logs[partition], self._wanted[partition]
        if fault := log.fault_at(offset, epoch):
            return Stopped(partition, fault)
        records = log.records[offset:]
        return (partition, records) if records or partition in self._unanswered else None
