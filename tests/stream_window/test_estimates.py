"""`estimate`, `margin` and `_whole` in window SQL, in the real sandbox on a passed-in clock."""

import math
from collections import Counter
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
import pytest_asyncio

from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import warnings_of
from headrace_shared.models.internal.window_queries import BoundValue, WindowQuery
from headrace_shared.sandbox import Sandbox
from headrace_stream_window.query.execution import QueryExecutor
from headrace_stream_window.settings import StreamWindowSettings
from tests.stream_window.simulation import Simulation
from tests.stream_window.streams import is_in
from tests.stream_window.traffic import ROLLUPS, Traffic

COLUMNS = [
    {"name": "x", "type": "integer"},
    {"name": "price", "type": "decimal", "scale": 2},
    {"name": "margin", "type": "integer"},
]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def ask():
    async def ask(stream, sql, *values):
        query = WindowQuery(
            connection="bus",
            sql=sql,
            values=[BoundValue(type="integer", value=each) for each in values],
            timeout_seconds=60,
            max_rows=10**6,
            max_bytes=10**9,
        )
        consumer = SimpleNamespace(
            snapshot=stream.snapshot, filled=AsyncMock(), fill_notices=lambda _since: []
        )
        table, _ = await executor.run(consumer, query, SimpleNamespace(user="admin"))
        return table.to_pylist()

    async with Sandbox(workers=1) as sandbox:
        executor = QueryExecutor(sandbox, None, StreamWindowSettings(service_key="k" * 16))
        yield ask


in_module_loop = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture(scope="module")
def unsampled():
    events = [{"x": 1, "price": 0.1, "margin": 5}, {"x": 2, "price": 0.2}, {"x": 2}]
    return Simulation(columns=COLUMNS).flush(events, ["a", "b", None])


@in_module_loop
@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select estimate(1), margin(1) from events", {"estimate(1)": 3, "margin(1)": 0}),
        ("select Estimate (price)::text p, MARGIN(price) m from events", {"p": "0.30", "m": 0}),
        ("select estimate(1) n, estimate(x) s from events where x > 5", {"n": 0, "s": None}),
        ("select estimate(1) filter (where x = $1) n from events", {"n": 2}),
        ("select estimate(x) filter (x = 1 or x > (5)) n from events", {"n": 1}),
        ("select margin(x) filter (where x = 2) m from events", {"m": 0}),
        ("select estimate(x) over (partition by x) s from events order by s limit 1", {"s": 1}),
        ("select x from events group by all having estimate(1) > 1 order by estimate(x)", {"x": 2}),
        ("select x, estimate(1) n, margin(1) m from events group by all order by x limit 1",
         {"x": 1, "n": 1, "m": 0}),
        ("select estimate(margin) margin, 'é estimate(1)' t from events -- margin(",
         {"margin": 5, "t": "é estimate(1)"}),
        ("with margin(v) as (select estimate((x + 1) * 2) from events) from margin", {"v": 16}),
        ("select margin(x) m from (select * from events where x = 2)", {"m": 0}),
        ("select estimate(x - (select estimate(1) from events)) s from events", {"s": -4}),
        ("select estimate(x = 2) n, margin(x = 2) m from events", {"n": 2, "m": 0}),
        ("select estimate(1) filter (x = 2) from events",
         {"estimate(1) FILTER (WHERE (x = 2))": 2}),
        ("select bool_and(_whole) w from events", {"w": True}),
    ],
)  # fmt: skip
async def test_with_no_sampling_they_are_the_sum_and_zero(ask, unsampled, sql, expected):
    assert await ask(unsampled, sql, *[2] * sql.count("$")) == [expected]


@in_module_loop
async def test_a_margin_adds_no_column_to_the_events(ask, unsampled):
    sql = "from events where x > (select margin(x) from events)"
    assert await ask(unsampled, sql) == await ask(unsampled, "from events")


@in_module_loop
@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("select estimate(*) from events", "takes one value"),
        ("select margin(x, 0.9) from events", "takes one value"),
        ("select margin(x) over () from events", "cannot take `over`"),
        ("select estimate(distinct x) from events", "DISTINCT"),
        ("select estimate(x) from (select x from events)", "work on the rows of `events`"),
        ("select margin(x) from (select x, _weight from events)", "work on the rows of `events`"),
        ("select estimate(1) from events a join events b using (_key)", "which side of the join"),
        ("pivot events on x using estimate(1)", "pivot that"),
        ("select estimate(y) from events", '"y" not found'),
    ],
)
async def test_a_call_that_cannot_work_says_why(ask, unsampled, sql, cause):
    with pytest.raises(Invalid, match=cause):
        await ask(unsampled, sql)


