"""The Kafka messages gathered for the next batch. No I/O."""

from dataclasses import dataclass, field

from headrace_ingest_writer.inputs.kafka.positions import Positions
from headrace_ingest_writer.inputs.kafka.prefetcher import PartitionStopped, PolledRecords
from headrace_shared.kafka.fetch import Fault


@dataclass
class Buffer:
    skips_tombstones: bool
    starts: Positions
    messages: list[bytes] = field(default_factory=list)
    """A tombstone that is not skipped is an empty message."""
    in_doubt: list[bytes] = field(default_factory=list)
    skipped: int = 0
    nbytes: int = 0
    reached: dict[int, tuple[int, int]] = field(default_factory=dict)
    """The offset and epoch of each partition that was polled."""
    faults: dict[int, Fault] = field(default_factory=dict)
    _partitions: list[int] = field(default_factory=list)
    _offsets: list[int] = field(default_factory=list)

    @property
    def count(self) -> int:
        return len(self.messages) + len(self.in_doubt) + self.skipped

    def add(self, polled: PolledRecords | PartitionStopped | None) -> None:
        if isinstance(polled, PartitionStopped):
            self.faults[polled.partition] = polled.fault
        elif polled:
            self.reached[polled.partition] = polled.offset, polled.epoch
            self._add_records(polled)

    def origin(self, row: int) -> str:
        return f"partition {self._partitions[row]}, offset {self._offsets[row]}"

    def _add_records(self, polled: PolledRecords) -> None:
        kept = polled.records
        if self.skips_tombstones:
            kept = [record for record in kept if record.value is not None]
        self.skipped += len(polled.records) - len(kept)
        messages = [record.value or b"" for record in kept]
        self.nbytes += sum(map(len, messages))
        if until := self.starts[polled.partition].in_doubt_until:
            count = sum(record.offset < until for record in kept)
            self.in_doubt += messages[:count]
            kept, messages = kept[count:], messages[count:]
        self.messages += messages
        self._partitions += [polled.partition] * len(kept)
        self._offsets += [record.offset for record in kept]
