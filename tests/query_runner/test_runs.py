import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from pydantic import SecretStr

from headrace_shared.core.identity import CALLER_HEADER, SYSTEM, Signer
from tests.query_runner.fleets import ASYNC, Gate, ended, events, sqlite_fleet, start
from tests.support.api import Api, refused, succeeded
from tests.support.headrace import SERVICE_KEY
from tests.support.waiting import eventually

NUMBERS = {
    "query": "with recursive numbers(n) as (select 1 union all select n + 1 from numbers "
    "where n < {{ last }}) select n from numbers",
    "parameters": {"last": {"type": "integer", "default": 5}},
}


@pytest.fixture(scope="module")
def numbers(headrace):
    return NUMBERS | {"connection": sqlite_fleet(headrace, {"empty": ""})["connection"]}


@pytest.fixture
def gate(headrace, postgres):
    with Gate(headrace, postgres) as gate:
        yield gate


@pytest.mark.parametrize(("limit", "sent"), [(0, 0), (1000, 1000), (10**12, 7120), (None, 7120)])
def test_a_limit_counts_the_rows_that_it_leaves_out(headrace, numbers, limit, sent):
    run = headrace.admin.run(numbers, values={"last": 7120}, limit=limit)

    assert (run["complete"], run["row_count"], run["rows_omitted"]) == (True, 7120, 7120 - sent)
    assert run["rows"] == [[n] for n in range(1, sent + 1)]


@pytest.mark.slow
def test_with_no_limit_all_rows_are_streamed(headrace, numbers):
    reply = headrace.admin.post("/v1/runs", json={"source": numbers, "values": {"last": 600_000}})

    assert reply.headers["transfer-encoding"] == "chunked"
    assert reply.json()["rows"] == [[n] for n in range(1, 600_001)]
    assert reply.json()["rows_omitted"] == 0


def test_an_accepted_run_that_has_ended_does_not_pass_for_empty(headrace, numbers):
    body = {"source": numbers, "values": {"last": 3}, "max_age_seconds": 600}
    headrace.admin.post("/v1/runs", json=body)

    run = succeeded(headrace.admin.post("/v1/runs", json=body, headers=ASYNC))

    assert (run["complete"], run["rows"], run["rows_omitted"]) == (True, [], 3)


def test_the_record_is_the_reply_without_its_rows(headrace, numbers, name):
    headrace.admin.save(f"library/sources/{name}", numbers)

    run = headrace.admin.run(f"library/{name}")

    del run["rows"], run["rows_omitted"]
    assert headrace.admin.read(f"runs/{run['id']}") == run
    assert headrace.admin.read("runs", source=f"library/{name}") == {"items": [run], "next": None}
    assert (run["source"], run["author"]) == (f"library/{name}", "admin")
    assert (run["request"]["values"], run["request"]["bound"]) == ({"last": 5}, [5])


def test_records_are_paged_newest_first(headrace, numbers, name):
    headrace.admin.save(f"library/sources/{name}", numbers)
    ids = [headrace.admin.run(f"library/{name}")["id"] for _ in range(4)]

    first = headrace.admin.read("runs", source=f"library/{name}", limit=2)
    last = headrace.admin.read("runs", source=f"library/{name}", limit=2, cursor=first["next"])

    assert [run["id"] for run in first["items"] + last["items"]] == ids[::-1]
    assert last["next"] is None
    assert headrace.admin.read("runs", source=f"library/{name}", status="failed")["items"] == []


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("runs?cursor=x", 422),
        ("runs?source=%00", 422),
        ("runs/%00", 404),
        ("runs/unknown/rows", 404),
        ("runs/unknown/rows?offset=-1", 422),
        ("runs/unknown/rows?format=pdf", 422),
        ("runs/unknown/events", 404),
    ],
)
def test_bad_reads_are_refused(headrace, path, status):
    assert refused(headrace.admin.get(f"/v1/{path}"), status)["detail"]


def test_a_request_that_cannot_run_leaves_no_record(headrace, numbers, name):
    headrace.admin.save(f"library/sources/{name}", numbers)

    body = {"source": f"library/{name}", "values": {"last": "many"}}

    assert "values.last" in refused(headrace.admin.post("/v1/runs", json=body), 422)["detail"]
    assert headrace.admin.read("runs", source=f"library/{name}")["items"] == []


