"""The Kafka messages gathered for the next batch. No I/O."""

from dataclasses import dataclass, field

from headrace_shared.record_batches import Record


@dataclass
class Buffer:
    skips_tombstones: bool
    messages: list[bytes] = field(default_factory=list)
    """A tombstone that is not skipped is an empty message."""
    skipped: int = 0
    nbytes: int = 0
    _partitions: list[int] = field(default_factory=list)
    _offsets: list[int] = field(default_factory=list)

    @property
    def count(self) -> int:
        return len(self.messages) + self.skipped

    def add(self, partition: int, records: list[Record]) -> None:
        kept = records
        if self.skips_tombstones:
            kept = [record for record in records if record.value is not None]
        messages = [record.value or b"" for record in kept]
        self.messages += messages
        self.skipped += len(records) - len(kept)
        self.nbytes += sum(map(len, messages))
        self._partitions += [partition] * len(kept)
        self._offsets += [record.offset for record in kept]

    def origin(self, row: int) -> str:
        return f"partition {self._partitions[row]}, offset {self._offsets[row]}"
