"""The traces that `headrace serve` sends, started as the how-to says, to a mock collector."""

import json
import re
import secrets
import threading

import pytest

from tests.ingest_writer.pipelines import Pipeline
from tests.monitoring.mock_collector import MockCollector
from tests.monitoring.pages import assert_shows, blocks_of, path_with, typed
from tests.query_runner.checks.receiver import Receiver
from tests.query_runner.drivers.local_api import LocalApi
from tests.query_runner.fleets import ASYNC, connect, ended, sqlite_fleet
from tests.stream_window.streams import Stream
from tests.support.api import succeeded
from tests.support.headrace import ADMIN_TOKEN, SERVICE_KEY, Headrace
from tests.support.servers.in_thread import serving
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

PAGE = "trace-a-request.md"
CALLERS_SPAN = "0000000000000001"
SECRET = "planted"
SALES = "create table sales (sku text); insert into sales values ('planted-row')"


class TracedHeadrace(Headrace):
    def __init__(self, collector):
        super().__init__()
        self._collector = collector

    def command(self):
        options = " ".join(map(str, super().command()[2:]))
        here = {"http://127.0.0.1:4318": self._collector.url}
        here["\nheadrace serve"] = f"\nexec headrace serve {options}"
        return ["bash", "-c", blocks_of(PAGE, "sh", here)[0]]

    def environment(self):
        return super().environment() | {
            "PATH": path_with(),
            "no_proxy": "*",
            "OTEL_BSP_SCHEDULE_DELAY": "100",
            "OTEL_EXPORTER_OTLP_HEADERS": "x-api-key=collector-key",
            "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=staging",
        }


@pytest.fixture(scope="module")
def collector():
    with serving(MockCollector()) as started:
        yield started


@pytest.fixture(scope="module")
def headrace(collector):
    with TracedHeadrace(collector) as started:
        yield started


@pytest.fixture(autouse=True)
def no_secret_is_exported(headrace, collector):
    yield
    flush(headrace, collector)
    exported = b"".join(collector.bodies).lower()
    secret_words = (SECRET, "select ", ADMIN_TOKEN, SERVICE_KEY, "collector-key")
    assert [word for word in secret_words if word.encode() in exported] == []


def traced(api, method, path, *, sampled=True, headers=None, **options):
    """The reply, and the id of the trace that the request was sent in."""
    trace_id = secrets.token_hex(16)
    parent = {"traceparent": f"00-{trace_id}-{CALLERS_SPAN}-0{sampled:d}"}
    return api.request(method, path, headers=parent | (headers or {}), **options), trace_id


def flush(headrace, collector):
    """A service exports spans in order, so this waits for all that have ended."""
    paths = {
        "catalog": "/v1/me",
        "query-runner": "/v1/drivers",
        "stream-window": "/v1/stream-statuses",
        "ingest-writer": "/v1/pipeline-statuses",
    }
    ids = {service: traced(headrace.admin, "GET", path)[1] for service, path in paths.items()}
    eventually(
        lambda: all(
            {"gateway", service} <= {span.service for span in collector.trace(trace_id)}
            for service, trace_id in ids.items()
        )
    )


def lineage(collector, trace_id, name, service):
    """The service and name of that span and of each above it, from the top, once all have come."""

    def found():
        spans = {span.id: span for span in collector.trace(trace_id)}
        line = [s for s in spans.values() if (s.name, s.service) == (name, service)][:1]
        assert line, [(span.service, span.name) for span in spans.values()]
        while line[0].parent_id not in ("", CALLERS_SPAN):
            assert line[0].parent_id in spans
            line.insert(0, spans[line[0].parent_id])
        return [f"{span.service}: {span.name}" for span in line]

    return eventually(found)


def drawn(spans, parent_id=CALLERS_SPAN, depth=0):
    for span in spans:
        if span.parent_id == parent_id:
            notes = [span.attributes.get("headrace.host"), span.has_failed and "failed"]
            note = f" ({', '.join(filter(None, notes))})" if any(notes) else ""
            yield f"{'  ' * depth}{span.resource['service.name']}: {span.name}{note}\n"
            yield from drawn(spans, span.id, depth + 1)


def log_lines(headrace):
    return [json.loads(line) for line in headrace.logs().splitlines() if line.startswith("{")]


