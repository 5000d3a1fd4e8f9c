"""A cursor on a stream or a rollup, whose rows leave as time passes."""

import itertools
from datetime import timedelta

import pytest

from headrace_ingest_writer.errors import NeedsAction, TransientError
from tests.ingest_writer.mock_source import START


def counting_each_second(source, last_seconds, until_second):
    """A rollup of a stream that has an event in each second until then."""

    def roll_up():
        now = int((source.now - START).total_seconds())
        seconds = range(max(now - last_seconds + 1, 0), min(now + 1, until_second))
        source.runner.hosts["db"] = [
            {"id": minute, "n": START + timedelta(minutes=minute), "note": str(len(list(events)))}
            for minute, events in itertools.groupby(seconds, lambda second: second // 60)
        ]

    source.runner.before_run = roll_up


def rollup(comparison, last_seconds):
    sql = f"select minute as n, note from notes where minute {comparison} {{{{ after }}}}"
    return {"stream": "clicks", "sql": sql, "last_seconds": last_seconds}


@pytest.mark.slow
@pytest.mark.parametrize("table", ["append", "upsert"])
@pytest.mark.parametrize("comparison", [">", ">="])
async def test_a_rollups_minutes_end_up_whole_and_are_appended_once(source, comparison, table):
    counting_each_second(source, 120, until_second=420)
    source.runner.inclusive = comparison == ">="
    source.configure(rollup(comparison, 120), table=table)

    await source.poll(150)
    for _ in range(40):
        await source.poll(11)

    totals = [(row["id"], row["note"]) for row in source.written]
    if table == "upsert":
        assert totals[1] == (2, "31")  # the open minute
        totals = list(dict(totals).items())
    assert totals == [(minute, "60") for minute in range(1, 7)]
    assert source.state_store.last_seen.gaps_skipped == 0


@pytest.mark.parametrize(("pause_seconds", "gaps"), [(60, 0), (240, 1)])
async def test_minutes_that_leave_the_period_unread_are_counted(source, pause_seconds, gaps):
    counting_each_second(source, 120, until_second=900)
    source.configure(rollup(">", 120))

    for seconds in 150, pause_seconds, 30, 30:
        await source.poll(seconds)

    totals = source.state_store.last_seen
    assert (totals.gaps_skipped, totals.gaps_of_unknown_size) == (gaps, gaps)
    assert (source.ids != list(range(1, max(source.ids) + 1))) == bool(gaps)


async def test_events_that_leave_the_window_unread_are_counted(source):
    counts = {"rows": 0, "events": 0, "sample_one_in": 1, "sampled_by": None, "caption": ""}
    source.runner.window = {"seconds": 300, "covered_seconds": 300, **counts}
    source.configure({"stream": "clicks", "sql": "select n from events where n > {{ after }}"})

    for seconds, gaps in (1000, 0), (299, 0), (301, 1), (10, 1):
        await source.poll(seconds)
        assert source.state_store.last_seen.gaps_skipped == gaps


async def test_a_cursor_on_arrival_waits_while_the_period_has_filled_events(source):
    def window(filled_events):
        counts = {"rows": 1, "events": 1, "sample_one_in": 1, "sampled_by": None, "caption": ""}
        return {"seconds": 300, "covered_seconds": 300, "filled_events": filled_events, **counts}

    def cursor_on(column):
        sql = f"select {column} as n from events where n > {{{{ after }}}}"
        source.configure({"stream": "clicks", "sql": sql})

    source.runner.hosts["db"] = [{"id": 1, "n": 1}]
    source.runner.window = window(1)
    cursor_on("_received_at")
    with pytest.raises(TransientError, match="`_timestamp` instead"):
        await source.poll(10)
    assert source.ids == []

    cursor_on("_timestamp")
    await source.poll(10)
    source.runner.hosts["db"].append({"id": 2, "n": 2})
    source.runner.window = window(0)
    cursor_on("_received_at")
    await source.poll(10)
    assert source.ids == [1, 2]


@pytest.mark.parametrize("prefix", ["", "with notes as (from notes) "])
async def test_a_period_that_holds_no_whole_minute_is_not_appended_from(source, prefix):
    counting_each_second(source, 30, until_second=60)
    query = rollup(">=", 30)
    source.configure(query | {"sql": prefix + query["sql"]})

    with pytest.raises(NeedsAction, match="`last_seconds` to 90"):
        await source.poll(20)

    assert source.written == []