@in_module_loop
async def test_the_margin_of_a_sample_by_key_comes_from_each_keys_total(ask):
    stream = Simulation(max_events_per_second=500, sample_by="key")
    traffic = Traffic("equal", 2000).send(stream, 5000).send(stream, 5000)
    kept = [total for key, total in traffic.sums.items() if is_in(key, 16)]
    [row] = await ask(stream, "select estimate(x) s, margin(x) m from events")
    variance = 16 * 15 * sum(total**2 for total in kept)
    assert row == {"s": 16 * sum(kept), "m": pytest.approx(1.96 * math.sqrt(variance))}

    by_key = await ask(stream, "select margin(x) m from events group by _key")
    assert by_key == [{"m": None}] * len(kept)


@in_module_loop
async def test_the_margin_of_a_sample_by_position_comes_from_each_row(ask):
    stream = Simulation(max_events_per_second=500, sample_by="position")
    Traffic("zipf", 50).send(stream, 5000)
    [row] = await ask(stream, "select margin(x) m, sum(x * x) s, bool_or(_whole) w from events")
    assert (row["m"], row["w"]) == (pytest.approx(1.96 * math.sqrt(16 * 15 * row["s"])), False)


@in_module_loop
async def test_a_sample_by_key_has_no_margin_when_a_few_keys_dominate(ask):
    stream = Simulation(max_events_per_second=500, sample_by="key", rollups=ROLLUPS)
    Traffic("zipf", 10_000).send(stream, 5000)
    assert await ask(stream, "select margin(1) m from events") == [{"m": None}]
    assert stream.rollup("r").margins["n"].to_pylist() == [None]


@in_module_loop
@pytest.mark.parametrize("seed", range(4))
async def test_sql_and_rollups_agree_and_whole_keys_are_whole_as_n_changes(ask, seed):
    stream = Simulation(max_events_per_second=400, rollups=ROLLUPS)
    traffic = Traffic("zipf", 3000, seed)
    for count in (300, 1000, 9000, 2000):
        traffic.send(stream, count)
    one_in, rollup = stream.span.one_in, stream.rollup("r")

    [totals] = await ask(
        stream, "select estimate(1) n, estimate(x) s, margin(x) m, count(*) k from events"
    )
    [row] = rollup.table.to_pylist()
    assert (totals["n"], totals["s"], totals["k"]) == (row["n"], row["s"], stream.span.rows)
    assert [totals["m"]] == pytest.approx(rollup.margins["s"].to_pylist())
    assert totals["n"] == pytest.approx(traffic.counts.total(), rel=0.1)

    keys = await ask(stream, "select _key, _whole, count(*) n from events group by all")
    assert max(Counter(each["_key"] for each in keys).values()) == 1
    whole = {each["_key"]: each["n"] for each in keys if each["_whole"]}
    thinned = {each["_key"] for each in keys if not each["_whole"]}
    assert whole == {
        k: n for k, n in traffic.counts.items() if is_in(k, one_in) and k not in thinned
    }
    assert len(whole) > 10 and sum(is_in(key, one_in) for key in thinned) <= 2


@in_module_loop
async def test_a_key_that_was_thinned_once_is_not_whole_in_any_second(ask):
    hot = next(key for key in map(str, range(10**4)) if is_in(key, 64))
    stream = Simulation(max_events_per_second=100).flush([{}] * 50, [hot] * 50)
    stream.flush([{}] * 1000, [hot] * 1000)
    [row] = await ask(stream, "select estimate(1) n, bool_or(_whole) w from events")
    assert row == {"n": pytest.approx(1050, rel=0.05), "w": False}


