"""How far a reader has got in each assigned partition, and which ones are stopped. No I/O."""

from msgspec.structs import replace

from headrace_ingest_writer.inputs.kafka import gaps
from headrace_ingest_writer.inputs.kafka.buffer import Buffer
from headrace_ingest_writer.inputs.kafka.positions import (
    Gap,
    LogRanges,
    PartitionPosition,
    Positions,
)
from headrace_shared.kafka.brokers import KafkaFailure


class Progress:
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
            if offset != positions[partition].offset:
                positions[partition] = positions[partition].read_to(
                    offset, epoch, self.log_ranges.topic_id
                )
            elif epoch != positions[partition].epoch:
                positions[partition] = replace(positions[partition], epoch=epoch)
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
