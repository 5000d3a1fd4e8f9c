"""Nothing connects with a paused connection, and whatever would have says why."""

import pytest

from tests.ingest_writer.pipelines import Pipeline, numbered
from tests.query_runner.drivers.asking import error_codes, probe
from tests.query_runner.fleets import ended, sqlite_fleet
from tests.stream_window.streams import Stream
from tests.support.api import refused, succeeded
from tests.support.waiting import eventually

CODE = "connection_paused"
REASON = "Upgrading until 14:00"
ORDERS = "create table orders (n int); insert into orders values (1)"


def pause(api, connection, reason=REASON):
    path = f"connections/{connection}"
    return api.save(path, api.read(path) | {"paused": reason})


def new_shop(headrace, **connection):
    name = sqlite_fleet(headrace, {"only": ORDERS}, **connection)["connection"]
    return {"connection": name, "query": "select n from orders"}


@pytest.fixture
def shop(headrace):
    return new_shop(headrace)


def test_a_run_gives_the_reason_and_reuses_no_earlier_result(headrace, shop):
    admin, name = headrace.admin, shop["connection"]
    assert admin.run(shop, max_age_seconds=3600)["rows"] == [[1]]
    pause(admin, name)

    run = admin.run(shop, max_age_seconds=3600)

    error = {"code": CODE, "detail": f"The connection '{name}' is paused: {REASON}"}
    assert (run["status"], run["error"], run["rows"]) == ("failed", error, [])
    assert probe(admin, name)["message"] == error["detail"]
    assert refused(admin.get(f"/v1/schemas/{name}"), 424)["code"] == CODE
    assert probe(admin, admin.read(f"connections/{name}") | {"paused": None})["ok"]
    for not_paused in False, "no":
        assert "paused" not in pause(admin, name, not_paused)
    assert admin.run(shop, max_age_seconds=3600)["rows"] == [[1]]


@pytest.mark.parametrize("reason", [True, "yes", " "])
def test_it_needs_a_reason(headrace, name, reason):
    body = {"type": "sqlite", "path": "a.db", "paused": reason}
    problem = refused(headrace.admin.put(f"/v1/connections/{name}", json=body), 422)
    assert problem["detail"].startswith("paused: Give the reason as text")


@pytest.mark.parametrize("combine", [False, True])
def test_a_fleet_with_a_paused_member_is_partial_until_it_is_retried(headrace, shop, combine):
    admin, other = headrace.admin, new_shop(headrace)["connection"]
    hosts = [{"connection": shop["connection"], "label": "a"}, {"connection": other, "label": "b"}]
    pause(admin, shop["connection"])

    run = admin.run(shop | {"collection": {"hosts": hosts}, "combine": combine})

    assert (run["status"], run["incomplete_reasons"]) == ("partial", ["hosts_missing"])
    assert error_codes(run) == [CODE, None]
    pause(admin, shop["connection"], None)
    retried = succeeded(admin.post(f"/v1/runs/{run['id']}/retry", json={}))
    assert (retried["complete"], retried["row_count"]) == (True, 2)
    assert [host.get("kept_from") for host in retried["hosts"]] == [None, run["id"]]


def test_a_retry_keeps_no_rows_of_a_connection_that_is_now_paused(headrace):
    fleet = sqlite_fleet(headrace, {"a": ORDERS, "missing": None})
    run = headrace.admin.run(fleet | {"query": "select n from orders"})
    pause(headrace.admin, fleet["connection"])
    retried = succeeded(headrace.admin.post(f"/v1/runs/{run['id']}/retry", json={}))
    assert (error_codes(retried), retried["rows"]) == ([CODE, CODE], [])


def test_joins_member_queries_checks_and_drift_meet_it_as_an_outage(headrace, shop, name):
    admin, other = headrace.admin, new_shop(headrace)
    sides = {"a": other, "b": shop}
    pause(admin, shop["connection"])

    listing = shop | {"query": "select 'a.db' as host"}
    for source in (
        {"inputs": sides, "query": "select * from a, b"},
        other | {"collection": {"source": listing}},
    ):
        run = admin.run(source)
        assert (run["status"], run["error"]["code"]) == ("failed", CODE)
        assert REASON in run["error"]["detail"]

    check = {"sources": sides, "compare": {"keys": ["n"]}}
    run = succeeded(admin.post("/v1/runs", json={"check": check}))
    assert (run["comparison"]["verdict"], error_codes(run)) == ("inconclusive", [None, CODE])

    hosts = [{"connection": each["connection"]} for each in (other, shop)]
    admin.save(f"library/collections/{name}", {"hosts": hosts})
    drift = admin.read(f"schemas/{other['connection']}/drift", collection=name)
    assert not drift["complete"]
    assert [each["error"]["code"] for each in drift["unanswered"]] == [CODE]


