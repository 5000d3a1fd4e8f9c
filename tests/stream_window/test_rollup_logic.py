"""Rollups beside a plain count of the same events, on a passed-in clock."""

import json
import random
from collections import defaultdict
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace_shared.core.notices import reasons_of, warnings_of
from headrace_shared.core.settings import Settings
from headrace_shared.state.database import open_database
from headrace_shared.state.leases import LeaseLost, Leases
from headrace_stream_window.query.rollup_reader import RollupReader
from headrace_stream_window.rollups.steps import Steps
from headrace_stream_window.storage import tables
from headrace_stream_window.storage.store import Origin, Storage
from headrace_stream_window.storage.tables import MIGRATIONS
from tests.stream_window.simulation import MIDNIGHT, Simulation
from tests.stream_window.streams import is_in

COLUMNS = [{"name": "g", "type": "text"}, {"name": "v", "type": "integer"}]
COUNT = {"op": "count"}


def of(op, column="v", **more):
    return {"op": op, "column": column, **more}


def with_rollup(group_by=(), fields=None, **measures):
    rollups = {"r": {"group_by": list(group_by), "measures": measures}}
    return Simulation(**{"columns": COLUMNS, "rollups": rollups, **(fields or {})})


def rows(result):
    return result.table.drop_columns("minute").to_pylist()


