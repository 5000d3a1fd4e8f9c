"""A topic with leader epochs, and a consumer group, behind the interfaces that a reader uses."""

import asyncio
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace_ingest_writer.inputs.kafka.group import Assignment
from headrace_ingest_writer.inputs.kafka.positions import LogRanges
from headrace_ingest_writer.inputs.kafka.prefetcher import PartitionStopped, PolledRecords
from headrace_ingest_writer.state.store import ClaimLost
from headrace_shared.kafka.batches import NO_EPOCH
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.fetch import Diverged, OutOfRange

PARTITIONS = range(3)
LEADER = ("broker", 9092)
SESSION_SECONDS = 3


class Record(NamedTuple):
    offset: int
    epoch: int
    id: int
    value: bytes
    key: bytes | None = None
    headers: tuple = ()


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
        self.members, self.assignments, self.topics_made = [], {}, 0
        self.make_topic()

    def make_topic(self):
        self.topics_made += 1
        self.topic_id = f"topic-{self.topics_made}"
        self.logs = [Log() for _ in PARTITIONS]
        self.commits = {}

    def rebalance(self, joining=None):
        """Returns whether a living member has taken over from one that fell silent."""
        living = [member for member in self.members if not member.is_silent]
        has_lost_one = living != self.members
        if has_lost_one or joining:
            self.members = living + [joining] * bool(joining)
            self.assignments = {
                member: Assignment(list(PARTITIONS[index :: len(self.members)]))
                for index, member in enumerate(self.members)
            }
        return has_lost_one and bool(living)


class MockMember:
    """It hears of a new assignment only at some later heartbeat, and reads on until then."""

    def __init__(self, broker, process):
        self._broker, self._process, self._assignment = broker, process, None

    @property
    def is_silent(self):
        return self._process.seconds_silent > SESSION_SECONDS

    async def assignment(self, timeout_seconds):
        await self._process.step("joining")
        if self not in self._broker.members:
            self._broker.rebalance(joining=self)
        self._assignment = self._broker.assignments[self]
        return self._assignment

    def require(self, assignment):
        if self._process.faults.chance.random() < 0.1:
            self._assignment = self._broker.assignments.get(self)
        if assignment is not self._assignment:
            raise ClaimLost

    async def confirm(self, assignment):
        self._assignment = self._broker.assignments.get(self)
        self.require(assignment)

    async def commit(self, commits):
        await self._process.step("before an offset commit")
        if is_current := self._assignment and self._assignment is self._broker.assignments.get(
            self
        ):
            self._broker.commits |= {
                partition: commit.for_commit for partition, commit in commits.items()
            }
        return bool(is_current)

    async def commits(self, partitions):
        return {each: commit for each, commit in self._broker.commits.items() if each in partitions}


class MockCluster:
    def __init__(self, broker, process=None):
        self._broker, self._process = broker, process

    async def log_ranges(self):
        held = {
            each: range(log.start, len(log.records)) for each, log in enumerate(self._broker.logs)
        }
        log_ranges = LogRanges(self._broker.topic_id, held, dict.fromkeys(held, LEADER))
        if self._process:
            await self._process.step("after reading the log ranges")
        return log_ranges

    def prefetcher(self, topic_id, max_message_bytes):
        return MockPrefetcher(self._broker, self._process, topic_id)


class MockPrefetcher:
    def __init__(self, broker, process, topic_id):
        self._broker, self._process, self._topic_id = broker, process, topic_id
        self._offsets, self._just_started, self._buffered = {}, set(), deque()

    async def __aenter__(self):
        return self

    async def __aexit__(self, *details):
        pass

    def start_at(self, partition, leader, position):
        self._offsets[partition] = position.offset, position.epoch
        self._just_started.add(partition)

    @property
    def has_buffered(self):
        return bool(self._buffered)

    async def poll(self, max_records, timeout_seconds):
        if not self._buffered:
            self._buffered.extend(filter(None, map(self._fetch, list(self._offsets))))
            if not self._buffered:
                return await asyncio.sleep(timeout_seconds)
            await self._process.step("after a fetch")
        front = self._buffered.popleft()
        if isinstance(front, PartitionStopped):
            del self._offsets[front.partition]
            return front
        partition, records = front
        if records[max_records:]:
            self._buffered.appendleft((partition, records[max_records:]))
        if records := records[:max_records]:
            self._offsets[partition] = records[-1].offset + 1, records[-1].epoch
        self._just_started.discard(partition)
        return PolledRecords(partition, records, *self._offsets[partition])

    def _fetch(self, partition):
        if self._topic_id != self._broker.topic_id:
            return PartitionStopped(
                partition, KafkaFailure("kafka_failed", "The topic's id is unknown.")
            )
        log, (offset, epoch) = self._broker.logs[partition], self._offsets[partition]
        if fault := log.fault_at(offset, epoch):
            return PartitionStopped(partition, fault)
        records = log.records[offset:]
        return (partition, records) if records or partition in self._just_started else None
