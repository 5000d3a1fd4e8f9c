"""Streams that share one cap, on a passed-in clock."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace_shared.core.notices import reasons_of
from headrace_shared.core.settings import MB
from headrace_stream_window.streams.memory import MemoryPools, MemoryShare, fair_limit
from tests.stream_window.simulation import Simulation

CAP = 16 * MB
WINDOWS = CAP * 3 // 4
BY_TEXT = {"r": {"group_by": ["text"], "measures": {"n": {"op": "count"}}}}


def text_of(nbytes, n=0):
    return b'{"text": "%b"}' % str(n).encode().ljust(nbytes, b"a")


def flush_and_save(stream, messages):
    stream.flush(messages)
    for minute in stream.snapshot.minutes:
        minute.is_stored = minute.is_closed


def written_bytes(stream):
    """What the blocks that it keeps alive really hold."""
    open_seconds = [second for minute in stream.snapshot.minutes for second in minute.seconds]
    ends = {}
    for segment in filter(
        None, (s.segment for s in (*stream.snapshot.buffer.seconds, *open_seconds))
    ):
        ends[segment.block] = max(ends.get(segment.block, 0), segment.offset + segment.nbytes)
    return sum(ends.values())


@settings(derandomize=True)
@given(st.integers(0, 1000), st.lists(st.integers(0, 1000), max_size=8))
def test_a_limit_is_at_least_an_even_part_and_wastes_nothing(capacity, others):
    limit = fair_limit(capacity, others)
    assert limit >= capacity // (len(others) + 1)
    fits = [
        each + sum(min(held, each) for held in others) <= capacity for each in (limit, limit + 1)
    ]
    assert fits == [True, False]


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2000))))
def test_reservations_never_pass_the_pool_nor_take_anothers_part(asks):
    memory = MemoryPools(8000)
    claims = [MemoryShare(memory).fetched for _ in range(4)]
    for who, wanted in asks:
        assert min(wanted, 125) <= claims[who].reserve(wanted) <= wanted
        assert sum(claim.held_bytes for claim in claims) <= 1000


@pytest.mark.slow
def test_wide_streams_share_the_cap_evenly_and_a_narrow_one_stays_complete():
    memory = MemoryPools(CAP)
    narrow, *wide = streams = [Simulation(memory=memory) for _ in range(4)]
    for second in range(900):
        flush_and_save(narrow, [{"n": second}])
        for stream in wide[: 1 + second // 150]:  # the first has filled up before the last comes
            flush_and_save(stream, [text_of(1000)] * 100)
        if second % 10 == 0:
            assert sum(map(written_bytes, streams)) <= WINDOWS

    assert (narrow.reasons("from events", 800), narrow.status.warnings) == ([], [])
    for stream in wide:
        assert stream.reasons("from events", 290) == ["sampled"]
        assert written_bytes(stream) > WINDOWS / 8
        assert "HEADRACE_STREAM_MEMORY_MB" in stream.status.warnings[0]


def test_a_window_that_is_cut_for_newcomers_says_what_it_still_covers():
    memory = MemoryPools(CAP)
    first = Simulation(memory=memory)
    for _ in range(200):
        flush_and_save(first, [text_of(1000)] * 20)
    assert first.reasons("from events", 190) == []

    newcomers = [MemoryShare(memory) for _ in range(5)]
    for share in newcomers:
        share.window.held_bytes = 2 * MB
    flush_and_save(first, [])

    covered = first.status.window.covered_seconds
    assert 0 < covered < 190 and len(first.rows()) == 20 * (covered - 1)
    assert first.reasons("from events", 190) == ["unwatched"]
    assert first.reasons("from events", covered) == []
    assert "HEADRACE_STREAM_MEMORY_MB" in first.status.warnings[0]
    for share in newcomers:
        share.close()
    assert first.share.window.fair_limit() == WINDOWS


def test_a_flush_that_is_too_large_to_unpack_is_a_true_sample():
    stream = Simulation(memory=MemoryPools(CAP), columns=[{"name": "n", "type": "integer"}])
    stream.flush([{"n": 0, "unread": "a" * 10_000}])
    stream.flush({"n": n, "unread": "a" * 10_000} for n in range(400))
    status = stream.status
    assert (status.received, status.skipped, status.window.sample_one_in) == (401, 0, 8)
    assert abs(stream.span.estimate_ratio - 1) < 0.1
    assert stream.reasons("select n from events", 2) == ["sampled"]


def test_a_message_for_which_there_is_no_memory_is_skipped():
    stream = Simulation(memory=MemoryPools(CAP)).flush([text_of(MB), *[text_of(5)] * 40])
    assert (stream.status.skipped, stream.status.kept) == (1, 40)
    assert stream.reasons("from events", 1) == ["skipped"]
    assert "HEADRACE_STREAM_MEMORY_MB" in stream.status.warnings[0]


@pytest.mark.slow
def test_minutes_that_cannot_be_saved_stay_in_bounds_and_say_what_they_lack():
    stream, noise = Simulation(memory=MemoryPools(CAP), rollups=BY_TEXT), random.Random(1)
    for _ in range(1500):
        stream.flush(text_of(2000, noise.random()) for _ in range(4))
        summary_bytes = sum(minute.summary_bytes for minute in stream.snapshot.minutes)
        assert stream.share.window.held_bytes <= WINDOWS and summary_bytes <= WINDOWS / 2

    result, totals = stream.rollup("r"), stream.rollup("totals")
    lacking = sum(step.skipped for step in result.coverage)
    assert lacking > 0 and sum(result.table["n"].to_pylist()) + lacking == 6000
    assert "skipped" in reasons_of(result.notices)
    assert (sum(totals.table["events"].to_pylist()), totals.notices) == (6000, [])
