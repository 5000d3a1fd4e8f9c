"""When an answer is complete, on a passed-in clock."""

import random

import pytest

from headrace_shared.core.notices import reasons_of
from headrace_shared.models.results import Failure
from headrace_stream_window.rollups.steps import Steps
from tests.stream_window.simulation import MIDNIGHT, Simulation
from tests.stream_window.test_rollup_logic import COUNT, of, rows, with_rollup

DOWN = Failure(code="unreachable", detail="Down.")
COUNTING = "select count(*) from events"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_a_complete_count_is_the_true_one_through_restarts_and_outages(seed):
    chance, stream, produced = random.Random(seed), Simulation(), {}
    for _ in range(12):
        if (mishap := chance.choice([None, None, "restart", "outage"])) == "restart":
            down = chance.choice([1, 2, 70])
            produced |= {stream.now + 1 + second: 1 for second in range(down)}
            stream.restart(down)
        elif mishap == "outage":
            for _ in range(down := chance.choice([1, 9])):
                produced[stream.flush(failure=DOWN).now] = 1
            stream.flush(skipped=down)
        for _ in range(quiet := chance.randrange(1, 70)):
            count = chance.randrange(3)
            produced[stream.flush([{}] * count).now] = count

        for seconds in (1, quiet, quiet + 1, quiet + 2, chance.randrange(1, 200)):
            truth = sum(count for at, count in produced.items() if at > stream.now - seconds)
            in_window = stream.snapshot.period(seconds, stream.now).span.rows
            in_totals = sum(row["events"] for row in rows(stream.rollup_of_last("totals", seconds)))
            for table, found in (("events", in_window), ("totals", in_totals)):
                reasons = stream.reasons(f"from {table}", seconds)
                assert found == truth or reasons
                assert seconds > quiet or not reasons


def test_the_second_in_which_a_stream_wakes_is_not_watched():
    stream = Simulation().restart(0.5).flush(after_seconds=0.5)
    assert stream.reasons(COUNTING, 1) == ["unwatched"]
    assert stream.flush().reasons(COUNTING, 1) == []


@pytest.mark.slow
def test_a_window_that_has_filled_stays_complete_as_its_length_changes():
    stream, chance = Simulation(row_budget=3600), random.Random(1)
    for _ in range(299):
        stream.flush([{}] * 12)
    assert stream.reasons(COUNTING) == ["unwatched"]
    for rate in [12, 12] + [chance.randrange(8) for _ in range(60)]:
        window = stream.flush([{}] * rate).status.window
        assert (stream.reasons(COUNTING), window.covered_seconds) == ([], window.seconds)
    assert stream.reasons(COUNTING, 600) == ["unwatched"]
    stream.edit(row_budget=100)
    assert stream.reasons(COUNTING) == ["unwatched"]


def test_new_columns_start_the_period_again():
    stream = Simulation().flush([{"n": 1}]).flush([{"n": 0.5}])
    stream.state.infer()
    assert (stream.flush().reasons(COUNTING, 1), stream.reasons(COUNTING, 2)) == ([], ["unwatched"])


def test_a_fault_marks_only_the_periods_that_hold_it():
    stream = Simulation(max_events_per_second=10).flush([{}] * 100)
    stream.flush([b"?"] * 80).flush(has_break=True).flush()
    assert stream.reasons(COUNTING, 1) == []
    assert stream.reasons(COUNTING, 2) == ["skipped"]
    assert stream.reasons(COUNTING, 4) == ["sampled", "skipped", "malformed"]
    assert stream.reasons("from totals", 2) == ["unwatched"]


def test_a_read_that_fails_briefly_leaves_no_gap_even_across_a_minute():
    stream = Simulation()
    for _ in range(59):
        stream.flush()
    stream.flush(failure=DOWN).flush(failure=DOWN).flush([{}])
    totals = stream.rollup("totals")
    assert ([step.seconds for step in totals.coverage], totals.notices) == ([60, 2], [])


def test_a_restart_inside_the_open_minute_makes_a_lower_bound():
    stream = with_rollup(n=COUNT, mean=of("avg")).flush([{"v": 1}])
    assert stream.rollup("r").accuracy == {"n": "exact", "mean": "exact"}
    result = stream.restart(1).flush([{"v": 1}]).rollup("r")
    assert result.accuracy == {"n": "lower_bound", "mean": "estimated"}
    assert reasons_of(result.notices) == ["unwatched"]


