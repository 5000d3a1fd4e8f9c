"""Where a seek puts each partition, and how many messages that repeats or passes over. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from headrace_ingest_writer.inputs.kafka import gaps
from headrace_ingest_writer.inputs.kafka.positions import LogRanges, PartitionPosition, Positions
from headrace_ingest_writer.mapping.values import EPOCH
from headrace_ingest_writer.models import PartitionMove, SeekResult, SeekTarget


def kafka_time_ms(time: datetime) -> int:
    """Rounded up, and never negative: Kafka takes -1 for the end and -2 for the start."""
    return max(-((EPOCH - time) // timedelta(milliseconds=1)), 0)


@dataclass(frozen=True)
class SeekPlan:
    changes: dict[int, PartitionPosition | None]
    """Every partition, so that every reader is fenced. None for one that the topic has lost."""
    gap_sizes: list[int | None]
    """For each stretch that is passed over, its number of messages, where it can be known."""
    result: SeekResult


@dataclass(frozen=True)
class _Move:
    start: int | None
    position: PartitionPosition
    repeated: int | None
    passed_over: int | None


@dataclass(frozen=True)
class Seek:
    """What Kafka said about the target."""

    target: SeekTarget
    offsets: Mapping[int, int]
    """The target's offset in each partition."""
    log_ranges: LogRanges
    before: Positions
    """Read before `log_ranges`, so one that is past its partition's end shows a truncation."""
    commits: Positions
    starts_at_end: bool

    def plan(self, known: Positions) -> SeekPlan:
        # In a new generation, no earlier commit is ahead, which would look like a restore.
        earlier = [*known.values(), *self.commits.values()]
        generation = max([0, *(position.generation for position in earlier)]) + 1
        moves = {each: self._move(each, known, generation) for each in sorted(self.offsets)}
        passed_over = [move.passed_over for move in moves.values()]
        result = SeekResult(
            repeated=gaps.total([move.repeated for move in moves.values()]),
            passed_over=gaps.total(passed_over),
            partitions=[
                PartitionMove(partition=each, from_=move.start, to=move.position.offset)
                for each, move in moves.items()
            ],
        )
        changes = dict.fromkeys(known) | {each: move.position for each, move in moves.items()}
        if self.log_ranges.is_other_topic(known):
            return SeekPlan(changes, [None], result)
        return SeekPlan(changes, [size for size in passed_over if size != 0], result)

    def _move(self, partition: int, known: Positions, generation: int) -> _Move:
        old, log_range = known.get(partition), self.log_ranges.offsets[partition]
        new = PartitionPosition(
            self.offsets[partition], self.log_ranges.topic_id, generation=generation
        )
        if self.log_ranges.is_other_topic(known):
            return _Move(None, new, None, None)
        if old is None:  # nothing was read, so only what it would have read is passed over
            if self.starts_at_end and not known:
                return _Move(None, new, 0, 0)
            return _Move(None, new, 0, new.offset - (0 if known else log_range.start))
        if not gaps.is_readable(old) or self.before.get(partition, old).offset > log_range.stop:
            return _Move(old.offset, new, None, None)
        if self.target == "end":  # a reader that is still stopping may have seen a later end
            new = replace(new, offset=max(new.offset, old.offset))
        if new.offset < old.offset:
            return _Move(old.offset, new, old.in_doubt_end - new.offset, 0)
        if new.offset == old.offset:  # with its epoch, a truncation is still noticed
            new = replace(new, epoch=old.epoch)
        if new.offset < old.in_doubt_until:
            new = replace(new, in_doubt_until=old.in_doubt_until)
        return _Move(old.offset, new, 0, new.offset - old.offset)
