"""Detects that the database was restored from an older copy, and resumes from there. No I/O.

With each offset that a reader commits to its consumer group, it commits its position after the
last finished batch, and marks the batch being sent as in doubt. The commit follows the database's
transaction, so only a restored database can be behind a commit.
"""

import msgspec
from msgspec.structs import replace

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.inputs.kafka.positions import LogRanges, PartitionPosition, Positions
from headrace_ingest_writer.models import ResumeFrom
from headrace_shared.kafka.batches import NO_EPOCH

BARE_OFFSET = -1
"""The generation of a commit without our metadata, such as a tool's. It is behind any position."""


def to_metadata(commit: PartitionPosition) -> str:
    return msgspec.json.encode(commit.for_commit).decode()


def from_metadata(offset: int, metadata: str) -> PartitionPosition:
    try:
        return msgspec.json.decode(metadata, type=PartitionPosition)
    except msgspec.DecodeError:
        return PartitionPosition(offset, None, generation=BARE_OFFSET)


def in_flight(finished: PartitionPosition, stored: PartitionPosition) -> PartitionPosition:
    """What to commit while the messages between the two positions are being sent."""
    return replace(finished, in_doubt_until=stored.in_doubt_end)


def detect_restore(
    known: Positions, commits: Positions, *, has_batches: bool
) -> dict[int, PartitionPosition]:
    """The positions to change. `commits` must have been read before `known`."""
    commits = _with_bare_offsets(known, commits)
    furthest = {each: at.group_position or at.for_commit for each, at in known.items()}
    ahead = {p: at for p, at in commits.items() if p in known and _is_ahead(at, furthest[p])}
    # A batch that is still to be sent has moved some partition past its commit.
    has_finished_batch = has_batches and commits == furthest
    if not ahead and not has_finished_batch:
        return {}
    return {
        each: replace(known[each], group_position=at) for each, at in (furthest | ahead).items()
    }


def blocking_error(known: Positions) -> NeedsAction | None:
    pairs = [(saved, saved.group_position) for saved in known.values() if saved.group_position]
    if not pairs:
        return None
    if all(saved.generation == group.generation for saved, group in pairs):
        count = sum(group.in_doubt_end - saved.in_doubt_end for saved, group in pairs)
        since = f"read {count:,} more messages" if count else "sent the batches in its outbox"
    else:
        since = "been repositioned by an admin"
    return NeedsAction(
        "restored",
        "Headrace's database seems to be an older copy: the consumer group shows that this "
        f"pipeline has {since} since. To avoid duplicates, it waits until an admin chooses where "
        "to resume (`resolve-restore`).",
    )


def is_lost_from_group(known: Positions, commits: Positions) -> bool:
    """Whether the group was reset, deleted or expired. A reader commits as soon as it starts."""
    commits = _with_bare_offsets(known, commits)
    marked = {each for each, at in commits.items() if at.generation != BARE_OFFSET}
    unmarked = [at for each, at in known.items() if each not in marked]
    return bool(unmarked) and (not marked or any(at.offset for at in unmarked))


def in_doubt_to_the_end(known: Positions, log_ranges: LogRanges) -> dict[int, PartitionPosition]:
    """For when nothing shows how far the pipeline had read."""
    ends = log_ranges.first_positions(at_end=True)
    return {
        each: replace(at, in_doubt_until=max(at.in_doubt_until, ends.get(each, at).offset))
        for each, at in known.items()
    }


def resolved(known: Positions, choice: ResumeFrom) -> dict[int, PartitionPosition]:
    """In a new generation, so that the existing commits no longer count."""
    pairs = {each: (saved, saved.group_position or saved) for each, saved in known.items()}
    generation = max(group.generation for _, group in pairs.values()) + 1
    return {
        each: replace(
            _further(saved, group) if choice == "consumer_group" else saved,
            generation=generation,
            group_position=None,
        )
        for each, (saved, group) in pairs.items()
    }


def _with_bare_offsets(known: Positions, commits: Positions) -> Positions:
    """Positions with no epoch may come from release 0.1.0, which committed bare offsets."""
    if any(position.epoch != NO_EPOCH or position.generation for position in known.values()):
        return commits
    return {
        each: PartitionPosition(commit.offset, known[each].topic_id)
        if commit.generation == BARE_OFFSET
        else commit
        for each, commit in commits.items()
        if each in known
    }


def _further(saved: PartitionPosition, group: PartitionPosition) -> PartitionPosition:
    if group.generation > saved.generation or group.offset > saved.offset:
        return group
    return replace(saved, in_doubt_until=group.in_doubt_until)


def _is_ahead(commit: PartitionPosition, saved: PartitionPosition) -> bool:
    if commit.generation != saved.generation:
        return commit.generation > saved.generation
    is_same_topic = commit.topic_id == saved.topic_id or None in (commit.topic_id, saved.topic_id)
    is_further = commit.offset > saved.offset or commit.in_doubt_end > saved.in_doubt_end
    return is_same_topic and is_further
