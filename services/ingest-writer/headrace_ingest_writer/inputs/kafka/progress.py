"""How far a reader has got in each partition of its share, and which ones are stopped. No I/O."""

from msgspec.structs import replace

from headrace_ingest_writer.inputs.kafka import gaps
from headrace_ingest_writer.inputs.kafka.buffer import Buffer
from headrace_ingest_writer.inputs.kafka.offsets import Extent, Hold, Place, Places
from headrace_shared.kafka.brokers import KafkaFailure


class Progress:
    def __init__(self, places: Places, extent: Extent) -> None:
        self.places = dict(places)
        self.extent = extent
        """As last seen."""
        self._outages = {p: failure for p, failure in extent.unavailable.items() if p in places}
        self._to_follow = {each for each, place in places.items() if gaps.may_be_read(place)}

    def is_outdated_by(self, extent: Extent) -> bool:
        """Whether to start over. A fetch may hang for long at a leader that was lost."""
        leaders = [[each.leaders.get(p) for p in self.places] for each in (self.extent, extent)]
        return extent.topic_id != self.extent.topic_id or leaders[0] != leaders[1]

    def to_follow(self) -> list[int]:
        """The partitions to start reading, or to try again. From here on they count as read."""
        due = self._to_follow & self.extent.offsets.keys()
        self._to_follow -= due
        return sorted(due)

    def advance(self, buffer: Buffer) -> dict[int, Place]:
        """Returns the places that the buffer has changed."""
        places = dict(self.places)
        for partition, (offset, epoch) in buffer.reached.items():
            self._outages.pop(partition, None)
            if offset != places[partition].offset:
                places[partition] = places[partition].read_to(offset, epoch, self.extent.topic_id)
            elif epoch != places[partition].epoch:
                places[partition] = replace(places[partition], epoch=epoch)
        for partition, fault in buffer.faults.items():
            cause = gaps.judged(partition, places[partition], fault, self.extent)
            if isinstance(cause, Hold):
                self._outages.pop(partition, None)
                places[partition] = replace(places[partition], hold=cause)
            else:
                self._outages[partition] = cause
            if not isinstance(cause, Hold) or gaps.may_heal(cause):
                self._to_follow.add(partition)
        before, self.places = self.places, places
        return {each: place for each, place in places.items() if place != before[each]}

    def outage(self) -> KafkaFailure | None:
        if not self._outages:
            return None
        partition = min(self._outages)
        failure = self._outages[partition]
        return KafkaFailure(failure.code, f"Partition {partition} cannot be read. {failure.detail}")
