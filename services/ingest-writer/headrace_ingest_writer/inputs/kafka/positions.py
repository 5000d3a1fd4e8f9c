"""A pipeline's positions in a topic, and the offsets that the topic has now. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from headrace_ingest_writer.state.store import Position
from headrace_shared.kafka.batches import NO_EPOCH
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.protocol import Address


class Gap(msgspec.Struct, frozen=True, omit_defaults=True):
    """Why a partition cannot be read any further, and what skipping the gap would do."""

    code: str
    detail: str
    resume_at: int
    lost: int | None
    """The number of messages that would be skipped, if known."""
    epoch: int = NO_EPOCH


_STORED_NAMES = {"in_doubt_until": "doubt_until", "gap": "hold", "group_position": "group_place"}


class PartitionPosition(msgspec.Struct, frozen=True, omit_defaults=True, rename=_STORED_NAMES):
    """How far a pipeline has read one partition."""

    offset: int
    """The next to read."""
    topic_id: str | None
    epoch: int = NO_EPOCH
    """The leader epoch of the record before `offset`."""
    generation: int = 0
    """Rises when an admin moves it. Within one generation, the offset only grows."""
    in_doubt_until: int = 0
    """The messages from `offset` to before this may have been written already."""
    gap: Gap | None = None
    group_position: "PartitionPosition | None" = None
    """While the pipeline is stopped as `restored`, the position committed to its group."""

    @property
    def for_commit(self) -> "PartitionPosition":
        return replace(self, gap=None, group_position=None)

    @property
    def in_doubt_end(self) -> int:
        return max(self.offset, self.in_doubt_until)

    def read_to(self, offset: int, epoch: int, topic_id: str | None) -> "PartitionPosition":
        in_doubt_until = self.in_doubt_until if self.in_doubt_until > offset else 0
        return PartitionPosition(offset, topic_id, epoch, self.generation, in_doubt_until)


Positions = Mapping[int, PartitionPosition]
"""By partition."""


@dataclass(frozen=True)
class LogRanges:
    """For each partition of a topic, the range of offsets that can be read, and its leader."""

    topic_id: str | None
    offsets: Mapping[int, range]
    leaders: Mapping[int, Address]
    unavailable: Mapping[int, KafkaFailure] = field(default_factory=dict)
    """The partitions that are missing from `offsets`, and why."""

    @property
    def partitions(self) -> set[int]:
        return self.offsets.keys() | self.unavailable.keys()

    def is_other_topic(self, known: Positions) -> bool:
        ids = {position.topic_id for position in known.values()} - {None, self.topic_id}
        return bool((self.topic_id and ids) or known.keys() - self.partitions)

    def first_positions(self, *, at_end: bool, generation: int = 0) -> dict[int, PartitionPosition]:
        for failure in self.unavailable.values():
            raise failure
        return {
            partition: PartitionPosition(
                log_range.stop if at_end else log_range.start, self.topic_id, NO_EPOCH, generation
            )
            for partition, log_range in self.offsets.items()
        }


def input_partition_prefix(topic: str) -> str:
    return f"topic/{topic}/"


def from_stored(topic: str, stored: Mapping[str, Position | None]) -> dict[int, PartitionPosition]:
    prefix = input_partition_prefix(topic)
    return {
        int(name.removeprefix(prefix)): msgspec.convert(position, PartitionPosition)
        for name, position in stored.items()
        if position and name.startswith(prefix)
    }


def initial_positions(
    known: Positions, log_ranges: LogRanges, *, at_end: bool
) -> dict[int, PartitionPosition]:
    """For partitions with no position. One that was added later is read from its first offset."""
    if not known:
        return log_ranges.first_positions(at_end=at_end)
    newest = max(known.values(), key=lambda position: position.generation)
    start = PartitionPosition(0, newest.topic_id, generation=newest.generation)
    return dict.fromkeys(log_ranges.partitions - known.keys(), start)
