"""Two stream windows on one PostgreSQL database, while one of them freezes and dies."""

import copy
from datetime import UTC, datetime

import pytest

from tests.stream_window.streams import frozen
from tests.support.headrace import Headrace
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def database(postgres):
    return postgres.create_database()


@pytest.fixture(scope="module")
def headrace(database):
    with Headrace(DATABASE_URL=database.url) as own:
        yield own


def consumes(api, path, stream):
    counts = [line for line in api.get(path).text.splitlines() if "_stream_messages" in line]
    return any(f'stream="{stream.name}"' in line for line in counts)


def through(api, stream):
    elsewhere = copy.copy(stream)
    elsewhere.api = api
    return elsewhere


def test_streams_spread_and_change_hands_with_no_minute_counted_twice(
    new_stream, headrace, database
):
    def on_first(stream):
        return consumes(headrace.admin, "/metrics/stream-window", stream)

    def on_second(stream):
        return consumes(second.api, "/metrics", stream)

    def woken_on_second(**fields):
        stream = new_stream(pinned=True, **fields).wake()
        assert on_second(stream) and not on_first(stream)
        return stream

    def wait_until_saved(events):
        """The open minute is saved a moment after a flush, and a death loses what was not."""
        query = "select sum(events) from stream_window_rollup_parts where rollup = 'totals'"
        eventually(lambda: database.execute(query) == [(events,)])

    staying = new_stream(pinned=True).wake()
    staying.feed([{"n": 0}] * 60)
    with headrace.replica("stream-window") as second:
        moving = woken_on_second(on_wake="fill")
        assert on_first(staying) and not on_second(staying)
        moving.feed([{"n": 1}] * 10)
        assert moving.rows("select count(*) from events") == [[10]]
        assert through(second.api, staying).status()["state"] == "consuming"
        for api in (headrace.admin, second.api):
            listed = {each["name"]: each["state"] for each in api.read("stream-statuses")["items"]}
            assert listed == {staying.name: "consuming", moving.name: "consuming"}
        wait_until_saved(70)

        with frozen(second.pid):
            eventually(lambda: on_first(moving))
            moving.filled()
            moving.feed([{"n": 2}] * 20)
        # It wakes behind messages that are fresh enough to read, and that the new owner counted.
        assert eventually(lambda: through(second.api, moving).total()) == 30
        eventually(lambda: not on_second(moving))
        moving.filled()
        run = moving.run("select n, count(*) from events group by 1 order by 1")
        assert (run["rows"], run["complete"], moving.total()) == ([[1, 10], [2, 20]], True, 30)
        assert max(step["seconds"] for step in moving.rollup("totals")["coverage"]) <= 60

        orphan = woken_on_second()
        orphan.feed([{"m": 1}] * 5)
        wait_until_saved(95)
        second.kill()
        crashed_at = datetime.now(UTC)
        eventually(lambda: on_first(orphan))
    assert orphan.schema()["columns"] == [{"name": "m", "type": "integer"}]
    orphan.wake().feed([{"m": 2}])
    assert (orphan.rows("select m from events"), orphan.total()) == ([[2]], 6)
    after_the_crash = orphan.rollup("totals", since=crashed_at.isoformat())
    assert after_the_crash["incomplete_reasons"] == ["unwatched"]
    assert after_the_crash["accuracy"] == {"events": "lower_bound"}

    def has_closed_its_minute():
        totals = staying.rollup("totals")
        newest = totals["coverage"][-1]
        return newest["seconds"] > 2 and newest["minute"] != totals["rows"][-1][0]

    # Sixty events and then silence: here, most of the wait for the minute's end is already over.
    eventually(has_closed_its_minute, 120)
    wait_until_saved(96)
    assert staying.total() == 60
