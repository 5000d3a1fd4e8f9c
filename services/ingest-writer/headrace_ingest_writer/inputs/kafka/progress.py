"""The messages buffered for the next batch, and how they advance the positions. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter

from msgspec.structs import replace

from headrace_ingest_writer.inputs.kafka import gaps
from headrace_ingest_writer.inputs.kafka.positions import (
    Gap,
    LogRanges,
    PartitionPosition,
    Positions,
)
from headrace_ingest_writer.inputs.kafka.prefetcher import PartitionStopped, PolledRecords
from headrace_ingest_writer.mapping.changes import NEW_KEY_HEADER
from headrace_ingest_writer.messages import KafkaMessage
from headrace_shared.kafka.batches import Record
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.fetch import Fault


@dataclass
class Buffer:
    skips_tombstones: bool
    starts: Positions
    values: list[bytes] = field(default_factory=list)
    """A tombstone that is not skipped is an empty value."""
    in_doubt: list[KafkaMessage] = field(default_factory=list)
    skipped: int = 0
    nbytes: int = 0
    reached: dict[int, tuple[int, int]] = field(default_factory=dict)
    """The offset and epoch of each partition that was polled."""
    faults: dict[int, Fault] = field(default_factory=dict)
    _partitions: list[int] = field(default_factory=list)
    _records: list[Record] = field(default_factory=list)

    @property
    def count(self) -> int:
        return len(self.values) + len(self.in_doubt) + self.skipped

    @property
    def ends_inside_a_key_change(self) -> bool:
        """Debezium follows such a delete with an insert, which may need the old row's values."""
        return bool(self._records) and NEW_KEY_HEADER in dict(self._records[-1].headers)

    def add(self, polled: PolledRecords | PartitionStopped | None) -> None:
        if isinstance(polled, PartitionStopped):
            self.faults[polled.partition] = polled.fault
        elif polled:
            self.reached[polled.partition] = polled.offset, polled.epoch
            self._add_records(polled)

    def message(self, row: int) -> KafkaMessage:
        return KafkaMessage.of(self._partitions[row], self._records[row])

    def messages(self) -> list[KafkaMessage]:
        return list(map(KafkaMessage.of, self._partitions, self._records))

    def _add_records(self, polled: PolledRecords) -> None:
        kept = polled.records
        if self.skips_tombstones:
            kept = [record for record in kept if record.value is not None]
        self.skipped += len(polled.records) - len(kept)
        values = [record.value or b"" for record in kept]
        self.nbytes += sum(map(len, values)) + _key_and_header_bytes(kept)
        if until := self.starts[polled.partition].in_doubt_until:
            count = sum(record.offset < until for record in kept)
            self.in_doubt += [KafkaMessage.of(polled.partition, each) for each in kept[:count]]
            kept, values = kept[count:], values[count:]
        self.values += values
        self._partitions += [polled.partition] * len(kept)
        self._records += kept


def _key_and_header_bytes(records: Sequence[Record]) -> int:
    keys = sum(map(len, filter(None, map(attrgetter("key"), records))))
    headers = chain.from_iterable(filter(None, map(attrgetter("headers"), records)))
    return keys + sum([len(name) + len(value or b"") for name, value in headers])


class Progress:
    """A reader's position in each assigned partition, and which partitions are stopped."""

    def __init__(self, positions: Positions, log_ranges: LogRanges) -> None:
        self.positions = dict(positions)
        self.log_ranges = log_ranges
        self._outages = {
            p: failure for p, failure in log_ranges.unavailable.items() if p in positions
        }
        self._due = {each for each, position in positions.items() if gaps.is_readable(position)}

    def is_outdated_by(self, log_ranges: LogRanges) -> bool:
        """Whether the reader must restart. A fetch from a lost leader could hang for minutes."""
        leaders = [
            [each.leaders.get(p) for p in self.positions] for each in (self.log_ranges, log_ranges)
        ]
        return log_ranges.topic_id != self.log_ranges.topic_id or leaders[0] != leaders[1]

    def take_due(self) -> list[int]:
        """The partitions to start reading or to retry. The caller must start each of them."""
        due = self._due & self.log_ranges.offsets.keys()
        self._due -= due
        return sorted(due)

    def advance(self, buffer: Buffer) -> dict[int, PartitionPosition]:
        """Returns the positions that the buffer has changed."""
        positions = dict(self.positions)
        for partition, (offset, epoch) in buffer.reached.items():
            self._outages.pop(partition, None)
            if offset != (position := positions[partition]).offset:
                positions[partition] = position.read_to(offset, epoch, self.log_ranges.topic_id)
            else:
                positions[partition] = replace(position, epoch=epoch)
        for partition, fault in buffer.faults.items():
            cause = gaps.diagnose(partition, positions[partition], fault, self.log_ranges)
            if isinstance(cause, Gap):
                self._outages.pop(partition, None)
                positions[partition] = replace(positions[partition], gap=cause)
            else:
                self._outages[partition] = cause
            if not isinstance(cause, Gap) or gaps.is_worth_retrying(cause):
                self._due.add(partition)
        before, self.positions = self.positions, positions
        return {each: position for each, position in positions.items() if position != before[each]}

    def outage(self) -> KafkaFailure | None:
        if not self._outages:
            return None
        partition = min(self._outages)
        return self._outages[partition].in_partition(partition)
