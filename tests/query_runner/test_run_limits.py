"""A Headrace with little room, which these tests also kill and restart."""

import sqlite3
from contextlib import closing

import pytest

from tests.query_runner.checks.history.books import Books, changes
from tests.query_runner.fleets import Gate, connect, ended, start
from tests.query_runner.retries import NEW, Shops, kept, quantities, retry
from tests.query_runner.slow_readers import SlowReader
from tests.support.api import refused, succeeded
from tests.support.headrace import Headrace
from tests.support.waiting import eventually

MEMORY_MB = 64


@pytest.fixture(scope="module")
def headrace():
    with Headrace(RESULT_MEMORY_MB=MEMORY_MB, MAX_RUNS_PER_USER=2, DRAIN_SECONDS=0) as own:
        yield own


@pytest.fixture(scope="module")
def megabytes(headrace, postgres):
    connection = connect(headrace, postgres.create_database())

    def source(count, letter="x"):
        query = f"select repeat('{letter}', 1020), generate_series(1, {count * 1024}::bigint)"
        return {"connection": connection, "query": query, "max_rows": 10**12}

    return source


def has_rows(headrace, run):
    reply = headrace.admin.get(f"/v1/runs/{run['id']}/rows", params={"limit": 1})
    assert reply.is_success or refused(reply, 410)["code"] == "rows_gone"
    return reply.is_success


def backdate(headrace, run, moment):
    change = "update query_runner_runs set origin = json_set(origin, '$.now', ?) where id = ?"
    with closing(sqlite3.connect(headrace.data_dir / "query-runner.db")) as database, database:
        database.execute(change, [moment, run["id"]])


def test_superseded_results_leave_first_and_then_the_oldest(headrace, megabytes):
    def run(letter):
        return headrace.admin.run(megabytes(18, letter), limit=0, require_complete=True)

    runs = [run("a"), run("b"), run("b"), run("c")]
    assert [has_rows(headrace, each) for each in runs] == [True, False, True, True]

    runs.append(run("d"))
    assert [has_rows(headrace, each) for each in runs] == [False, False, True, True, True]
    assert headrace.admin.read(f"runs/{runs[0]['id']}")["row_count"] == 18 * 1024


def test_rows_kept_for_a_retry_count_once_and_leave_with_their_run(headrace):
    api, shops = headrace.admin, Shops(headrace, down="bcd")
    query = """with recursive n(i) as (select 1 union all select i + 1 from n where i < 20480)
        select printf('%.1020c', 'x') as text from n"""
    source = shops.source | {"query": query}

    def count(name):
        """Its result is one row, and it holds 20 MB from before its steps."""
        return api.run(source | {"summarise": f"select count(*) as {name} from data"})

    whole, counted = api.run(source, limit=0), count("x")
    count("y")
    assert has_rows(headrace, whole)
    count("z")

    assert not has_rows(headrace, whole)
    assert kept(retry(api, counted)) == ["a"]
    assert kept(retry(api, whole, limit=0)) == []


def test_a_runaway_query_is_cut_off_at_half_the_memory(headrace, megabytes):
    run = headrace.admin.run(megabytes(10**6), limit=0)

    assert (run["status"], run["incomplete_reasons"]) == ("succeeded", ["truncated"])
    assert 0.95 < run["row_count"] / (MEMORY_MB / 2 * 1024) <= 1
    assert "HEADRACE_RESULT_MEMORY_MB" in run["warnings"][0]


def test_downloads_that_fill_the_memory_keep_more_out_until_they_end(headrace, megabytes):
    # JSON takes six bytes for each of these. Sockets can buffer over 30 MB of a download.
    first, second = (headrace.admin.run(megabytes(31, letter), limit=0) for letter in "\x01\x02")
    other, path = headrace.user(admin=True), f"runs/{second['id']}/rows?format=arrow"

    with SlowReader(headrace.admin, f"runs/{first['id']}/rows"):
        reply = other.get(f"/v1/{path}")
        assert refused(reply, 503)["code"] == "memory_full"
        assert reply.headers["retry-after"]

    eventually(lambda: other.get(f"/v1/{path}").is_success)


def test_a_user_may_have_only_so_many_runs_under_way(headrace, postgres):
    with Gate(headrace, postgres) as gate:
        first, _ = (start(headrace.admin, gate.source) for _ in range(2))

        refused(headrace.admin.post("/v1/runs", json={"source": gate.source}), 429)
        assert start(headrace.admin, gate.source, max_age_seconds=600)
        assert start(headrace.user(admin=True), gate.source)
        succeeded(headrace.admin.post(f"/v1/runs/{first}/cancel"))
        last = start(headrace.admin, gate.source)
    assert ended(headrace.admin, last)["complete"]


def test_records_outlive_a_crash_and_a_run_under_way_ends_as_failed(headrace, postgres, megabytes):
    with Gate(headrace, postgres) as gate:
        under_way = start(headrace.user(admin=True), gate.source)
        finished = headrace.admin.run(megabytes(1), limit=0)
        shops, day = Shops(headrace), {"day": {"type": "date", "default": "today"}}
        partial = headrace.admin.run(shops.source | {"parameters": day})
        books = Books(headrace, keep_differences_days=1)
        books.set("a", 1, 11)
        books.set("b", 2)
        checked = books.run()
        as_csv = headrace.admin.get(f"/v1/runs/{checked['id']}/rows?format=csv").text

        headrace.kill("query-runner")

    viewer, path = headrace.user([books.viewers]), f"runs/{checked['id']}/rows"
    assert viewer.get(f"/v1/{path}?format=csv").text == as_csv
    assert viewer.read(path, offset=1)["rows"] == checked["rows"][1:]
    refused(headrace.user().get(f"/v1/{path}"), 404)
    assert not has_rows(headrace, {"id": checked["source_runs"]["tills"]})
    succeeded(books.accept("a", 1))
    assert changes(books.run()) == {"persisting": 1, "accepted": 1}
    books.save(keep_differences_days=None)
    assert not has_rows(headrace, checked)

    del finished["rows"], finished["rows_omitted"]
    assert headrace.admin.read(f"runs/{finished['id']}") == finished
    assert not has_rows(headrace, finished)
    lost = headrace.admin.read(f"runs/{under_way}")
    assert (lost["status"], lost["error"]["code"]) == ("failed", "interrupted")
    assert lost["request"]["query"] == gate.source["query"]

    shops.renew()
    backdate(headrace, partial, "2020-02-29T12:00:00Z")
    again = retry(headrace.admin, partial)
    assert (quantities(again), again["request"]["values"]) == ([NEW] * 4, {"day": "2020-02-29"})


def test_after_a_restart_with_another_key_nothing_is_dialled(headrace, postgres):
    with Gate(headrace, postgres) as gate:
        old = start(headrace.admin, gate.source)
        gate.await_queries(1)

        headrace.restart(SECRET_KEY="another-key-altogether", RUN_RETENTION_DAYS=1e-9)

        gate.await_queries(0)
        run = headrace.admin.run(gate.source)  # it would wait at the gate
        assert (run["status"], run["error"]["code"]) == ("failed", "credential_unreadable")
    headrace.admin.save(f"connections/{gate.connection}", gate.database.connection())
    assert headrace.admin.run(gate.source)["complete"]
    eventually(lambda: headrace.admin.get(f"/v1/runs/{old}").status_code == 404)
