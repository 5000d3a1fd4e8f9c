"""A topic in memory that answers as a broker does, and a stream that wakes on it and fills."""

import json
from collections import defaultdict
from dataclasses import dataclass

from headrace_shared.kafka.batches import PartitionFetch
from headrace_shared.kafka.fetch import OutOfRange
from headrace_shared.kafka.protocol import EARLIEST, TopicMetadata
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.models.streams.stream import Stream
from headrace_stream_window.streams.filler import Filler
from headrace_stream_window.streams.memory import MemoryPools
from headrace_stream_window.topic.position import NOTHING_READ, TopicPosition
from tests.stream_window.simulation import Record

CONNECTION = KafkaConnection(type="kafka", bootstrap_servers="127.0.0.1:9")


@dataclass
class Entry:
    record: Record
    fate: str = "stored"
    """Or `aborted`, or `removed` by compaction."""


class PastTopic:
    """Takes the place of a `Fetcher`. A reply has up to `reply_offsets` of each partition."""

    def __init__(self, partitions=1, reply_offsets=50):
        self.logs = [[] for _ in range(partitions)]
        self.log_starts = defaultdict(int)
        self.topic_id, self.reply_offsets = "01", reply_offsets
        self.failures = []
        """Each of the next fetches takes one: None, or a fault for its first partition."""

    def __call__(self, brokers, _topic):
        self.brokers = brokers
        return self

    def append(self, at, partition=0, fate="stored", value=None, key=None):
        log = self.logs[partition]
        value = json.dumps(value or {"n": len(log)}).encode()
        log.append(Entry(Record(len(log), -1 if at is None else int(at * 1000), key, value), fate))
        return log[-1].record

    def position(self, at):
        return TopicPosition(at, self.topic_id, dict(enumerate(map(len, self.logs))))

    async def metadata(self):
        leaders = defaultdict(list)
        for partition in range(len(self.logs)):
            leaders["broker", partition % 2].append(partition)
        return TopicMetadata(0, self.topic_id, leaders)

    async def offsets(self, _leader, partitions, at):
        def offset(partition):
            start = self.log_starts[partition]
            kept = (each.record for each in self.logs[partition][start:] if each.fate != "removed")
            return (
                start if at == EARLIEST else next((r.offset for r in kept if r.timestamp >= at), -1)
            )

        return {partition: offset(partition) for partition in partitions}, {}

    async def fetch(self, _leader, _topic_id, offsets, _limits):
        results = {each: self._fetch(each, at.offset) for each, at in offsets.items()}
        if self.failures and (fault := self.failures.pop(0)):
            results[next(iter(results))] = fault
        return results

    def _fetch(self, partition, offset):
        if offset < self.log_starts[partition]:
            return OutOfRange()
        entries = self.logs[partition][offset : offset + self.reply_offsets]
        records = [each.record for each in entries if each.fate == "stored"]
        aborted = [each.record.offset for each in entries if each.fate == "aborted"]
        left_out = [(each, each + 1) for each in aborted]
        return PartitionFetch(
            partition, [records], len(records), offset + len(entries), left_out=left_out
        )


class Fill:
    """For a `Simulation` that has just made its first flush. `after_step` runs between steps."""

    def __init__(self, stream, topic, counted=NOTHING_READ, after_step=lambda: None):
        self._after_step = after_step
        woke = topic.position(stream.now)
        definition = Stream(connection="bus", topic="clicks")
        self.filler = Filler(stream.state, self, definition, woke, counted, stream.settings)

    async def run(self, memory_bytes=2**30):
        await self.filler.run(MemoryPools(memory_bytes))
        return self.filler.status()

    @property
    def warnings(self):
        return [each.text for each in self.filler.notices(0, for_run=False)]

    def connection(self):
        return CONNECTION

    async def between_flushes(self, work):
        work()
        self._after_step()

    async def in_other_thread(self, work):
        return work()