@pytest.mark.slow
def test_a_scheduled_check_is_inconclusive(headrace, shop, name):
    admin = headrace.admin
    pause(admin, shop["connection"])
    check = {"sources": {"a": shop, "b": shop}, "compare": {"keys": ["n"]}}
    admin.save(f"checks/{name}", check | {"schedule": {"cron": "* * * * * *"}})
    try:
        first, *_ = eventually(lambda: admin.read("runs", check=name)["items"])
        run = ended(admin, first["id"])
    finally:
        admin.delete(f"/v1/checks/{name}")
    assert (run["comparison"]["verdict"], error_codes(run)) == ("inconclusive", [CODE, CODE])


@pytest.mark.slow
def test_a_comparison_by_checksums_is_inconclusive(headrace, postgres, name):
    database, sides = postgres.create_database(ORDERS), {}
    for side, paused in ("a", None), ("b", REASON):
        headrace.admin.save(f"connections/{name}-{side}", database.connection(paused=paused))
        sides[side] = {"connection": f"{name}-{side}", "query": "select n from orders"}
    check = {"sources": sides, "compare": {"keys": ["n"], "method": "checksums"}}
    run = succeeded(headrace.admin.post("/v1/runs", json={"check": check}))
    assert (run["comparison"]["verdict"], error_codes(run)) == ("inconclusive", [None, CODE])


def test_a_viewer_is_told_that_it_is_paused_and_not_why(headrace, name):
    viewer, analyst = headrace.user([name]), headrace.user([f"{name}-q"])
    shop = new_shop(headrace, groups={name: "view", f"{name}-q": "query"}, paused=REASON)
    headrace.admin.save(f"library/sources/{name}", shop)

    run = viewer.run(f"library/{name}")

    assert run["error"]["detail"].startswith("An admin has paused the connection.")
    assert REASON not in str(run)
    assert REASON in analyst.run(f"library/{name}")["error"]["detail"]


def test_a_pipeline_waits_for_its_output_and_its_source(headrace, tidepool, shop, name):
    with Pipeline(headrace.admin, tidepool, name) as pipeline:
        pipeline.save().connect(paused=REASON)
        assert REASON in pipeline.reaches(code=CODE)["error"]["detail"]
        pipeline.post(numbered(2))
        assert pipeline.reaches(code=CODE)["rows_written"] == 0
        pipeline.connect()
        pipeline.reaches(rows_written=2)

        pause(headrace.admin, shop["connection"])
        status = pipeline.from_source(shop, "snapshot").save().reaches(code="run_failed")
        assert (status["state"], status["rows_written"]) == ("retrying", 2)
        assert REASON in status["error"]["detail"]


def test_a_stream_and_a_pipeline_stop_reading_the_topic(headrace, embedded_broker, tidepool, name):
    admin = headrace.admin
    stream = Stream(admin, embedded_broker).wake()
    stream.feed(numbered(1))
    with Pipeline(admin, tidepool, name) as pipeline:
        pipeline.body["input"] = {"type": "kafka", **stream.body}
        pipeline.save().reaches(rows_written=1)

        pause(admin, stream.name)
        eventually(lambda: (stream.status()["error"] or {}).get("code") == CODE)
        pipeline.reaches(code=CODE)
        embedded_broker.produce(stream.topic, numbered(1, 3))
        assert stream.run("select * from events")["error"]["code"] == CODE
        preview = admin.get(f"/v1/topics/{stream.name}/{stream.topic}/messages")
        assert refused(preview, 424)["code"] == CODE
        assert (stream.status()["received"], pipeline.numbers()) == (1, [0])

        pause(admin, stream.name, None)
        stream.once(received=3)
        pipeline.reaches(rows_written=3)
    stream.delete()
