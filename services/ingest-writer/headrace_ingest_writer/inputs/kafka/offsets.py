"""A pipeline's place in a topic, against what the topic holds now. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from headrace_ingest_writer.state.store import Position
from headrace_shared.kafka.batches import NO_EPOCH
from headrace_shared.kafka.brokers import Address, KafkaFailure


class Hold(msgspec.Struct, frozen=True, omit_defaults=True):
    """Why a partition cannot be read on, and what skipping the gap would do."""

    code: str
    detail: str
    resume_at: int
    lost: int | None
    """How many messages that passes over, where it can be known."""
    epoch: int = NO_EPOCH


class Place(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where a pipeline stands in one partition."""

    offset: int
    """The next to read."""
    topic_id: str | None
    epoch: int = NO_EPOCH
    """That of the leader which wrote what stands just before `offset`."""
    generation: int = 0
    """Rises when an admin moves it. Within one generation, the offset only grows."""
    doubt_until: int = 0
    """The messages from `offset` to before this may have been written already."""
    hold: Hold | None = None
    group_place: "Place | None" = None
    """While the pipeline is held as restored, how far it had got according to its group."""

    @property
    def bare(self) -> "Place":
        return replace(self, hold=None, group_place=None)

    def read_to(self, offset: int, epoch: int, topic_id: str | None) -> "Place":
        doubt_until = self.doubt_until if self.doubt_until > offset else 0
        return Place(offset, topic_id, epoch, self.generation, doubt_until)


Places = Mapping[int, Place]
"""By partition."""


@dataclass(frozen=True)
class Extent:
    """What a topic holds: for each partition, the range of offsets that can be read, and where."""

    topic_id: str | None
    offsets: Mapping[int, range]
    leaders: Mapping[int, Address]
    unavailable: Mapping[int, KafkaFailure] = field(default_factory=dict)
    """The partitions that are missing from `offsets` just now."""

    @property
    def partitions(self) -> set[int]:
        return self.offsets.keys() | self.unavailable.keys()

    def is_other_topic(self, known: Places) -> bool:
        ids = {place.topic_id for place in known.values()} - {None, self.topic_id}
        return bool((self.topic_id and ids) or known.keys() - self.partitions)

    def first_places(self, *, at_end: bool, generation: int = 0) -> dict[int, Place]:
        for failure in self.unavailable.values():
            raise failure
        return {
            partition: Place(
                held.stop if at_end else held.start, self.topic_id, NO_EPOCH, generation
            )
            for partition, held in self.offsets.items()
        }


def input_partition_prefix(topic: str) -> str:
    return f"topic/{topic}/"


def input_partition_of(topic: str, partition: int) -> str:
    return f"{input_partition_prefix(topic)}{partition}"


def places_in(topic: str, by_input_partition: Mapping[str, Position | None]) -> dict[int, Place]:
    prefix = input_partition_prefix(topic)
    return {
        int(input_partition.removeprefix(prefix)): msgspec.convert(position, Place)
        for input_partition, position in by_input_partition.items()
        if position and input_partition.startswith(prefix)
    }


def positions_of(topic: str, places: Mapping[int, Place | None]) -> dict[str, Position | None]:
    return {
        input_partition_of(topic, each): msgspec.to_builtins(place)
        for each, place in places.items()
    }


def new_places(known: Places, extent: Extent, *, at_end: bool) -> dict[int, Place]:
    """For the partitions that have none. One that was added later is read from its first offset."""
    if not known:
        return extent.first_places(at_end=at_end)
    newest = max(known.values(), key=lambda place: place.generation)
    start = Place(0, newest.topic_id, generation=newest.generation)
    return dict.fromkeys(extent.partitions - known.keys(), start)


def unread(known: Places, extent: Extent) -> int | None:
    """None when the places are not all in what can be read of this topic."""
    if extent.is_other_topic(known) or extent.unavailable:
        return None
    left = [
        extent.offsets[partition].stop - max(place.offset, extent.offsets[partition].start)
        for partition, place in known.items()
    ]
    return sum(left) if min(left, default=0) >= 0 else None
