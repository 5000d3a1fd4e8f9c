"""PyAthena itself, against a mock of Athena's API."""

import asyncio
from datetime import date
from decimal import Decimal

import pytest

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.sql.clients.athena import AthenaDriver
from tests.query_runner.clients.asking import ask
from tests.query_runner.clients.entries import entry
from tests.query_runner.drivers.asking import Asker
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

COLUMNS = {"id": "bigint", "price": "decimal", "day": "date", "tags": "array", "doc": "json"}
ROW = ["9007199254740995", "2.50", "2026-01-31", "[a, b, c]", '{"n": 0.10000000000000000001}']


def execution(state):
    status = {"QueryExecutionId": "q1", "Query": "select", "Status": {"State": state}}
    return {"QueryExecution": status | {"StatementType": "DML", "SubstatementType": "SELECT"}}


def results(types, row):
    columns = [
        {"Name": name, "Type": kind, "Precision": 0, "Scale": 0, "Nullable": "UNKNOWN"}
        for name, kind in types.items()
    ]
    rows = [{"Data": [{"VarCharValue": cell} for cell in each]} for each in (types, row)]
    return {"ResultSet": {"Rows": rows, "ResultSetMetadata": {"ColumnInfo": columns}}}


@pytest.fixture
def body(service, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "of-the-machine")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MACHINEKEY")
    service.replies = {
        "/workgroups/primary": {"WorkGroup": {"Name": "primary"}},
        "/query-executions": {"QueryExecutionId": "q1"},
        "/q1": execution("SUCCEEDED"),
        "/q1/results": results(COLUMNS, ROW),
    }
    return entry("athena", service.server_port)


async def test_a_query_goes_with_its_values_apart_and_the_connections_key(resources, service, body):
    query = "select * from t where name like '%' || {{ n }}"
    found = await ask(AthenaDriver(resources), body, query, n=("text", "d'or"))
    assert found.types == ["integer", "decimal", "date", "text", "json"]
    assert found.rows == [(9007199254740995, Decimal("2.50"), date(2026, 1, 31), *ROW[3:])]
    (started,) = service.got("/query-executions")
    assert started.body["QueryString"] == "select * from t where name like '%' || ?"
    assert started.body["ExecutionParameters"] == ["'d''or'"]
    assert all("=OWNKEY/" in request.headers["Authorization"] for request in service.requests)


def test_values_keep_their_meaning(headrace, service, body):
    cases = [
        ("char", "AB    ", "AB"),
        ("time", "01:02:03.000", "01:02:03"),
        ("timestamp", "2026-01-31 12:00:00.123456789", "2026-01-31T12:00:00.123456789"),
        ("timestamp with time zone", "2026-01-31 09:00:00.000 Asia/Tokyo", "2026-01-31T00:00:00Z"),
        ("timestamp with time zone", "2026-01-31 09:00:00+09", "2026-01-31T00:00:00Z"),
    ]
    columns = {f"c{at}": case[0] for at, case in enumerate(cases)}
    service.replies["/q1/results"] = results(columns, [case[1] for case in cases])
    run = Asker(headrace, body).answer("select * from t")
    assert run["rows"] == [[case[2] for case in cases]]
    assert (run["complete"], run["hosts"][0]["time_zone"]) == (True, "UTC")


def test_a_query_in_another_zone_says_which_clock_it_means(headrace, service, body):
    db = Asker(headrace, body | {"time_zone": "Asia/Tokyo"})
    since = {"t": {"type": "timestamp", "default": "2026-01-31T00:00:00"}}
    for bound, reasons in [
        ("{{ t }}", ["ambiguous"]),
        ("date_trunc('day', now())", ["ambiguous"]),
        ("now() at time zone 'Asia/Tokyo'", []),
        ("cast({{ t }} as timestamp)", []),
        ("{{ t }} at time zone 'UTC'", []),
    ]:
        run = db.answer(f"select * from t where at >= {bound}", parameters=since)
        assert run["incomplete_reasons"] == reasons
    sent = service.got("/query-executions")[-1].body["ExecutionParameters"]
    assert sent == ["timestamp '2026-01-31 00:00:00+09:00'"]


async def test_a_cancel_stops_the_query(resources, service, body):
    service.replies["/q1/stop"] = {}
    service.replies["/q1"] = lambda _: execution(
        "CANCELLED" if service.got("/q1/stop") else "RUNNING"
    )
    asking = asyncio.create_task(ask(AthenaDriver(resources), body, "select 1"))
    await asyncio.to_thread(eventually, lambda: service.got("/q1"))
    asking.cancel()
    await asyncio.to_thread(eventually, lambda: service.got("/q1/stop"))


async def test_a_refused_key(resources, service, body):
    service.replies["/workgroups/primary"] = 400, {"__type": "UnrecognizedClientException"}
    with pytest.raises(HostError) as failure:
        await ask(AthenaDriver(resources), body, "select 1")
    assert failure.value.code == "authentication_failed"
