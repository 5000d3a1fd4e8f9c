"""What stops one partition from being read on, and how an admin gets past it. No I/O."""

from dataclasses import dataclass

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.inputs.kafka.positions import (
    Gap,
    LogRanges,
    PartitionPosition,
    Positions,
)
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


def diagnose(
    partition: int, position: PartitionPosition, fault: Fault, log_ranges: LogRanges
) -> Gap | KafkaFailure:
    """A failure is expected to pass. For `OutOfRange`, the extent must be newer than the fault."""
    match fault:
        case UnreadableBatch() | TooLarge():
            detail = (
                f"{fault.detail} {_RAISE_LIMIT}" if isinstance(fault, TooLarge) else fault.detail
            )
            lost = fault.offsets.stop - max(fault.offsets.start, position.offset)
            return Gap(fault.code, detail, fault.offsets.stop, lost)
        case KafkaFailure():
            return fault
        case Diverged():
            return _truncated(partition, position, fault.end_offset, fault.epoch)
    if partition in log_ranges.unavailable:
        return log_ranges.unavailable[partition]
    held = log_ranges.offsets[partition]
    if position.offset < held.start:
        detail = (
            f"Kafka removed {held.start - position.offset} messages from partition {partition} "
            "before they were read."
        )
        return Gap("offsets_removed", detail, held.start, held.start - position.offset)
    if log_ranges.topic_id is None:
        detail = (
            f"Partition {partition} no longer has what was read last: the topic was made anew or "
            "cut back, and this broker cannot say which. It would be read again from its start."
        )
        return Gap("topic_replaced", detail, held.start, None)
    return _truncated(partition, position, held.stop, NO_EPOCH)


def _truncated(partition: int, position: PartitionPosition, end_offset: int, epoch: int) -> Gap:
    to = f"to {end_offset}" if end_offset < position.offset else "to a point that Kafka cannot name"
    detail = (
        f"The log of partition {partition} was cut back from offset {position.offset} {to}. "
        "Messages may have been lost unread, and some that were delivered are no longer in Kafka."
    )
    return Gap("log_truncated", detail, min(end_offset, position.offset), None, epoch)


def is_readable(position: PartitionPosition) -> bool:
    """A log that was cut back would seem whole again once it has grown."""
    return position.gap is None or position.gap.code not in _CUT_BACK


def is_worth_retrying(gap: Gap) -> bool:
    """Whether it is worth reading again while the settings are the same."""
    return gap.code not in (*_CUT_BACK, "message_too_large")


def blocking_error(known: Positions) -> NeedsAction | None:
    gaps = [position.gap for _, position in sorted(known.items()) if position.gap]
    if not gaps:
        return None
    details = [gap.detail for gap in gaps[:PARTITIONS_NAMED]]
    if len(gaps) > PARTITIONS_NAMED:
        details.append(f"In all, {len(gaps)} partitions are held.")
    return NeedsAction(gaps[0].code, " ".join([*details, _MOVE_ON]))


def skip_gaps(
    known: Positions, log_ranges: LogRanges
) -> tuple[dict[int, PartitionPosition | None], list[int | None]]:
    """The places to change, and each gap's number of messages, where it can be known."""
    if log_ranges.is_other_topic(known):
        generation = max(position.generation for position in known.values()) + 1
        anew = dict.fromkeys(known) | log_ranges.first_positions(
            at_end=False, generation=generation
        )
        current = {
            p
            for p, position in known.items()
            if position.topic_id == log_ranges.topic_id is not None
        }
        return {p: at for p, at in anew.items() if at is None or p not in current}, [None]
    moved, sizes = dict[int, PartitionPosition | None](), []
    for partition in sorted(known.keys() & log_ranges.offsets.keys()):
        position, held = known[partition], log_ranges.offsets[partition]
        if position.gap or position.offset < held.start:
            moved[partition], size = _past(position, held)
            sizes.append(size)
    return moved, sizes


def _past(position: PartitionPosition, held: range) -> tuple[PartitionPosition, int | None]:
    gap = position.gap or Gap("", "", position.offset, 0)
    # Retention may have gone further since, and a damaged batch may claim any length.
    offset = max(min(gap.resume_at, max(held.stop, position.offset)), held.start)
    epoch = gap.epoch if offset == gap.resume_at else NO_EPOCH
    if gap.lost is None:
        return PartitionPosition(offset, position.topic_id, epoch, position.generation + 1), None
    moved = PartitionPosition(
        offset, position.topic_id, epoch, position.generation + 1, position.in_doubt_until
    )
    return moved, gap.lost + offset - gap.resume_at
