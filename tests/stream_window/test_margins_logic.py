"""Busy keys and the margins of rollups, on a passed-in clock."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from headrace_stream_window.rollups.merge import roll_up
from headrace_stream_window.rollups.steps import Steps
from headrace_stream_window.window.busy_keys import MAX_KEYS, KeyCounts
from headrace_stream_window.window.ranks import key_ranks
from tests.stream_window.simulation import MIDNIGHT, Simulation
from tests.stream_window.streams import is_in
from tests.stream_window.traffic import ROLLUPS, Traffic

TRIALS = 40


def over_two_minutes(traffic, count=5000, **fields):
    """Two seconds of traffic on each side of a minute's end."""
    stream = Simulation(**{"max_events_per_second": count // 10, "rollups": ROLLUPS, **fields})
    stream.flush(after_seconds=58)
    for _ in range(4):
        traffic.send(stream, count)
    return stream


@pytest.mark.slow
@pytest.mark.parametrize("keys", [200, 10_000])
@pytest.mark.parametrize("distribution", ["equal", "lognormal", "zipf"])
def test_totals_are_close_to_the_truth_and_their_margins_contain_it(distribution, keys):
    errors, margins = [], []
    for seed in range(TRIALS):
        traffic = Traffic(distribution, keys, seed)
        stream = over_two_minutes(traffic)
        assert stream.span.one_in >= 16 and stream.span.rows <= 4 * 500
        result = stream.rollup("r", 60)
        for name, truth in (("n", traffic.counts.total()), ("s", traffic.sums.total())):
            errors.append(abs(result.table[name][0].as_py() / truth - 1))
            margins.append(result.margins[name][0].as_py() / truth)
    assert np.mean(np.array(errors) <= 0.1) >= 0.95
    assert np.mean(np.array(errors) <= margins) >= 0.9
    assert np.median(margins) < 0.1  # a margin that is always wide would contain anything


def test_auto_is_the_sample_by_key_when_no_key_is_busy():
    auto, key = (over_two_minutes(Traffic("equal", 10**6), sample_by=by) for by in ("auto", "key"))
    assert auto.weighted_keys() == key.weighted_keys()
    assert auto.status.window.sampled_by == "key"


def test_a_busy_key_has_weight_one_inside_the_sample_and_is_added_outside_it():
    names = [f"busy-{n}" for n in range(1000)]
    inside = next(key for key in names if is_in(key, 64))
    outside = next(key for key in names if not is_in(key, 2))
    light = [f"light-{n}" for n in range(6000)]
    keys = [inside] * 200 + [outside] * 4000 + light
    stream = Simulation(max_events_per_second=1000).flush([{}] * len(keys), keys)

    window, shown = stream.status.window, stream.weighted_keys()
    assert (window.sample_one_in, window.sampled_by, window.rows) == (16, "mixed", len(shown))
    assert window.rows <= 1000
    assert Counter(row for row in shown if row[0] != outside) == {(inside, 1): 200} | {
        (key, 16): 1 for key in light if is_in(key, 16)
    }
    assert sum(weight for key, weight in shown if key == outside) == pytest.approx(4000, rel=0.02)


def test_a_burst_does_not_spoil_the_totals_of_the_quiet_time_before_it():
    stream, quiet = Simulation(max_events_per_second=400), Traffic("zipf", 20)
    for _ in range(20):
        quiet.send(stream, 300)
    stream.flush([{}] * 5000, [f"burst-{n}" for n in range(5000)])
    assert stream.span.one_in == 16
    before = [weight for key, weight in stream.weighted_keys() if not key.startswith("burst")]
    assert sum(before) == pytest.approx(6000, rel=0.02)


def test_a_rollup_by_key_has_the_exact_counts_of_the_keys_in_the_sample():
    by_key = {"r": {"group_by": ["_key"], "measures": {"n": {"op": "count"}}}}
    stream = Simulation(max_events_per_second=500, rollups=by_key)
    traffic = Traffic("equal", 200).send(stream, 5000)
    result, one_in = stream.rollup("r"), stream.span.one_in
    counts = {row["_key"]: row["n"] for row in result.table.to_pylist()}
    assert counts == {key: n for key, n in traffic.counts.items() if is_in(key, one_in)}
    assert (result.accuracy["n"], set(result.margins["n"].to_pylist())) == ("exact", {0})


def test_distinct_keys_are_scaled_up_from_the_sample_without_the_added_keys():
    keys = {"r": {"measures": {"keys": {"op": "distinct", "column": "_key", "exact": True}}}}
    stream = Simulation(max_events_per_second=500, rollups=keys)
    traffic = Traffic("equal", 200).send(stream, 5000)
    one_in = stream.span.one_in
    expected = one_in * sum(is_in(key, one_in) for key in traffic.counts)
    assert stream.rollup("r").table["keys"].to_pylist() == [expected]


def test_a_steps_margin_allows_for_keys_that_recur_and_for_keys_that_do_not():
    def growth(traffic_of):
        stream = Simulation(max_events_per_second=500, sample_by="key", rollups=ROLLUPS)
        for minute in range(4):
            traffic_of(minute).send(stream.next_minute(), 5000)
        each = stream.rollup("r").margins["n"].to_pylist()
        [step] = stream.rollup("r", 60).margins["n"].to_pylist()
        return step / np.mean(each)

    same_keys = Traffic("equal", 800)
    assert growth(lambda _: same_keys) == pytest.approx(4, rel=0.25)
    assert growth(lambda minute: Traffic("equal", 800, minute)) == pytest.approx(2, rel=0.25)


def test_unsampled_rollups_and_totals_have_a_margin_of_zero():
    stream = Simulation(max_events_per_second=500, rollups=ROLLUPS)
    traffic = Traffic("zipf", 200).send(stream, 100).send(stream.next_minute(), 5000)
    first, second = stream.rollup("r").margins["s"].to_pylist()
    assert (first, stream.rollup("r", 60).margins["s"].to_pylist()) == (0, [second]) and second > 0
    totals = stream.rollup("totals", 60)
    assert totals.table["events"].to_pylist() == [traffic.counts.total()]
    assert totals.margins["events"].to_pylist() == [0]


def test_a_step_has_no_margin_once_its_sketches_are_dropped_but_its_minutes_do():
    stream = over_two_minutes(Traffic("equal", 10**6))
    plan = stream.snapshot.plans["r"]
    partials = [minute.partial(plan) for minute in stream.snapshot.minutes]
    dropped = [replace(p, summary=replace(p.summary, sketches=None)) for p in partials]

    def margins(given, step_minutes):
        steps = Steps.between(MIDNIGHT, None, step_minutes, stream.now)
        return roll_up(plan, given, steps).margins["n"].to_pylist()

    assert margins(dropped, 1) == margins(partials, 1) and all(margins(partials, 60))
    assert margins(dropped, 60) == margins([*dropped[:-1], partials[-1]], 60) == [None]


def test_counting_keys_takes_bounded_memory_and_still_finds_the_busy_one():
    counts, busy = KeyCounts(), key_ranks([b"busy"])
    for second in range(4):
        counts.move_to(second)
        others = np.random.default_rng(second).integers(0, 2**64, MAX_KEYS, np.uint64)
        counts.add(np.concatenate([others, others, busy.repeat(5000)]), keyless=0)
        limits = counts.limits()
        assert len(limits.ranks) <= MAX_KEYS
        assert limits.of(busy)[0] < 4 < limits.of(others).min()
