"""The rules for gaps and restores, with no broker."""

import random

import pytest
from msgspec.structs import replace

from headrace_ingest_writer.inputs.kafka import gaps, positions, restores
from headrace_ingest_writer.inputs.kafka.positions import LogRanges, PartitionPosition
from headrace_shared.kafka.batches import NO_EPOCH, UnreadableBatch
from headrace_shared.kafka.fetch import Diverged, OutOfRange

AT_50 = PartitionPosition(50, "id", epoch=3)


def log_ranges(*held, topic_id="id"):
    return LogRanges(topic_id, dict(enumerate(held)), {})


def test_a_position_that_an_earlier_release_stored_is_read():
    stored = {"topic/t/0": {"offset": 7, "topic_id": None}, "topic/t/1": None, "source": {"a": 1}}

    assert positions.from_stored("t", stored) == {0: PartitionPosition(7, None)}


@pytest.mark.parametrize(
    ("fault", "then", "later", "code", "offset", "epoch", "size"),
    [
        (Diverged(3, 20), range(90), range(99), "log_truncated", 20, 3, None),
        (Diverged(3, 20), range(90), range(30, 99), "log_truncated", 30, NO_EPOCH, None),
        (Diverged(2, 70), range(90), range(99), "log_truncated", 50, 2, None),
        (OutOfRange(), range(20), range(99), "log_truncated", 20, NO_EPOCH, None),
        (OutOfRange(), range(90), range(99), "log_truncated", 50, NO_EPOCH, None),
        (OutOfRange(), range(60, 90), range(70, 99), "offsets_removed", 70, NO_EPOCH, 20),
        (UnreadableBatch(0, 50, 55, ""), range(90), range(99), "unreadable_batch", 55, NO_EPOCH, 5),
        (
            UnreadableBatch(0, 50, 999, ""),
            range(60),
            range(60),
            "unreadable_batch",
            60,
            NO_EPOCH,
            10,
        ),
    ],
)
def test_where_skipping_goes_on(fault, then, later, code, offset, epoch, size):
    gap = gaps.diagnose(0, AT_50, fault, log_ranges(then))

    moved = gaps.skip_gaps({0: replace(AT_50, gap=gap), 1: AT_50}, log_ranges(later, range(99)))

    assert gap.code == code
    assert moved == ({0: PartitionPosition(offset, "id", epoch, generation=1)}, [size])


def test_a_broker_with_no_topic_ids_is_read_again_from_the_start():
    gap = gaps.diagnose(
        0, PartitionPosition(50, None), OutOfRange(), log_ranges(range(5, 20), topic_id=None)
    )

    assert (gap.code, gap.resume_at, gaps.is_worth_retrying(gap)) == ("topic_replaced", 5, False)


def test_skipping_leaves_a_partition_that_is_in_the_new_topic_already():
    known = {0: AT_50, 1: PartitionPosition(9, "old"), 2: PartitionPosition(9, "old")}

    moved, _ = gaps.skip_gaps(known, log_ranges(range(99), range(99)))

    assert moved == {1: PartitionPosition(0, "id", generation=1), 2: None}


@pytest.mark.parametrize("metadata", ["", "7", "{}", '{"owner": "a tool"}'])
@pytest.mark.parametrize(
    ("position", "offset", "has_batches", "is_held"),
    [
        (AT_50, 90, False, False),
        (AT_50, 50, True, False),
        (PartitionPosition(50, "id", generation=1), 90, False, False),
        (PartitionPosition(50, "id"), 40, True, False),
        (PartitionPosition(50, "id"), 50, False, False),
        (PartitionPosition(50, "id"), 50, True, True),
        (PartitionPosition(50, "id"), 90, False, True),
    ],
)
def test_an_offset_with_no_mark_counts_only_against_an_earlier_releases_positions(
    metadata, position, offset, has_batches, is_held
):
    marks = {0: restores.from_metadata(offset, metadata)}

    assert bool(restores.detect_restore({0: position}, marks, has_batches=has_batches)) == is_held


def history(chance, loses_marks):
    """The saved positions, the partitions with a batch, and the group's marks, after each step."""
    current, marks, in_flight = dict.fromkeys((0, 1), PartitionPosition(0, "id")), {}, set()
    marks |= current
    for _ in range(30):
        partition = chance.randrange(2)
        position = current[partition]
        if partition in in_flight:
            in_flight.remove(partition)
            mark = position
        elif chance.random() < 0.2:  # an admin moves it back
            offset = chance.randint(0, position.offset)
            mark = current[partition] = PartitionPosition(
                offset, "id", generation=position.generation + 1
            )
        else:
            current[partition] = position.read_to(position.offset + chance.randint(1, 9), 0, "id")
            in_flight.add(partition)
            mark = restores.in_flight(position, current[partition])
        if not (loses_marks and chance.random() < 0.5):
            marks[partition] = restores.from_metadata(mark.offset, restores.to_metadata(mark))
        yield dict(current), set(in_flight), dict(marks)


@pytest.mark.parametrize("seed", range(20))
def test_a_stale_group_never_looks_like_a_restore(seed):
    steps = list(history(random.Random(seed), loses_marks=True))

    for now, (current, in_flight, _) in enumerate(steps):
        for _, _, marks in steps[: now + 1]:
            assert not restores.detect_restore(current, marks, has_batches=bool(in_flight))


@pytest.mark.parametrize("seed", range(20))
def test_every_copy_that_would_send_again_is_held_and_goes_on_past_all_that_was_sent(seed):
    *earlier, (latest, _, marks) = history(random.Random(seed), loses_marks=False)

    for current, in_flight, _ in (step for step in earlier if step[0] != latest):
        held = restores.detect_restore(current, marks, has_batches=bool(in_flight))
        assert restores.blocking_error(held)
        for choice, goal in ("consumer_group", latest), ("saved", current):
            going_on = restores.resolved(held, choice)
            assert not restores.detect_restore(going_on, marks, has_batches=bool(in_flight))
            for each, position in going_on.items():
                assert max(position.offset, position.in_doubt_until) == goal[each].offset