def test_a_period_longer_than_the_window_has_whole_minutes_and_says_so():
    stream = Simulation().flush([{}]).flush([{}]).next_minute().flush()
    stream.edit(columns=[{"name": "n", "type": "integer"}])
    [notice] = stream.notices("from totals", 60)
    assert (notice.code.effect, "first minute" in notice.text) == ("note", True)
    assert rows(stream.rollup_of_last("totals", 60))[0]["events"] == 2


def test_more_than_a_day_is_not_kept():
    day = 24 * 3600
    assert not Steps.between(MIDNIGHT - day, None, 60, MIDNIGHT).starts_too_early
    assert Steps.between(MIDNIGHT - day - 1, None, 60, MIDNIGHT).starts_too_early


@pytest.mark.parametrize(
    ("sql", "reasons"),
    [
        ("select count(*), max(shop.city) from events", []),
        ("select * exclude (v, shop) from events", []),
        ("select sum(v) from events", ["mistyped"]),
        ("select count(*) from events where shop.id > 1", ["mistyped"]),
        ("select e.shop.id from events e", ["mistyped"]),
        ("select shop from events", ["mistyped"]),
        ("select shop.* from events", ["mistyped"]),
        ("select sum(n) from r", []),
        ("select sum(total) from r", ["mistyped"]),
        ("select sum(lacking) from r", ["values_lost"]),
        ("select sum(events) from totals", []),
    ],
)
def test_a_fault_in_a_column_marks_only_the_queries_that_read_it(sql, reasons):
    stream = with_rollup([], {"columns": None}, n=COUNT, total=of("sum"), lacking=of("sum", "x"))
    stream.flush([{"v": 1, "shop": {"id": 1, "city": "Oslo"}}])
    assert stream.flush([{"v": "?", "shop": {"id": "?"}}]).reasons(sql, 2) == reasons


def test_numbers_in_an_inferred_text_column_are_not_silently_ordered_as_text():
    events = [{"v": "none"}, {"v": 9}, {"v": 10}]
    stream = with_rollup([], {"columns": None}, most=of("max")).flush(events)
    assert stream.reasons("select max(v) from events", 1) == ["ambiguous"]
    assert stream.reasons("select v, try_cast(v as int) from events", 1) == []
    assert rows(stream.rollup("r"))[0]["most"] is None

    chosen = Simulation(columns=[{"name": "v", "type": "text"}]).flush(events)
    assert chosen.reasons("select max(v) from events", 1) == []


@pytest.mark.parametrize(
    ("sql", "reasons"),
    [
        ("select max(props.qty) from events", ["ambiguous"]),
        ("select e.props -> 'qty' as q from events e order by q", ["ambiguous"]),
        ("select sizes[0] from events order by 1", ["ambiguous"]),
        ("select max(props.qty::int), max(unset) from events", []),
        ("select * from events where props.qty > 9 order by _offset", []),
    ],
)
def test_numbers_inside_json_are_not_silently_ordered_as_text(sql, reasons):
    stream = Simulation().flush([{"props": {}, "sizes": [9], "unset": None}])
    assert stream.flush([{"props": {"qty": 9}}, {"props": {"qty": 10}}]).reasons(sql, 2) == reasons


@pytest.mark.parametrize(
    ("sql", "reasons"),
    [
        ("select * from r", []),
        ("select sum(n) from r", []),
        ("select g, n from r", ["values_lost"]),
        ("select sum(n) from r where g = '7'", ["values_lost"]),
    ],
)
def test_folded_groups_mark_the_queries_that_go_by_group(sql, reasons):
    stream = with_rollup(["g"], n=COUNT).flush({"g": str(n)} for n in range(1001))
    assert stream.reasons(sql) == reasons


def test_a_weighted_figure_with_events_missing_is_an_estimate():
    measures = {"n": COUNT, "sum": of("sum"), "keys": of("distinct", "_key"), "max": of("max")}
    stream = with_rollup([], {"max_events_per_second": 100}, **measures)
    stream.flush([{"v": 1}] * 400, [f"k{n}" for n in range(400)], skipped=1)
    expected = dict.fromkeys(measures, "estimated") | {"max": "lower_bound"}
    assert stream.rollup("r").accuracy == expected
    assert stream.rollup("totals").accuracy == {"events": "lower_bound"}
