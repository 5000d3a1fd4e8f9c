"""Telling that the database has gone back to an older copy, and going on from there. No I/O.

A reader leaves a mark with each offset that it commits to its group: its place as of the last batch
that was settled, with the batch under way as messages in doubt. A mark is written after the
ledger, so only a ledger that has gone back can be behind one.
"""

import msgspec
from msgspec.structs import replace

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.inputs.kafka.positions import PartitionPosition, Positions
from headrace_ingest_writer.models import ResumeFrom
from headrace_shared.kafka.batches import NO_EPOCH

UNMARKED = -1
"""The generation of an offset with no mark, as a tool commits. It is behind every place."""

IN_DOUBT = (
    "Headrace's database went back to an older copy, and these messages may have been written "
    "after that copy was made. Look for their rows in the table, then replay or delete them."
)


def to_metadata(mark: PartitionPosition) -> str:
    return msgspec.json.encode(mark.for_commit).decode()


def from_metadata(offset: int, metadata: str) -> PartitionPosition:
    try:
        return msgspec.json.decode(metadata, type=PartitionPosition)
    except msgspec.DecodeError:
        return PartitionPosition(offset, None, generation=UNMARKED)


def in_flight(settled: PartitionPosition, stored: PartitionPosition) -> PartitionPosition:
    """The mark for as long as the messages between the two are being sent."""
    return replace(settled, in_doubt_until=_reach(stored))


def detect_restore(
    known: Positions, marks: Positions, *, has_batches: bool
) -> dict[int, PartitionPosition]:
    """The places to change. The marks must have been read before the ledger was."""
    marks = _counting_unmarked(known, marks)
    furthest = {
        each: position.group_position or position.for_commit for each, position in known.items()
    }
    ahead = {
        each: marks[each] for each in marks.keys() & known if _is_ahead(marks[each], furthest[each])
    }
    # A batch that is still to be sent has taken some partition past its mark.
    holds_settled_batch = has_batches and marks == furthest
    if not ahead and not holds_settled_batch:
        return {}
    return {
        each: replace(known[each], group_position=at) for each, at in (furthest | ahead).items()
    }


def blocking_error(known: Positions) -> NeedsAction | None:
    pairs = [
        (position, position.group_position)
        for position in known.values()
        if position.group_position
    ]
    if not pairs:
        return None
    if all(saved.generation == group.generation for saved, group in pairs):
        count = sum(_reach(group) - _reach(saved) for saved, group in pairs)
        since = f"read {count:,} more messages" if count else "sent the batches in its outbox"
    else:
        since = "been moved on by an admin"
    return NeedsAction(
        "restored",
        "Headrace's database seems to be an older copy: the consumer group shows that this "
        f"pipeline has {since} since. To send nothing twice, it waits until an admin chooses where "
        "to go on, with POST /v1/pipelines/NAME/resolve-restore.",
    )


def resolved(known: Positions, choice: ResumeFrom) -> dict[int, PartitionPosition]:
    """In a new generation, so that the marks there are now no longer count."""
    pairs = {
        each: (position, position.group_position or position) for each, position in known.items()
    }
    generation = max(group.generation for _, group in pairs.values()) + 1
    return {
        each: replace(
            saved if choice == "saved" else _further(saved, group),
            generation=generation,
            group_position=None,
        )
        for each, (saved, group) in pairs.items()
    }


def in_doubt_count(positions: Positions) -> int:
    return sum(_reach(position) - position.offset for position in positions.values())


def _counting_unmarked(known: Positions, marks: Positions) -> Positions:
    """Positions with no epoch may come from release 0.1.0, which committed bare offsets."""
    if any(position.epoch != NO_EPOCH or position.generation for position in known.values()):
        return marks
    return {
        each: PartitionPosition(mark.offset, known[each].topic_id)
        if mark.generation == UNMARKED
        else mark
        for each, mark in marks.items()
        if each in known
    }


def _further(saved: PartitionPosition, group: PartitionPosition) -> PartitionPosition:
    if group.generation > saved.generation or group.offset > saved.offset:
        return group
    return replace(saved, in_doubt_until=group.in_doubt_until)


def _is_ahead(mark: PartitionPosition, position: PartitionPosition) -> bool:
    if mark.generation != position.generation:
        return mark.generation > position.generation
    is_same_topic = mark.topic_id == position.topic_id or None in (mark.topic_id, position.topic_id)
    return is_same_topic and (mark.offset > position.offset or _reach(mark) > _reach(position))


def _reach(position: PartitionPosition) -> int:
    return max(position.offset, position.in_doubt_until)