def test_the_how_to_gives_the_trace_that_it_shows(headrace, collector):
    fleet = sqlite_fleet(headrace, {"oslo": SALES, "bergen": SALES, "moss": None})
    headrace.admin.save("library/sources/sales", {**fleet, "query": "select sku from sales"})
    trace_id = typed(blocks_of(PAGE, "sh")[1], headrace.admin).strip()
    flush(headrace, collector)

    spans = collector.trace(trace_id)
    order = ["oslo", "bergen", "moss"]  # they start together
    hosts = {span.attributes.get("headrace.host"): span for span in spans}
    spans = [span for span in spans if "headrace.host" not in span.attributes]
    spans += [hosts[label] for label in order]
    assert_shows("".join(drawn(spans)), *blocks_of(PAGE, "text"))

    (run,) = (span.attributes for span in spans if span.name == "run")
    record = headrace.admin.read(f"runs/{run['headrace.run.id']}")
    assert (run["headrace.source"], run["headrace.run.status"]) == ("library/sales", "partial")
    assert (run["headrace.rows"], hosts["oslo"].attributes["headrace.rows"]) == (2, 1)
    assert hosts["moss"].attributes["error.type"] == record["hosts"][2]["error"]["code"]

    lines = log_lines(headrace)
    services = {line["service"] for line in lines if line.get("trace_id") == trace_id}
    assert services == {"gateway", "catalog", "query-runner"}
    assert sum(line["event"] == "tracing_on" for line in lines) == 5
    assert {span.resource["deployment.environment.name"] for span in spans} == {"staging"}
    assert {headers["x-api-key"] for headers in collector.headers} == {"collector-key"}


def test_values_paths_and_errors_stay_out_of_spans(headrace, collector, name):
    admin, fleet = headrace.admin, sqlite_fleet(headrace, {"oslo": SALES})
    source = {**fleet, "query": "select planted_column from sales where sku = {{ sku }}"}
    admin.save(f"library/sources/{name}", {**source, "parameters": {"sku": {"type": "text"}}})
    reply, failed = traced(admin, "GET", f"/v1/library/sources/{name}/rows?v.sku=planted-value")
    assert "planted_column" in reply.text
    _, unknown = traced(admin, "GET", "/v1/connections/planted-name?planted=1")
    traced(admin, "GET", "/v1/planted/route")
    traced(
        admin, "GET", "/v1/me", headers={"Authorization": "Bearer planted", "baggage": "planted=1"}
    )
    succeeded(admin.put("/v1/files/planted-file.csv", content=b"planted\n1\n"))
    flush(headrace, collector)

    codes = {span.name: span.attributes.get("error.type") for span in collector.trace(failed)}
    assert codes["run"] == codes["query sqlite"] == "query_failed"
    top = collector.trace(unknown)[0]
    assert (top.name, top.has_failed) == ("GET /v1/connections/{name}", False)
    assert top.attributes["http.response.status_code"] == 404
    assert "headrace-route" not in reply.headers


def test_a_background_run_stays_in_its_trace_and_tells_the_api_nothing(headrace, collector, name):
    released = threading.Event()
    with LocalApi() as api:
        api.routes["/planted-path"] = lambda _: released.wait(60) and [{"n": "planted-row"}]
        headrace.admin.save(
            f"connections/{name}", {"type": "rest", "url": api.url, "token": SECRET}
        )
        body = {"source": {"connection": name, "query": {"path": "planted-path"}}}
        headers = ASYNC | {"tracestate": "vendor=1"}
        reply, trace_id = traced(headrace.admin, "POST", "/v1/runs", json=body, headers=headers)
        lineage(collector, trace_id, "POST /v1/runs", "query-runner")
        released.set()
        assert ended(headrace.admin, reply.json()["id"])["status"] == "succeeded"

    assert lineage(collector, trace_id, "query rest", "query-runner") == [
        "gateway: POST /v1/runs",
        "query-runner: POST /v1/runs",
        "query-runner: run",
        "query-runner: query rest",
    ]
    (asked,) = api.asked
    assert {"traceparent", "tracestate"}.isdisjoint(asked.headers)


def test_probes_and_drift_have_a_span_for_each_host(headrace, collector, name):
    fleet = sqlite_fleet(headrace, {"oslo": SALES, "moss": None})
    headrace.admin.save(f"library/collections/{name}", fleet["collection"])
    connection, collection = fleet["connection"], {"collection": name}
    for method, path, options in [
        ("POST", "/v1/probes", {"json": fleet}),
        ("GET", f"/v1/schemas/{connection}/drift", {"params": collection}),
    ]:
        reply, trace_id = traced(headrace.admin, method, path, **options)
        succeeded(reply)
        flush(headrace, collector)
        hosts = [span for span in collector.trace(trace_id) if span.name == "query sqlite"]
        failed = {span.attributes["headrace.host"]: span.has_failed for span in hosts}
        assert failed == {"oslo": False, "moss": True}


