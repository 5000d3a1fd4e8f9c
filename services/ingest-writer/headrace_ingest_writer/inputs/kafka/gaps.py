"""What stops one partition from being read on, and how an admin gets past it. No I/O."""

from dataclasses import dataclass

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.inputs.kafka.offsets import Extent, Hold, Place, Places
from headrace_shared.kafka.batches import NO_EPOCH, TooLarge, UnreadableBatch
from headrace_shared.kafka.brokers import KafkaFailure

PARTITIONS_NAMED = 5
_MOVE_ON = "An admin can move the pipeline on with POST /v1/pipelines/NAME/skip-gap."
_RAISE_LIMIT = "To read it, raise HEADRACE_MAX_DECOMPRESSED_MB."
_CUT_BACK = ("log_truncated", "topic_replaced")


@dataclass(frozen=True)
class OutOfRange:
    """The log does not lead on from the place. The topic's extent may tell why."""


@dataclass(frozen=True)
class Diverged:
    """The log has lost what was read last. Up to this epoch, it now ends before `end_offset`."""

    epoch: int
    end_offset: int


Fault = OutOfRange | Diverged | KafkaFailure


def topic_replaced(topic: str) -> NeedsAction:
    return NeedsAction(
        "topic_replaced",
        f"The topic '{topic}' is not the one that this pipeline was reading: it was made anew, or "
        f"is in another cluster. {_MOVE_ON}",
    )


def judged(partition: int, place: Place, fault: Fault, extent: Extent) -> Hold | KafkaFailure:
    """A failure is expected to pass. For `OutOfRange`, the extent must be newer than the fault."""
    match fault:
        case UnreadableBatch() | TooLarge():
            detail = (
                f"{fault.detail} {_RAISE_LIMIT}" if isinstance(fault, TooLarge) else fault.detail
            )
            lost = fault.offsets.stop - max(fault.offsets.start, place.offset)
            return Hold(fault.code, detail, fault.offsets.stop, lost)
        case KafkaFailure():
            return fault
        case Diverged():
            return _truncated(partition, place, fault.end_offset, fault.epoch)
    if partition in extent.unavailable:
        return extent.unavailable[partition]
    held = extent.offsets[partition]
    if place.offset < held.start:
        detail = (
            f"Kafka removed {held.start - place.offset} messages from partition {partition} "
            "before they were read."
        )
        return Hold("offsets_removed", detail, held.start, held.start - place.offset)
    if extent.topic_id is None:
        detail = (
            f"Partition {partition} no longer has what was read last: the topic was made anew or "
            "cut back, and this broker cannot say which. It would be read again from its start."
        )
        return Hold("topic_replaced", detail, held.start, None)
    return _truncated(partition, place, held.stop, NO_EPOCH)


def _truncated(partition: int, place: Place, end_offset: int, epoch: int) -> Hold:
    to = f"to {end_offset}" if end_offset < place.offset else "to a point that Kafka cannot name"
    detail = (
        f"The log of partition {partition} was cut back from offset {place.offset} {to}. "
        "Messages may have been lost unread, and some that were delivered are no longer in Kafka."
    )
    return Hold("log_truncated", detail, min(end_offset, place.offset), None, epoch)


def may_be_read(place: Place) -> bool:
    """A log that was cut back would seem whole again once it has grown."""
    return place.hold is None or place.hold.code not in _CUT_BACK


def may_heal(hold: Hold) -> bool:
    """Whether it is worth reading again while the settings are the same."""
    return hold.code not in (*_CUT_BACK, "message_too_large")


def held_up(known: Places) -> NeedsAction | None:
    holds = [place.hold for _, place in sorted(known.items()) if place.hold]
    if not holds:
        return None
    details = [hold.detail for hold in holds[:PARTITIONS_NAMED]]
    if len(holds) > PARTITIONS_NAMED:
        details.append(f"In all, {len(holds)} partitions are held.")
    return NeedsAction(holds[0].code, " ".join([*details, _MOVE_ON]))


def past_the_gaps(
    known: Places, extent: Extent
) -> tuple[dict[int, Place | None], list[int | None]]:
    """The places to change, and each gap's number of messages, where it can be known."""
    if extent.is_other_topic(known):
        generation = max(place.generation for place in known.values()) + 1
        anew = dict.fromkeys(known) | extent.first_places(at_end=False, generation=generation)
        current = {p for p, place in known.items() if place.topic_id == extent.topic_id is not None}
        return {p: at for p, at in anew.items() if at is None or p not in current}, [None]
    moved, sizes = dict[int, Place | None](), []
    for partition in sorted(known.keys() & extent.offsets.keys()):
        place, held = known[partition], extent.offsets[partition]
        if place.hold or place.offset < held.start:
            moved[partition], size = _past(place, held)
            sizes.append(size)
    return moved, sizes


def _past(place: Place, held: range) -> tuple[Place, int | None]:
    hold = place.hold or Hold("", "", place.offset, 0)
    # Retention may have gone further since, and a damaged batch may claim any length.
    offset = max(min(hold.resume_at, max(held.stop, place.offset)), held.start)
    epoch = hold.epoch if offset == hold.resume_at else NO_EPOCH
    if hold.lost is None:
        return Place(offset, place.topic_id, epoch, place.generation + 1), None
    moved = Place(offset, place.topic_id, epoch, place.generation + 1, place.doubt_until)
    return moved, hold.lost + offset - hold.resume_at