@pytest.mark.parametrize(
    ("page", "rows"),
    [({}, [1, 2, 3, 4, 5]), ({"offset": 1, "limit": 2}, [2, 3]), ({"offset": 9}, [])],
)
def test_rows_can_be_read_again_by_the_page(headrace, numbers, page, rows):
    run = headrace.admin.run(numbers, limit=0)

    reply = headrace.admin.get(f"/v1/runs/{run['id']}/rows", params=page)

    assert reply.json() == {
        "columns": run["columns"],
        "complete": True,
        "incomplete_reasons": [],
        "rows_omitted": 5 - len(rows),
        "rows": [[n] for n in rows],
    }
    assert reply.headers["headrace-complete"] == "true"
    assert reply.headers["headrace-rows-omitted"] == str(5 - len(rows))


def test_an_async_run_is_accepted_and_read_later(headrace, gate):
    reply = headrace.admin.post("/v1/runs", json={"source": gate.source}, headers=ASYNC)
    rows = f"{reply.headers['location']}/rows"

    assert (reply.status_code, reply.json()["status"]) == (202, "running")
    assert refused(headrace.admin.get(rows), 409)["code"] == "still_running"
    gate.open()
    assert ended(headrace.admin, reply.json()["id"])["complete"]
    assert succeeded(headrace.admin.get(rows))["rows"] == [[1]]


def test_events_tell_of_each_host_and_end_with_the_record(headrace, postgres, gate):
    free = postgres.create_database("create function held() returns int return 1")
    hosts = [gate.database.member("slow"), free.member("quick")]
    run_id = start(headrace.admin, gate.source | {"collection": {"hosts": hosts}})

    with headrace.admin.stream("GET", f"/v1/runs/{run_id}/events") as reply:
        assert reply.headers["content-type"].startswith("text/event-stream")
        stream = events(reply)
        assert next(data for name, data in stream if name == "host")["host"] == "quick"
        assert next(stream) == (
            "progress",
            {"stage": "fetching", "hosts_total": 2, "hosts_done": 1, "rows_fetched": 1},
        )
        gate.open()
        rest = list(stream)

    assert [data["host"] for name, data in rest if name == "host"] == ["slow"]
    assert rest[-1] == ("done", headrace.admin.read(f"runs/{run_id}"))
    assert list(events(headrace.admin.get(f"/v1/runs/{run_id}/events")))[-1] == rest[-1]


def test_cancelling_stops_the_query_on_the_server(headrace, gate):
    run_id = start(headrace.admin, gate.source)
    gate.await_queries(1)

    run = succeeded(headrace.admin.post(f"/v1/runs/{run_id}/cancel"))

    assert (run["status"], run["complete"]) == ("cancelled", False)
    gate.await_queries(0)
    assert succeeded(headrace.admin.post(f"/v1/runs/{run_id}/cancel")) == run
    assert refused(headrace.admin.get(f"/v1/runs/{run_id}/rows"), 410)["code"] == "no_rows"


def test_a_timeout_stops_the_query_on_the_server(headrace, gate):
    run = headrace.admin.run(gate.source | {"timeout_seconds": 0.2})

    assert (run["status"], run["error"]["code"]) == ("failed", "query_timeout")
    gate.await_queries(0)


