"""Sizing and sampling, on a passed-in clock."""

import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace_shared.models.results import Failure
from headrace_stream_window.window.period import Period
from headrace_stream_window.window.seconds import Counts, Second, Span
from headrace_stream_window.window.sizing import Budget
from tests.stream_window.simulation import Simulation
from tests.stream_window.streams import is_in

EVENT = b'{"n":1}'


def keys_of(count, among=10**6, seed=0):
    return [f"user-{key}" for key in random.Random(seed).choices(range(among), k=count)]


@given(
    st.builds(Budget, st.integers(1, 10**9), st.integers(10**6, 10**11), st.integers(1, 10**6)),
    st.floats(1, 10**5),
    st.floats(0, 1),
)
def test_any_rate_under_the_ceiling_fits_the_budget_for_5_to_30_minutes(budget, row_bytes, share):
    rate = budget.ceiling(row_bytes) * share
    seconds = budget.window_seconds(rate, row_bytes)
    assert 300 <= seconds <= 1800
    assert rate <= budget.max_events_per_second
    assert rate * seconds <= budget.rows * 1.000001
    assert rate * seconds * row_bytes <= budget.nbytes * 1.000001
    if seconds < 1800:
        assert rate * (seconds + 1) >= min(budget.rows, budget.nbytes / row_bytes) * 0.999999


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "seconds"), [(1, 1800), (5, 720), (12, 300)])
def test_the_window_holds_as_much_history_as_fits_the_budget(rate, seconds):
    stream = Simulation(row_budget=3600)
    for _ in range(seconds + 30):
        stream.flush([EVENT] * rate)
    window = stream.status.window
    assert (window.seconds, window.covered_seconds) == (seconds, seconds)
    assert (window.rows, window.sample_one_in) == (rate * seconds, 1)
    assert window.caption.startswith(f"last {seconds // 60} minutes · ")


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.integers(0, 1500), st.sampled_from([1, 3, 50, 10**6])), max_size=8),
    st.sampled_from(["auto", "key", "position"]),
    st.integers(1, 200),
)
def test_no_second_breaks_the_ceiling_and_every_message_is_accounted_for(seconds, by, ceiling):
    stream, produced = Simulation(max_events_per_second=ceiling, sample_by=by), Counter()
    for seed, (count, among) in enumerate(seconds):
        values = random.Random(seed).choices([EVENT, None, b"?"], [20, 1, 1], k=count)
        keys = keys_of(count, among, seed)
        produced.update(key for key, value in zip(keys, values, strict=True) if value == EVENT)
        assert stream.flush(values, keys).snapshot.buffer.seconds[-1].counts.kept <= ceiling
    status, shown = stream.status, stream.weighted_keys()
    assert status.received == sum(count for count, _ in seconds)
    assert (
        status.received == status.kept + status.sampled_away + status.malformed + status.tombstones
    )
    assert status.window.rows == len(shown)
    if status.window.sampled_by in ("key", None):
        one_in = status.window.sample_one_in
        assert Counter(key for key, _ in shown) == {
            key: count for key, count in produced.items() if is_in(key, one_in)
        }


@pytest.mark.slow
def test_n_rises_at_once_holds_steady_and_falls_slowly():
    stream, noise, levels = Simulation(max_events_per_second=100), random.Random(1), []

    def run(rate, seconds):
        for _ in range(seconds):
            count = round(rate * noise.uniform(0.9, 1.1))
            stream.flush([EVENT] * count, keys_of(count, seed=stream.now))
            levels.append(stream.snapshot.buffer.seconds[-1].level)

    run(390, 400)  # on the edge between 4 and 8
    assert levels[0] >= 2 and set(levels[20:]) == {3}
    run(50, 40)
    assert levels[-20] == 3 and levels[-1] == 0
    assert stream.status.window.sample_one_in == 8
    run(1, 1800)
    assert stream.status.window.sample_one_in == 1