@pytest.mark.parametrize(
    ("sql", "is_warned"),
    [
        ("select count(*) from events", True),
        ("select g, sum(x) from events group by g", True),
        ("select count_if(x > 1), estimate(1) from events", True),
        ("select count(*) over () from events", True),
        ("with e as (select x from events where x > 1) select sum(x) from e", True),
        ("select count(*) from (from events union all from events)", True),
        ("pivot events on g using count(*) group by x", True),
        ("from events pivot (sum(x) for g in (1) group by _partition)", True),
        ("select sum(x) from (events join (values (1)) v(g) using (g))", True),
        ("select _key, fsum(x) from events group by all", True),
        ("select estimate(1), avg(x), count(distinct _key) from events", False),
        ("select sum(_weight), sum(x * _weight) from events", False),
        ("select sum(w) from (select x * _weight as w from events)", False),
        ("select sum(n) from (select estimate(1) n from events)", False),
        ("select count(*) from (select g from events group by g)", False),
        ("select estimate(1) / sum(estimate(1)) over () from events group by g", False),
        ("select sum(events) from totals", False),
    ],
)
def test_a_plain_total_of_a_sample_gets_a_warning_that_names_estimate(sql, is_warned):
    def has_warning(count):
        stream = Simulation(max_events_per_second=100).flush([{"x": 1, "g": 1}] * count)
        return any("use `estimate(1)`" in each for each in warnings_of(stream.notices(sql)))

    assert (has_warning(50), has_warning(400)) == (False, is_warned)


@pytest.fixture(scope="module")
def skewed():
    stream = Simulation(max_events_per_second=500)
    Traffic("zipf", 3000).send(stream, 5000)
    return stream


LATEST_OF_EACH_KEY = (
    "(from events qualify row_number() over (partition by _key order by _offset desc) = 1)"
)


@pytest.mark.parametrize(
    ("sql", "warning"),
    [
        ("select avg(x) from events", "biased"),
        ("select quantile_cont(x, 0.9) from (select x from events)", "biased"),
        ("select _key, avg(x) from events group by 1", None),
        ("select weighted_avg(x, _weight), max(x), count(distinct x) from events", None),
        ("select _key, count(*) from events where _whole group by 1", "only where `_whole`"),
        ("select sum(x) over (partition by _key) from events", "only where `_whole`"),
        ("select _key as k, estimate(1) from events group by k", "scales up"),
        ("select estimate(x) from events group by _key", "scales up"),
        ("select estimate(x) from (from events where _key in ('a', 'b'))", "scales up"),
        ("select estimate(x) filter (where _key = $1) from events", "scales up"),
        ("select estimate(x) from events where _key not in ('a') and _key like 'eu-%'", None),
        ("select estimate(1) from events where _whole", "far off"),
        ("select estimate(1) filter (where _whole) from events", "far off"),
        (f"select estimate(x) from {LATEST_OF_EACH_KEY}", "far off"),
        ("select estimate(x) from (select distinct on (_key) * from events)", "far off"),
        ("with e as (from events order by x desc limit 9) select estimate(x) from e", "far off"),
        ("select estimate(1) from events where _key in (select _key from events)", "far off"),
        ("select estimate(1) from events semi join events b using (_key)", "far off"),
        ("select (select estimate(events) from totals) from events", "far off"),
        ("select x, estimate(1) from events group by x order by 2 desc limit 3", None),
        ("select estimate(1) / sum(estimate(1)) over () from events group by x", None),
        ("select estimate(x) from events join (values (1)) v(x) using (x)", None),
        ("select estimate(x) from events, (select estimate(1) n from events) where x > n", None),
        ("select estimate(x) from events where x > (select max(x) / 2 from events)", None),
        ("select estimate(x) from (from events where x = 1 union all from events)", None),
    ],
)
def test_sql_that_a_sample_would_mislead_gets_a_warning(skewed, sql, warning):
    warnings = [each for each in warnings_of(skewed.notices(sql)) if "is sampled" in each]
    assert [warning in each for each in warnings] == [True] if warning else warnings == []


def test_a_sample_by_position_suits_averages_and_single_keys():
    stream = Simulation(max_events_per_second=500, sample_by="position")
    Traffic("zipf", 3000).send(stream, 5000)
    for sql in ("select avg(x) from events", "select estimate(1) from events group by _key"):
        assert warnings_of(stream.notices(sql, 1)) == []


@in_module_loop
async def test_rows_that_were_picked_among_others_have_no_margin(ask, skewed):
    assert await ask(skewed, "select margin(1) m from events") != [{"m": None}]
    assert await ask(skewed, f"select margin(1) m from {LATEST_OF_EACH_KEY}") == [{"m": None}]