def test_a_check_by_checksums_has_spans_for_its_hosts(headrace, collector, postgres):
    table = "create table sales as select 1 as id, 'planted' as sku"
    connections = {side: connect(headrace, postgres.create_database(table)) for side in "ab"}
    sources = {s: {"connection": c, "query": "select * from sales"} for s, c in connections.items()}
    check = {
        "sources": sources,
        "compare": {"keys": ["id"], "values": "all", "method": "checksums"},
    }
    reply, trace_id = traced(headrace.admin, "POST", "/v1/runs", json={"check": check})
    assert succeeded(reply)["comparison"]["method"] == "checksums"
    flush(headrace, collector)

    hosts = [span for span in collector.trace(trace_id) if span.name == "query postgres"]
    assert {span.attributes["headrace.host"] for span in hosts} == set(connections.values())


def test_a_stream_is_queried_in_the_trace_that_woke_it(headrace, collector, embedded_broker):
    stream = Stream(headrace.admin, embedded_broker)
    body = {"source": stream.source("select count(*) as planted from events")}
    reply, trace_id = traced(headrace.admin, "POST", "/v1/runs", json=body)
    succeeded(reply)
    flush(headrace, collector)
    name = next(span.name for span in collector.trace(trace_id) if span.service == "stream-window")
    assert lineage(collector, trace_id, name, "stream-window")[2:-1] == [
        "query-runner: run",
        "query-runner: query kafka",
        "query-runner: call stream-window",
    ]
    stream.delete()


def test_a_pipelines_runs_are_traces_of_their_own(headrace, collector, tidepool, name):
    source = {**sqlite_fleet(headrace, {"oslo": ""}), "query": "select 1 as n, 'planted' as note"}
    with Pipeline(headrace.admin, tidepool, name) as pipeline:
        pipeline.from_source(source, "snapshot", every_seconds=1).save()
        # The writer starts the pipeline while it serves this request.
        _, asking = traced(headrace.admin, "GET", f"/v1/{pipeline.path}/status")
        eventually(pipeline.numbers)
        own = eventually(
            lambda: [s for s in collector.spans if s.attributes.get("headrace.pipeline") == name]
        )

    assert lineage(collector, own[0].trace_id, "query sqlite", "query-runner") == [
        "ingest-writer: scheduled pipeline",
        "ingest-writer: call query-runner",
        "query-runner: POST /internal/runs",
        "query-runner: run",
        "query-runner: query sqlite",
    ]
    route = "GET /v1/pipelines/{name}/status"
    assert lineage(collector, asking, route, "ingest-writer")[0] == f"gateway: {route}"
    assert "query-runner" not in {span.service for span in collector.trace(asking)}


def test_a_scheduled_check_is_a_trace_of_its_own(headrace, collector, name):
    source = {**sqlite_fleet(headrace, {"oslo": SALES}), "query": "select sku from sales"}
    with Receiver() as receiver:
        schedule = {"cron": "* * * * * *", "webhook": receiver.url, "webhook_secret": SECRET * 5}
        check = {"sources": {"s": source}, "expect": "sku = 'planted'", "schedule": schedule}
        headrace.admin.save(f"checks/{name}", check)
        eventually(receiver.changes)
        headrace.admin.delete(f"/v1/checks/{name}")

    top = eventually(lambda: [span for span in collector.spans if span.name == "scheduled check"])[
        0
    ]
    assert top.attributes == {"headrace.check": name}
    line = lineage(collector, top.trace_id, "query sqlite", "query-runner")
    assert [each.removeprefix("query-runner: ") for each in line] == [
        "scheduled check",
        "run",
        "run",
        "query sqlite",
    ]


def test_the_caller_decides_whether_a_trace_is_kept(headrace, collector):
    reply, unsampled = traced(headrace.admin, "GET", "/v1/me", sampled=False)
    succeeded(reply)
    headers = {"traceparent": "planted nonsense", "X-Request-Id": "malformed-parent"}
    succeeded(headrace.admin.get("/v1/me", headers=headers))
    flush(headrace, collector)

    assert collector.trace(unsampled) == []
    own = [
        s for s in collector.spans if s.attributes.get("headrace.request_id") == "malformed-parent"
    ]
    assert len({span.trace_id for span in own}) == 1
    assert [span.service for span in own if not span.parent_id] == ["gateway"]


def test_polls_health_checks_and_scrapes_start_no_trace(headrace, collector):
    for path in ("/readyz", "/healthz", "/metrics/query-runner", "/openapi.json"):
        assert headrace.admin.get(path).is_success
    flush(headrace, collector)

    tops = {span.name for span in collector.spans if span.parent_id in ("", CALLERS_SPAN)}
    expected = re.compile(r"[A-Z]+( /v1/.*)?|scheduled .*")  # a refused request has no route
    assert [name for name in tops if not expected.fullmatch(name)] == []