def test_a_rate_just_under_the_ceiling_is_whole_again_after_a_burst():
    stream = Simulation(max_events_per_second=20).flush([EVENT] * 200)
    for _ in range(301):
        stream.flush([EVENT] * 19)
    assert stream.snapshot.buffer.seconds[-1].level == 0


@pytest.mark.parametrize("period", [2, 3, 16])
def test_sampling_by_position_falls_in_step_with_no_pattern(period):
    stream = Simulation(max_events_per_second=1000).flush({"n": n % period} for n in range(15_000))
    window, kept = stream.status.window, Counter(row["n"] for row in stream.rows())
    assert (window.sample_one_in, window.sampled_by) == (16, "position")
    assert all(kept[n] * 16 == pytest.approx(15_000 / period, rel=0.1) for n in range(period))


def test_a_key_that_breaks_the_ceiling_alone_is_thinned_and_the_others_stay_whole():
    busy = next(key for key in keys_of(1000) if is_in(key, 64))
    others = keys_of(2000, among=500, seed=1)
    stream = Simulation(max_events_per_second=400, sample_by="key")
    stream.flush([EVENT] * 6000, [busy] * 4000 + others)

    window, shown = stream.status.window, stream.weighted_keys()
    assert (window.sample_one_in, window.sampled_by) == (16, "mixed")
    assert sum(weight for key, weight in shown if key == busy) == pytest.approx(4000 * 16, rel=0.05)
    assert sorted(row for row in shown if row[0] != busy) == sorted(
        (key, 16) for key in others if is_in(key, 16)
    )
    assert "A few keys dominate" in stream.notices("from events")[0].text


def test_wide_messages_are_sampled_to_fit_the_bytes():
    stream = Simulation({"stream_window_mb": 6})
    for _ in range(320):
        stream.flush([b'{"text":"%b"}' % (b"x" * 2000)] * 30)
        assert sum(segment.nbytes for segment in stream.span.segments) <= 6 * 2**20
    window = stream.status.window
    assert (window.sample_one_in, window.sampled_by) == (4, "position")
    assert window.covered_seconds >= 300


def test_a_smaller_budget_trims_the_window_at_once():
    stream = Simulation()
    for _ in range(10):
        stream.flush([EVENT] * 100)
    stream.edit(row_budget=350)
    assert stream.status.window.rows == 300


def test_seconds_without_a_broker_are_not_covered_and_late_ones_are_not_a_burst():
    stream = Simulation(max_events_per_second=100).flush([EVENT] * 90)
    stream.flush([EVENT] * 270, after_seconds=3)
    assert (stream.status.window.sample_one_in, stream.status.window.covered_seconds) == (1, 4)
    stream.flush(failure=Failure(code="unreachable", detail="Down."))
    assert (stream.status.state, stream.status.window.covered_seconds) == ("error", 4)


def test_a_window_that_has_stopped_moving_says_so():
    stream = Simulation().flush([EVENT])
    assert stream.snapshot.failure_at(stream.now + 5) is None
    status = stream.snapshot.status(stream.now + 12)
    assert (status.state, status.error.code) == ("error", "stream_stalled")
    assert "12 seconds" in status.error.detail


@pytest.mark.parametrize(
    ("seconds", "counts", "level", "caption"),
    [
        (1, Counts(kept=1), 0, "last 1 second · 1 event"),
        (720, Counts(kept=3_140_000), 0, "last 12 minutes · 3.1M events"),
        (300, Counts(sampled_away=999_990), 2, "last 5 minutes · 1M events · sampled 1 in 4"),
        (90, Counts(kept=999, skipped=1250), 0, "last 90 seconds · 999 events · 1.2K skipped"),
    ],
)
def test_the_caption_tells_what_is_held(seconds, counts, level, caption):
    span = Span([Second(1, 1, counts, level), Second(seconds, 1)])
    assert Period(span, 1800).describe().caption == caption
