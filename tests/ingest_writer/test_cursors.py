"""The rules of a cursor that need a clock, or many cases."""

import asyncio
import itertools
import random
from contextlib import asynccontextmanager
from datetime import date, timedelta
from decimal import Decimal

import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.inputs.source.cursors import INPUT_PARTITION, HostCursor
from headrace_ingest_writer.inputs.source.deduplication import ROWS_AT_A_TIME
from headrace_ingest_writer.outbox import sent_rows
from headrace_ingest_writer.outbox.sent_rows import sortable
from tests.ingest_writer.mock_source import START, mock_source

ORDERED = "select * from hidden({{ after }}) order by n"
KINDS = {
    "integer": lambda n: n,
    "text": lambda n: f"order-{n:05}",
    "time": lambda n: START + timedelta(microseconds=n),
    "date": lambda n: date(2026, 1, 1) + timedelta(days=n),
    "decimal": lambda n: Decimal(n - 7).scaleb(-2),
    "float": lambda n: n / 10,
}


def rows_of(*values, first_id=0):
    return [{"id": first_id + place, "n": n} for place, n in enumerate(values)]


def lowest(limit, shuffle=lambda rows: None):
    def cut(rows):
        shuffle(rows)  # rows that share a value come in any order
        return sorted(rows, key=lambda row: row["n"])[:limit]

    return cut


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
async def test_each_row_is_sent_once_through_limits_late_commits_and_outages(source, seed):
    chance, runner = random.Random(seed), source.runner
    kind = list(KINDS.values())[seed % len(KINDS)]
    runner.hosts = {host: [] for host in ["db", "b", "c"][: chance.randint(1, 3)]}
    runner.inclusive = chance.random() < 0.5
    runner.cut = lowest(chance.choice([5, 9, 1000]), chance.shuffle)
    runner.max_rows = chance.choice([7, 1000])
    cursor = {}
    if chance.random() < 0.5:
        runner.steps = lambda rows: [row | {"note": str(runner.runs)} for row in rows]
        cursor = {"key": ["id"]}
    source.configure(ORDERED, cursor=cursor)
    ids, uncommitted, counts = itertools.count(), [], dict.fromkeys(runner.hosts, 0)

    def work(rows):
        for host in chance.choices(list(runner.hosts), k=rows):
            counts[host] += 1
            row = {"id": next(ids), "n": kind(counts[host] // 4)}
            delay = timedelta(seconds=chance.choice([0, 0, 0, 20, 299]))
            uncommitted.append((source.now + delay, host, row))
        for each in [each for each in uncommitted if each[0] <= source.now]:
            uncommitted.remove(each)
            runner.hosts[each[1]].append(each[2])

    runner.before_run = lambda: work(chance.choice([0, 0, 1]))
    for _ in range(12):
        work(chance.choice([0, 3, 30]))
        runner.away = set(chance.sample(list(runner.hosts)[1:], len(runner.hosts) // 3))
        await source.poll(chance.choice([1, 60, 200, 5000]))
    runner.before_run, runner.away = lambda: work(0), set()
    for _ in range(2):
        await source.poll(300)

    assert source.ids == list(range(next(ids)))
    assert await source.values_remembered() <= 2 * len(runner.hosts)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
async def test_a_hidden_limit_in_no_order_holds_and_passes_over_nothing(source, seed):
    chance, runner = random.Random(seed), source.runner
    runner.hosts["db"] = rows_of(*(n // 10 for n in range(chance.choice([120, 1000]))))
    chance.shuffle(runner.hosts["db"])
    runner.inclusive = seed % 2
    runner.cut = lambda rows: lowest(None)(rows[:95] if seed < 4 else _any(chance, rows, 95))
    source.configure(ORDERED)

    for _ in range(2):
        with pytest.raises(NeedsAction, match="lowest values"):
            await source.poll(1000)

    runner.cut = lowest(95)
    await source.poll()
    assert source.ids == list(range(len(runner.hosts["db"])))


def _any(chance, rows, count):
    return chance.sample(rows, min(count, len(rows)))


@pytest.mark.parametrize("inclusive", [False, True])
@pytest.mark.parametrize("values", [[1] * 7 + [2], [1] + [2] * 7, [1, 2, 3] + [4] * 7 + [5]])
async def test_more_rows_of_one_value_than_a_hidden_limit_takes_hold(source, values, inclusive):
    runner = source.runner
    runner.hosts["db"], runner.inclusive, runner.cut = rows_of(*values), inclusive, lowest(5)
    source.configure()

    for _ in range(2):
        with pytest.raises(NeedsAction, match="share one value"):
            await source.poll(1000)

    runner.cut = lowest(8)
    await source.poll()
    assert source.ids == list(range(len(values)))


@pytest.mark.parametrize(("gap", "holds"), [(2, False), (9, True)])
async def test_a_filter_after_a_hidden_limit_is_paged_or_holds(source, gap, holds):
    runner = source.runner
    runner.hosts["db"], runner.cut = rows_of(*range(30)), lowest(8)
    runner.steps = lambda rows: [row for row in rows if row["n"] % gap == 0]
    source.configure()

    if holds:
        with pytest.raises(NeedsAction, match="filtered out"):
            await source.poll()
        runner.cut = lowest(20)
    await source.poll()

    assert source.ids == list(range(0, 30, gap))


@pytest.mark.slow
@pytest.mark.parametrize("inclusive", [False, True])
@pytest.mark.parametrize("rows_to_a_value", [1, 2, 3, 1000])
async def test_a_poll_ends_while_rows_keep_arriving(source, rows_to_a_value, inclusive):
    runner, rows = source.runner, source.runner.hosts["db"]
    runner.inclusive = inclusive

    def add_one():
        assert runner.runs < 40
        rows.append({"id": len(rows), "n": len(rows) // rows_to_a_value})

    runner.before_run = add_one
    source.configure()
    for _ in range(4):
        there_before = len(rows)
        await source.poll()

    assert source.ids[:there_before] == list(range(there_before))


@pytest.mark.slow
@pytest.mark.parametrize("inclusive", [False, True])
@pytest.mark.parametrize("updates_to_a_run", [8, 200])
async def test_rows_that_are_updated_all_the_time_hold_nothing(source, updates_to_a_run, inclusive):
    chance, runner = random.Random(0), source.runner
    rows = runner.hosts["db"] = rows_of(*range(20))
    runner.inclusive, times = inclusive, itertools.count(1000, 10)

    def update():
        assert runner.runs < 100
        for row in chance.choices(rows, k=updates_to_a_run):
            began = next(times) - chance.randrange(100)  # so it commits after later ones
            row |= {"n": began, "note": str(began)}

    runner.before_run = update
    source.configure(ORDERED, table="upsert")
    for _ in range(10):
        await source.poll(100)
    runner.before_run = lambda: None
    await source.poll()

    latest = {row["id"]: row["note"] for row in source.written}
    assert latest == {row["id"]: row["note"] for row in rows}


async def test_a_hidden_random_sample_of_a_large_table_holds(source):
    chance, runner = random.Random(0), source.runner
    runner.hosts["db"], runner.cut = rows_of(*range(20_000)), lambda rows: _any(chance, rows, 20)
    source.configure()

    with pytest.raises(NeedsAction, match="lowest values"):
        await source.poll()

    assert source.written == []


async def test_a_query_that_looks_back_or_ignores_its_cursor_sends_nothing_twice(source):
    runner, rows = source.runner, rows_of(*range(50))
    runner.cut = lambda _: rows
    source.configure()

    for n in range(50, 54):
        rows += rows_of(n, first_id=n)
        await source.poll(200)

    assert source.ids == list(range(54))
    assert runner.runs <= 4 * 6  # however many rows there are


@pytest.mark.parametrize(("settle_seconds", "ids"), [(300, [0, 1, 2]), (0, [0, 1])])
async def test_a_late_row_is_found_after_a_pause_of_any_length(source, settle_seconds, ids):
    source.runner.hosts["db"] = rows_of(2, 3)
    source.configure(cursor={"settle_seconds": settle_seconds})
    await source.poll()

    source.runner.hosts["db"] += rows_of(1, first_id=2)
    await source.poll(86_400)

    assert source.ids == ids


async def test_a_start_that_moves_with_the_day_is_kept(source):
    runner = source.runner
    runner.hosts["db"], runner.start = rows_of(1, 11), 10
    source.configure()
    await source.poll()

    runner.hosts["db"] += rows_of(12, 21, first_id=2)
    runner.start = 20
    await source.poll()

    assert source.ids == [1, 2, 3]


def test_a_cursor_keeps_few_marks_and_lags_by_little_more_than_its_period():
    cursor = HostCursor()
    for second in range(2000):
        now = START + timedelta(seconds=second)
        cursor = cursor.settled(second, now, now, 300)
        assert len(cursor.marks) <= 13
        assert second < 300 or second - 332 <= cursor.value <= second - 300


async def test_rows_that_change_among_others_of_their_value_are_not_appended_again(source):
    rows = source.runner.hosts["db"] = [row | {"note": "a"} for row in rows_of(1, 1, 1)]
    source.configure()
    await source.poll()

    rows[1]["note"] = "b"
    await source.poll()
    rows.append({"id": 3, "n": 1, "note": "a"})
    await source.poll()

    assert source.ids == [0, 1, 2, 3]


async def test_a_row_that_comes_after_one_of_its_value_left_is_not_taken_for_it(source):
    rows = source.runner.hosts["db"] = rows_of(1, 1)
    source.configure()
    await source.poll()
    del rows[0]
    await source.poll()

    rows += rows_of(1, first_id=2)

    with pytest.raises(NeedsAction, match=r"cursor\.key"):
        await source.poll()
    assert source.ids == [0, 1]


async def test_a_key_that_is_named_later_doubles_nothing(source):
    rows = source.runner.hosts["db"] = rows_of(1, 1, 2)
    source.configure()
    await source.poll()

    rows += rows_of(1, first_id=3)
    source.configure(cursor={"key": ["id"]})
    await source.poll()

    assert source.ids == [0, 1, 2, 3]


@pytest.mark.parametrize("inclusive", [False, True])
async def test_a_position_stored_by_the_first_release_goes_on(source, inclusive):
    source.runner.hosts["db"], source.runner.inclusive = rows_of(1, 2, 2, 2, 3), inclusive
    sent = [b'{"id":%d,"n":2,"_source":"db"}' % each for each in (1, 2)]
    cursor = {"value": 2, "ties": list(map(xxhash.xxh3_64_hexdigest, sent))}
    async with source.state_store.write() as transaction:
        await transaction.save_positions(
            {INPUT_PARTITION: {"input_digest": "", "cursors": {"n": {"db": cursor}}}}
        )
    source.configure()

    for _ in range(3):
        await source.poll(200)

    assert source.ids == ([3, 4] if inclusive else [4])


@pytest.mark.parametrize(
    ("values", "cause"),
    [(["1"], "changed its type"), ([None], "null"), ([float("inf")], "infinite")],
)
async def test_values_that_no_cursor_can_follow_hold(source, values, cause):
    source.runner.hosts["db"] = rows_of(1)
    source.configure()
    await source.poll()

    source.runner.cut = lambda _: rows_of(*values)

    with pytest.raises(NeedsAction, match=cause):
        await source.poll()


async def test_text_that_a_collation_orders_otherwise_holds(source):
    source.runner.hosts["db"] = rows_of("a", "b")
    source.configure(cursor={"settle_seconds": 0})
    await source.poll()

    source.runner.cut = lambda _: rows_of("b", "C")

    with pytest.raises(NeedsAction, match="went down"):
        await source.poll()


async def test_the_last_run_is_complete_after_cuts_that_the_poll_went_on_from(source):
    runner = source.runner
    runner.hosts, runner.max_rows = {"db": rows_of(*range(9)), "b": rows_of(1, 2, first_id=9)}, 4
    source.configure(ORDERED)

    await source.poll()

    assert source.ids == list(range(11))
    assert (source.last_run["complete"], source.last_run["incomplete_reasons"]) == (True, [])


@pytest.mark.parametrize("away_in_run", [1, 2])
async def test_the_last_run_is_incomplete_when_any_run_of_the_poll_was(source, away_in_run):
    runner = source.runner
    runner.hosts, runner.cut = {"db": rows_of(*range(9)), "b": rows_of(1, first_id=9)}, lowest(4)
    runner.before_run = lambda: setattr(runner, "away", {"b"} if runner.runs == away_in_run else ())
    source.configure()

    await source.poll()

    assert source.ids == list(range(9))
    shown = [source.last_run[each] for each in ("id", "incomplete_reasons", "hosts_missing")]
    assert (source.last_run["complete"], shown) == (False, [str(away_in_run), ["hosts_missing"], 1])


async def test_the_last_run_is_incomplete_when_a_host_stays_cut(source):
    runner = source.runner
    runner.hosts, runner.max_rows = {"db": rows_of(*[1] * 9), "b": rows_of(1, 2, first_id=9)}, 4
    source.configure(ORDERED)

    with pytest.raises(NeedsAction, match="'db'"):
        await source.poll()

    assert source.ids == [9, 10]
    assert source.last_run["incomplete_reasons"] == ["truncated"]


async def test_a_first_load_takes_a_run_for_each_page_and_leaves_a_small_position(source):
    source.runner.hosts["db"], source.runner.cut = rows_of(*range(3000)), lowest(100)
    source.configure()

    await source.poll()

    assert source.ids == list(range(3000))
    assert source.runner.runs <= 34
    async with source.state_store.read() as transaction:
        assert len(str(await transaction.positions())) < 300


async def test_a_large_reply_is_stored_in_parts_that_split_no_value(source):
    source.runner.hosts["db"] = rows_of(*(n // 7 for n in range(2 * ROWS_AT_A_TIME + 99)))
    source.configure()

    for _ in range(2):
        await source.poll()

    assert source.ids == list(range(2 * ROWS_AT_A_TIME + 99))


async def test_a_large_load_is_forgotten_in_short_transactions(source, monkeypatch):
    monkeypatch.setattr(sent_rows, "VALUES_AT_A_TIME", 10)
    source.runner.hosts = {"db": rows_of(*range(25)), "b": rows_of(*range(25), first_id=25)}
    source.configure()
    await source.poll()
    write, remembered = source.state_store.write, [50]

    @asynccontextmanager
    async def write_and_count(*claim):
        async with write(*claim) as transaction:
            yield transaction
        remembered.append(await source.values_remembered())

    monkeypatch.setattr(source.state_store, "write", write_and_count)
    await source.poll(300)

    assert max(before - after for before, after in itertools.pairwise(remembered)) == 10
    assert (remembered[-1], source.ids) == (4, list(range(50)))


async def test_sent_rows_are_remembered_and_forgotten_on_postgresql(tmp_path, postgres):
    database = await asyncio.to_thread(postgres.create_database)
    async with mock_source(tmp_path, database.url) as source:
        rows = source.runner.hosts["db"] = rows_of(-10, -2, 9, 10)
        source.configure()
        await source.poll()
        assert await source.values_remembered() == 4

        rows += rows_of(-3, 10, first_id=4)
        await source.poll(300)

        assert source.ids == list(range(6))
        assert await source.values_remembered() == 2


NUMBERS = st.integers() | st.decimals(allow_nan=False, allow_infinity=False, places=3)


@given(
    st.lists(NUMBERS, min_size=2, max_size=2)
    | st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2)
    | st.lists(st.text(), min_size=2, max_size=2)
    | st.lists(st.datetimes(), min_size=2, max_size=2)
    | st.lists(st.dates(), min_size=2, max_size=2)
)
def test_values_are_stored_in_their_order(pair):
    first, second = map(sortable, pair)
    assert (first < second, first == second) == (pair[0] < pair[1], pair[0] == pair[1])
