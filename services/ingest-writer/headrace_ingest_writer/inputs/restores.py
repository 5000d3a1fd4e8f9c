"""Telling that the database has gone back to an older copy, and going on from there. No I/O.

A reader leaves a mark with each offset that it commits to its group: its place as of the last batch
that was settled, with the batch under way as messages in doubt. A mark is written after the
ledger, so only a ledger that has gone back can be behind one.
"""

import msgspec
from msgspec.structs import replace

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.inputs.kafka.offsets import Place, Places
from headrace_ingest_writer.models import ResumeFrom
from headrace_shared.kafka.batches import NO_EPOCH

UNMARKED = -1
"""The generation of an offset with no mark, as a tool commits. It is behind every place."""

IN_DOUBT = (
    "Headrace's database went back to an older copy, and these messages may have been written "
    "after that copy was made. Look for their rows in the table, then replay or delete them."
)


def encoded(mark: Place) -> str:
    return msgspec.json.encode(mark.bare).decode()


def decoded(offset: int, metadata: str) -> Place:
    try:
        return msgspec.json.decode(metadata, type=Place)
    except msgspec.DecodeError:
        return Place(offset, None, generation=UNMARKED)


def under_way(settled: Place, stored: Place) -> Place:
    """The mark for as long as the messages between the two are being sent."""
    return replace(settled, doubt_until=_reach(stored))


def newly_held(known: Places, marks: Places, *, has_batches: bool) -> dict[int, Place]:
    """The places to change. The marks must have been read before the ledger was."""
    marks = _counting_unmarked(known, marks)
    furthest = {each: place.group_place or place.bare for each, place in known.items()}
    ahead = {
        each: marks[each] for each in marks.keys() & known if _is_ahead(marks[each], furthest[each])
    }
    # A batch that is still to be sent has taken some partition past its mark.
    holds_settled_batch = has_batches and marks == furthest
    if not ahead and not holds_settled_batch:
        return {}
    return {each: replace(known[each], group_place=at) for each, at in (furthest | ahead).items()}


def held_up(known: Places) -> NeedsAction | None:
    pairs = [(place, place.group_place) for place in known.values() if place.group_place]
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


def resolved(known: Places, choice: ResumeFrom) -> dict[int, Place]:
    """In a new generation, so that the marks there are now no longer count."""
    pairs = {each: (place, place.group_place or place) for each, place in known.items()}
    generation = max(group.generation for _, group in pairs.values()) + 1
    return {
        each: replace(
            saved if choice == "saved" else _further(saved, group),
            generation=generation,
            group_place=None,
        )
        for each, (saved, group) in pairs.items()
    }


def in_doubt_count(places: Places) -> int:
    return sum(_reach(place) - place.offset for place in places.values())


def _counting_unmarked(known: Places, marks: Places) -> Places:
    """Places with no epoch may be release 0.1.0's, whose readers committed offsets alone."""
    if any(place.epoch != NO_EPOCH or place.generation for place in known.values()):
        return marks
    return {
        each: Place(mark.offset, known[each].topic_id) if mark.generation == UNMARKED else mark
        for each, mark in marks.items()
        if each in known
    }


def _further(saved: Place, group: Place) -> Place:
    if group.generation > saved.generation or group.offset > saved.offset:
        return group
    return replace(saved, doubt_until=group.doubt_until)


def _is_ahead(mark: Place, place: Place) -> bool:
    if mark.generation != place.generation:
        return mark.generation > place.generation
    is_same_topic = mark.topic_id == place.topic_id or None in (mark.topic_id, place.topic_id)
    return is_same_topic and (mark.offset > place.offset or _reach(mark) > _reach(place))


def _reach(place: Place) -> int:
    return max(place.offset, place.doubt_until)
