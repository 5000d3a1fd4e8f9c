"""The rules for gaps and restores, with no broker."""

import random

import pytest
from msgspec.structs import replace

from headrace_ingest_writer.inputs import restores
from headrace_ingest_writer.inputs.kafka import gaps, offsets
from headrace_ingest_writer.inputs.kafka.offsets import Extent, Place
from headrace_shared.kafka.batches import NO_EPOCH, UnreadableBatch

AT_50 = Place(50, "id", epoch=3)


def extent(*held, topic_id="id"):
    return Extent(topic_id, dict(enumerate(held)), {})


def test_a_position_that_an_earlier_release_stored_is_read():
    stored = {"topic/t/0": {"offset": 7, "topic_id": None}, "topic/t/1": None, "source": {"a": 1}}

    assert offsets.places_in("t", stored) == {0: Place(7, None)}


@pytest.mark.parametrize(
    ("fault", "then", "later", "code", "offset", "epoch", "size"),
    [
        (gaps.Diverged(3, 20), range(90), range(99), "log_truncated", 20, 3, None),
        (gaps.Diverged(3, 20), range(90), range(30, 99), "log_truncated", 30, NO_EPOCH, None),
        (gaps.Diverged(2, 70), range(90), range(99), "log_truncated", 50, 2, None),
        (gaps.OutOfRange(), range(20), range(99), "log_truncated", 20, NO_EPOCH, None),
        (gaps.OutOfRange(), range(90), range(99), "log_truncated", 50, NO_EPOCH, None),
        (gaps.OutOfRange(), range(60, 90), range(70, 99), "offsets_removed", 70, NO_EPOCH, 20),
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
    hold = gaps.judged(0, AT_50, fault, extent(then))

    moved = gaps.past_the_gaps({0: replace(AT_50, hold=hold), 1: AT_50}, extent(later, range(99)))

    assert hold.code == code
    assert moved == ({0: Place(offset, "id", epoch, generation=1)}, [size])


def test_a_broker_with_no_topic_ids_is_read_again_from_the_start():
    hold = gaps.judged(0, Place(50, None), gaps.OutOfRange(), extent(range(5, 20), topic_id=None))

    assert (hold.code, hold.resume_at, gaps.may_heal(hold)) == ("topic_replaced", 5, False)


def test_skipping_leaves_a_partition_that_is_in_the_new_topic_already():
    known = {0: AT_50, 1: Place(9, "old"), 2: Place(9, "old")}

    moved, _ = gaps.past_the_gaps(known, extent(range(99), range(99)))

    assert moved == {1: Place(0, "id", generation=1), 2: None}


@pytest.mark.parametrize("metadata", ["", "7", "{}", '{"owner": "a tool"}'])
@pytest.mark.parametrize(
    ("place", "offset", "has_batches", "is_held"),
    [
        (AT_50, 90, False, False),
        (AT_50, 50, True, False),
        (Place(50, "id", generation=1), 90, False, False),
        (Place(50, "id"), 40, True, False),
        (Place(50, "id"), 50, False, False),
        (Place(50, "id"), 50, True, True),
        (Place(50, "id"), 90, False, True),
    ],
)
def test_an_offset_with_no_mark_counts_only_against_an_earlier_releases_places(
    metadata, place, offset, has_batches, is_held
):
    marks = {0: restores.decoded(offset, metadata)}

    assert bool(restores.newly_held({0: place}, marks, has_batches=has_batches)) == is_held


def history(chance, loses_marks):
    """The ledger's places, the partitions with a batch and the group's marks, after each step."""
    places, marks, under_way = dict.fromkeys((0, 1), Place(0, "id")), {}, set()
    marks |= places
    for _ in range(30):
        partition = chance.randrange(2)
        place = places[partition]
        if partition in under_way:
            under_way.remove(partition)
            mark = place
        elif chance.random() < 0.2:  # an admin moves it back
            offset = chance.randint(0, place.offset)
            mark = places[partition] = Place(offset, "id", generation=place.generation + 1)
        else:
            places[partition] = place.read_to(place.offset + chance.randint(1, 9), 0, "id")
            under_way.add(partition)
            mark = restores.under_way(place, places[partition])
        if not (loses_marks and chance.random() < 0.5):
            marks[partition] = restores.decoded(mark.offset, restores.encoded(mark))
        yield dict(places), set(under_way), dict(marks)


@pytest.mark.parametrize("seed", range(20))
def test_a_stale_group_never_looks_like_a_restore(seed):
    steps = list(history(random.Random(seed), loses_marks=True))

    for now, (places, under_way, _) in enumerate(steps):
        for _, _, marks in steps[: now + 1]:
            assert not restores.newly_held(places, marks, has_batches=bool(under_way))


@pytest.mark.parametrize("seed", range(20))
def test_every_copy_that_would_send_again_is_held_and_goes_on_past_all_that_was_sent(seed):
    *earlier, (latest, _, marks) = history(random.Random(seed), loses_marks=False)

    for places, under_way, _ in (step for step in earlier if step[0] != latest):
        held = restores.newly_held(places, marks, has_batches=bool(under_way))
        assert restores.held_up(held)
        for choice, goal in ("consumer_group", latest), ("saved", places):
            going_on = restores.resolved(held, choice)
            assert not restores.newly_held(going_on, marks, has_batches=bool(under_way))
            for each, place in going_on.items():
                assert max(place.offset, place.doubt_until) == goal[each].offset