EVENT = st.fixed_dictionaries(
    {
        "g": st.sampled_from([None, "other", "", "a"]),
        "v": st.none() | st.integers(-5, 5) | st.sampled_from([2**63 - 1, -(2**63)]),
    }
)


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.integers(1, 90), st.lists(EVENT, max_size=8)), max_size=6),
    st.sampled_from([1, 2, 60]),
)
def test_every_measure_equals_a_plain_count(flushes, step):
    stream = with_rollup(
        ["g"],
        n=COUNT,
        positive=COUNT | {"where": of("gt", value=0)},
        **{op: of(op) for op in ("count", "sum", "min", "max", "avg", "distinct")},
        texts=of("distinct", "g"),
        first=of("min", "g"),
        ends=of("quantiles", quantiles=[0, 1]),
    )
    seen = defaultdict(list)
    for pause, events in flushes:
        stream.flush(events, after_seconds=pause)
        for event in events:
            seen[stream.now // 60 // step * step * 60, event["g"]].append(event["v"])

    found = stream.rollup("r", step).table.to_pylist()
    assert len(found) == len(seen)
    for row in found:
        every = seen[row.pop("minute").timestamp(), row["g"]]
        values = [value for value in every if value is not None]
        assert row == {
            "g": row["g"],
            "is_other": False,
            "n": len(every),
            "positive": sum(value > 0 for value in values),
            "count": len(values),
            "sum": sum(values) if values else None,
            "min": min(values, default=None),
            "max": max(values, default=None),
            "avg": pytest.approx(sum(values) / len(values)) if values else None,
            "distinct": len(set(values)),
            "texts": int(row["g"] is not None),
            "first": row["g"],
            "ends": {"p0": float(min(values)), "p100": float(max(values))} if values else None,
        }


@pytest.mark.parametrize(
    ("kind", "values", "op", "value", "matches"),
    [
        ("integer", [1, 2, 3], "ne", 2, 2),
        ("integer", [1, 2, 3], "lt", 2.5, 2),
        ("integer", [2**53, 2**53 + 1], "eq", "9007199254740993", 1),
        ("integer", [1, 2, 3], "in", [], 0),
        ("integer", [1, 2, 3], "is_null", None, 1),
        ("float", [0.1, 0.2], "le", 0.1, 1),
        ("decimal", ["2.50", "2.51"], "in", [2.5, 7], 1),
        ("text", ["ab", "ba", "5"], "starts_with", "a", 1),
        ("text", ["ab", "ba", "5"], "contains", "a", 2),
        ("text", ["ab", "ba", "5"], "matches", "a$", 1),
        ("text", ["ab", "ba", "5"], "eq", 5, 1),
        ("boolean", [True, False], "eq", True, 1),
        ("date", ["2026-01-01", "2026-03-01"], "between", ["2026-01-01", "2026-02-01"], 1),
        ("timestamptz", ["2026-01-01T00:00:00Z"], "ge", "2026-01-01T01:00:00+01:00", 1),
        ("json", ["x", 1], "eq", "x", 1),
    ],
)
def test_where(kind, values, op, value, matches):
    columns = {"columns": [{"name": "v", "type": kind}]}
    stream = with_rollup(["v"], columns, n=COUNT | {"where": of(op, value=value)}, d=of("distinct"))
    stream.flush({"v": each} for each in [*values, None])
    assert sum(row["n"] for row in rows(stream.rollup("r"))) == matches


def test_a_decimal_sum_keeps_every_digit():
    columns = {"columns": [{"name": "v", "type": "decimal"}]}
    stream = with_rollup([], columns, total=of("sum")).flush([b'{"v":98765432.9876543219}'] * 3)
    assert rows(stream.rollup("r"))[0]["total"] == Decimal("296296298.9629629657")


def test_the_tail_is_one_visible_row_and_makes_a_merged_group_a_lower_bound():
    stream = with_rollup(["g"], n=COUNT, values=of("distinct"))
    stream.flush({"g": f"g{n}", "v": n} for n in range(1200))
    stream.flush({"g": f"g{n}", "v": n} for n in range(200, 1200))
    *named, other = rows(stream.rollup("r"))
    assert {row["g"] for row in named} == {f"g{n}" for n in range(200, 1200)}
    assert other == {"g": None, "is_other": True, "n": 200, "values": 200}
    assert stream.rollup("r").accuracy == {"n": "exact", "values": "approximate"}

    hour = stream.next_minute().flush([{"g": "g0"}, {"g": None}]).rollup("r", 60)
    assert sum(row["n"] for row in rows(hour)) == 2202
    assert {row["is_other"]: row["n"] for row in rows(hour) if not row["g"]} == {
        True: 200,
        False: 1,
    }
    assert hour.accuracy == {"n": "lower_bound", "values": "lower_bound"}
    assert reasons_of(hour.notices) == ["values_lost"]


@pytest.mark.parametrize(("groups", "values"), [(3, 40), (200, 40), (200, 10**6)])
def test_distinct_counts_hold_for_few_groups_and_values_or_many(groups, values):
    chance, truth = random.Random(groups + values), defaultdict(set)
    events = [
        {"g": str(chance.randrange(groups)), "v": chance.randrange(values)} for _ in range(600)
    ]
    for event in events:
        truth[event["g"]].add(event["v"])

    stream = with_rollup(["g"], hll=of("distinct"), exact=of("distinct", exact=True)).flush(events)

    assert {row["g"]: (row["hll"], row["exact"]) for row in rows(stream.rollup("r"))} == {
        group: (len(seen), len(seen)) for group, seen in truth.items()
    }


def test_an_hour_has_its_own_distinct_count_and_quantiles():
    stream = with_rollup(hll=of("distinct"), exact=of("distinct", exact=True), q=of("quantiles"))
    for start in (0, 5000, 10_000):
        stream.flush(b'{"v":%d}' % n for n in range(start, start + 10_000)).next_minute()
    assert [row["exact"] for row in rows(stream.rollup("r"))] == [10_000] * 3
    assert stream.rollup("r").notices == []

    hour = stream.rollup("r", 60)
    [row] = rows(hour)
    assert (row["hll"], row["exact"]) == (pytest.approx(20_000, rel=0.05), None)
    assert row["q"]["p50"] == pytest.approx(10_000, rel=0.05)
    assert hour.accuracy == {"hll": "approximate", "exact": "unavailable", "q": "approximate"}


def test_under_sampling_measures_are_weighted_and_say_how_far_they_hold():
    measures = {op: of(op) for op in ("sum", "avg", "min", "max", "distinct", "quantiles")}
    stream = with_rollup(
        [], {"max_events_per_second": 6000}, n=COUNT, keys=of("distinct", "_key"), **measures
    )
    stream.flush([b'{"v":1}'] * 6000, [f"k{n}" for n in range(6000)]).next_minute()
    stream.flush([b'{"v":3}'] * 18_000, [f"k{n}" for n in range(3000, 21_000)])

    hour = stream.rollup("r", 60)
    [row] = rows(hour)
    assert [row["n"], row["sum"], row["keys"], row["avg"]] == pytest.approx(
        [24_000, 60_000, 21_000, 2.5], rel=0.05
    )
    assert row["quantiles"]["p50"] == 3
    bounded = dict.fromkeys(["max", "distinct"], "lower_bound")
    assert hour.accuracy == dict.fromkeys(hour.accuracy, "estimated") | bounded
    assert reasons_of(hour.notices) == ["sampled"]
    assert [(step.events, step.sample_one_in) for step in stream.rollup("r").coverage] == [
        (6000, 1),
        (18_000, 4),
    ]
    totals = stream.rollup("totals", 60)
    assert (rows(totals)[0]["events"], totals.accuracy) == (24_000, {"events": "exact"})


def test_grouped_by_key_each_key_has_its_own_count():
    stream = with_rollup(["_key"], {"max_events_per_second": 200}, n=COUNT)
    result = stream.flush([{}] * 1000, [f"k{n % 200}" for n in range(1000)]).rollup("r")
    assert {row["n"] for row in rows(result)} == {5}
    assert (result.accuracy, reasons_of(result.notices)) == ({"n": "exact"}, ["sampled"])


def test_skipped_events_and_mistyped_values_make_a_lower_bound():
    stream = with_rollup(n=COUNT, total=of("sum")).flush([{"v": 1}, {"v": 0.4}])
    assert stream.rollup("r").accuracy == {"n": "exact", "total": "lower_bound"}
    result = stream.next_minute().flush(skipped=7).rollup("r")
    assert (result.accuracy["n"], result.coverage[-1].skipped) == ("lower_bound", 7)
    assert reasons_of(result.notices) == ["skipped", "mistyped"]


def test_sixty_events_then_silence_close_the_minute_once():
    stream = Simulation()
    for n in range(60):
        stream.flush([{"n": n}])
    stream.flush().next_minute().flush(after_seconds=125)
    assert [minute.is_closed for minute in stream.snapshot.minutes[1:]] == [True, True, False]
    totals = stream.rollup("totals")
    assert rows(totals) == [{"is_other": False, "events": 60}]
    seen = [(step.seconds, step.events) for step in totals.coverage]
    assert seen == [(60, 60), (60, 0), (0, 0), (0, 0), (5, 0)]
    labels = [step.accuracy["events"] for step in totals.coverage]
    assert labels == ["exact", "exact", "lower_bound", "lower_bound", "exact"]


def test_an_edit_keeps_the_history_of_each_measure_that_means_the_same():
    stream = with_rollup(["g"], n=COUNT).flush([{"g": "a", "v": 2}]).next_minute()
    stream.flush([{"g": "a", "v": 3}])
    stream.edit(rollups={"r": {"group_by": ["g"], "measures": {"count": COUNT, "sum": of("sum")}}})
    result = stream.rollup("r")
    assert [(row["count"], row["sum"]) for row in rows(result)] == [(1, None), (1, 3)]
    assert [step.accuracy["sum"] for step in result.coverage] == ["unavailable", "exact"]
    assert rows(stream.rollup("r", 60))[0]["sum"] is None

    stream.edit(rollups={"r": {"group_by": ["v"], "measures": {"n": COUNT}}})
    assert [step.seconds for step in stream.rollup("r").coverage] == [0, 1]


@pytest.mark.slow
async def test_25_hours_leave_24_with_the_newest_sketches(tmp_path):
    stream, noise = with_rollup(n=COUNT, values=of("distinct")), random.Random(25)
    by_hour, origin = defaultdict(list), Origin("s", "bus/clicks")
    own_state = Settings(service_key="k" * 16, data_dir=tmp_path)
    async with open_database("stream-window", own_state, MIGRATIONS) as database:
        leases = Leases(database, tables.leases, "http://here")
        storage, lease = Storage(database, leases, 100_000), await leases.acquire("s")
        while stream.now < MIDNIGHT + 25 * 3600:
            values = noise.choices(range(200), k=noise.randrange(20))
            stream.flush([json.dumps({"v": v}).encode() for v in values], after_seconds=150)
            by_hour[(stream.now - MIDNIGHT) // 3600] += values
            assert stream.snapshot.buffer.seconds[0].at > stream.now - 1800
            assert len(stream.snapshot.minutes) <= 2
            for minute in stream.snapshot.minutes[:-1]:
                await storage.save_partials(lease, origin, minute.partials(), None, is_final=True)
                minute.is_stored = True
        await storage.expire(stream.now)

        everything = await storage.partials(origin, "r", Steps(0, stream.now // 60, 1, stream.now))
        assert min(partial.minute for partial in everything) >= stream.now // 60 - 1440
        steps = Steps.between(MIDNIGHT + 2 * 3600, MIDNIGHT + 25 * 3600, 60, stream.now)
        plan = stream.snapshot.plans["r"]
        day = await RollupReader(storage).read(origin, stream.snapshot, plan, steps, "reader")

        await leases.acquire("s")
        with pytest.raises(LeaseLost):
            await storage.save_partials(
                lease, origin, stream.snapshot.minutes[-1].partials(), None, is_final=False
            )

    assert [row["n"] for row in rows(day)] == [len(by_hour[hour]) for hour in range(2, 25)]
    assert rows(day)[-1]["values"] == pytest.approx(len(set(by_hour[24])), rel=0.05)
    assert (rows(day)[0]["values"], day.coverage[0].accuracy["values"]) == (None, "unavailable")


@pytest.mark.parametrize("first", [[], "20"], ids=["json", "text"])
def test_a_number_is_never_compared_as_text(first):
    stream = with_rollup([], {"columns": None}, large=COUNT | {"where": of("gt", value=100)})
    stream.flush([{"v": first}]).flush([{"v": 20}])
    assert stream.rollup("r").accuracy == {"large": "unavailable"}
    assert "'v'" in stream.status.warnings[0]


@pytest.mark.parametrize(
    ("kind", "spellings"),
    [
        ("json", ['"å"', '"\\u00e5"']),
        ("json", ['{"a": 1.10, "b": 2}', '{"b":2,"a":1.10}']),
        ("float", ["0.0", "-0.0"]),
    ],
)
def test_a_value_is_one_group_however_it_is_spelled(kind, spellings):
    columns = {"columns": [{"name": "v", "type": kind}]}
    stream = with_rollup(["v"], columns, n=COUNT, values=of("distinct"))
    stream.flush(f'{{"v": {each}}}'.encode() for each in [*spellings, "null"])
    assert [(row["n"], row["values"]) for row in rows(stream.rollup("r"))] == [(2, 1), (1, 0)]


@pytest.mark.parametrize("kind", ["integer", "float", "decimal"])
def test_a_sum_with_negative_values_is_no_lower_bound(kind):
    columns = {"columns": [{"name": "v", "type": kind}]}
    stream = with_rollup([], columns, total=of("sum"), n=COUNT).flush([{"v": -3}], skipped=1)
    assert stream.rollup("r").accuracy == {"total": "estimated", "n": "lower_bound"}
    hour = stream.next_minute().flush([{"v": 5}]).rollup("r", 60)
    assert hour.accuracy == {"total": "estimated", "n": "lower_bound"}


@pytest.mark.parametrize(("group_by", "where"), [(["v"], None), ([], of("is_null"))])
def test_nulls_that_include_mistyped_values_are_no_lower_bound(group_by, where):
    stream = with_rollup(group_by, n=COUNT | {"where": where}).flush([{"v": 1}, {"v": 0.4}])
    assert stream.rollup("r").accuracy == {"n": "estimated"}


def test_a_rollup_warns_of_the_minutes_that_a_few_keys_dominated():
    stream = with_rollup([], {"max_events_per_second": 1000, "sample_by": "key"}, n=COUNT)
    stream.flush([{}] * 4000, [f"k{n}" for n in range(4000)])
    assert warnings_of(stream.rollup("r").notices) == []

    busy = next(key for key in "abcdef" if not is_in(key, 2))
    stream.next_minute().flush([{}] * 4000, [busy] * 3000 + [f"k{n}" for n in range(1000)])
    [warning] = warnings_of(stream.rollup("r", 60).notices)
    assert warning.startswith("In 1 of the minutes")
    assert "`sample_by`" in warning
    assert stream.rollup("totals").notices == []