def test_a_client_that_hangs_up_cancels_its_run(headrace, gate, name):
    headrace.admin.save(f"library/sources/{name}", gate.source)
    body = json.dumps({"source": f"library/{name}"})
    head = f"Host: x\r\nAuthorization: Bearer {headrace.admin.token}\r\nContent-Length: {len(body)}"

    with socket.create_connection((headrace.host, headrace.port)) as client:
        client.sendall(f"POST /v1/runs HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
        gate.await_queries(1)

    gate.await_queries(0)
    eventually(
        lambda: headrace.admin.read("runs", source=f"library/{name}", status="cancelled")["items"]
    )


def test_many_callers_share_a_run_that_is_under_way(headrace, gate):
    run_id = start(headrace.admin, gate.source, max_age_seconds=600)

    with ThreadPoolExecutor(10) as callers:
        asked = [
            callers.submit(headrace.admin.run, gate.source, max_age_seconds=600) for _ in range(10)
        ]
        assert start(headrace.admin, gate.source, max_age_seconds=0) == run_id
        gate.open()

    assert {(each.result()["id"], str(each.result()["rows"])) for each in asked} == {
        (run_id, "[[1]]")
    }


def test_only_the_same_question_is_shared(headrace, name):
    fleet = sqlite_fleet(headrace, {"a": "", "b": ""})
    headrace.admin.save(f"library/collections/{name}", fleet["collection"])
    source = fleet | NUMBERS | {"collection": {"library": name}}
    headrace.admin.save(f"library/sources/{name}", source)

    def ask(**options):
        return headrace.admin.run(f"library/{name}", **{"max_age_seconds": 600} | options)["id"]

    ids = [ask()]
    assert ask(values={"last": "5"}, limit=1) == ids[0]
    ids += [ask(values={"last": 6}), ask(only_hosts=["a"]), ask(max_age_seconds=0)]
    ids.append(ask(max_age_seconds=None))
    headrace.admin.save(f"library/sources/{name}", source | {"max_rows": 99})
    ids.append(ask())
    headrace.admin.save(f"library/collections/{name}", {"hosts": fleet["collection"]["hosts"][:1]})
    ids.append(ask())
    connection = headrace.admin.read(f"connections/{fleet['connection']}")
    headrace.admin.save(f"connections/{fleet['connection']}", connection | {"allowed_hosts": []})
    ids.append(ask())
    assert len(set(ids)) == len(ids)


def test_a_failed_run_is_not_shared(headrace, numbers):
    broken = {"connection": numbers["connection"], "query": "select nothing"}

    first, second = (headrace.admin.run(broken, max_age_seconds=600) for _ in range(2))

    assert first["id"] != second["id"]


def test_a_pipeline_gets_all_rows_as_arrow_with_a_value_for_each_host(headrace):
    source = sqlite_fleet(headrace, {"a": "", "b": ""}) | NUMBERS
    body = {"source": source, "values_by_host": {"b": {"last": 2}, "gone": {"last": 1}}}
    signer = Signer("query-runner", SecretStr(SERVICE_KEY))

    with Api(headrace.url_of("query-runner")) as runner:
        runner.headers[CALLER_HEADER] = signer.sign(SYSTEM, "query-runner", internal=True)
        rows = pa.ipc.open_stream(runner.post("/internal/runs", json=body).content).read_all()
        first = runner.post("/internal/runs", json=body | {"limit": 1})
        failure = runner.post("/internal/runs", json={"source": source | {"query": "select x"}})

    assert rows.to_pydict() == {"_source": [*"aaaaabb"], "n": [1, 2, 3, 4, 5, 1, 2]}
    assert pa.ipc.open_stream(first.content).read_all() == rows.slice(0, 1)
    assert json.loads(rows.schema.metadata[b"headrace.run"])["complete"]
    schema = pa.ipc.open_stream(failure.content).schema
    assert json.loads(schema.metadata[b"headrace.run"])["status"] == "failed"
    assert "values_by_host" in refused(headrace.admin.post("/v1/runs", json=body), 422)["detail"]


def test_sql_may_nest_only_so_deep(headrace):
    connection = sqlite_fleet(headrace, {"one": ""})["connection"]

    def fields(depth):
        nested = "(" * depth + "1" + ")" * depth
        return {
            "query": f"select {nested}",
            "normalise[0].expression": [{"op": "derive", "column": "x", "expression": nested}],
            "summarise": f"select {nested} from data",
        }

    plain = {"connection": connection, "query": f"select '{'(' * 300}'"}
    for place, value in fields(201).items():
        source = plain | {place.partition("[")[0]: value}
        problem = refused(headrace.admin.post("/v1/runs", json={"source": source}), 422)
        assert (problem["code"], problem["errors"][0]["field"]) == ("too_deep", place)
    assert headrace.admin.run(plain | {"summarise": fields(200)["summarise"]})["rows"] == [[1]]
