"""Google's client itself, against a mock of BigQuery's API."""

import asyncio
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.sql.clients.bigquery import BigQueryDriver
from tests.query_runner.clients.asking import ask, tables
from tests.query_runner.clients.entries import entry
from tests.query_runner.drivers.asking import Asker
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

JOB = {"projectId": "shop", "jobId": "j1", "location": "EU"}
TABLE = {"projectId": "shop", "datasetId": "sales", "tableId": "items"}
SCHEMA = {
    "fields": [
        {"name": "id", "type": "INTEGER"},
        {"name": "price", "type": "NUMERIC"},
        {"name": "at", "type": "TIMESTAMP"},
        {"name": "tags", "type": "STRING", "mode": "REPEATED"},
    ]
}
TYPES = ["integer", "decimal", "timestamptz", "json"]
ROW = ["9007199254740995", "2.5", "1769860800000001", [{"v": "a"}]]


def job(state):
    configuration = {"query": {"query": "select", "destinationTable": TABLE}}
    return {"jobReference": JOB, "status": {"state": state}, "configuration": configuration}


def results(fields, row):
    rows = {
        "schema": {"fields": fields},
        "totalRows": "1",
        "rows": [{"f": [{"v": v} for v in row]}],
    }
    return {"jobReference": JOB, "jobComplete": True, **rows}


def last_query(service):
    return service.got("/jobs")[-1].body["configuration"]["query"]


def answer_with(service, fields, row):
    zone = results([{"name": "f0_", "type": "STRING"}], ["Europe/Oslo"])
    service.replies["/queries/j1"] = lambda _: (
        zone if "@@time_zone" in last_query(service)["query"] else results(fields, row)
    )


@pytest.fixture
def body(service):
    service.replies = {
        "/token": {"access_token": "granted", "expires_in": 3600},
        "/jobs": job("DONE"),
        "/sales/tables": {"tables": [{"tableReference": TABLE}]},
        "/tables/items": {"tableReference": TABLE, "schema": SCHEMA},
    }
    answer_with(service, SCHEMA["fields"], ROW)
    return entry("bigquery", service.server_port) | {"dataset": "sales", "max_bytes_billed": 5}


async def test_a_query_goes_with_typed_values_and_its_limits(resources, service, body):
    values = {"n": ("text", None), "p": ("decimal", Decimal("1E-10"))}
    found = await ask(BigQueryDriver(resources), body, "select {{ n }}, {{ p }}", **values)
    at = datetime(2026, 1, 31, 12, 0, 0, 1, UTC)
    assert (found.types, found.rows) == (TYPES, [(9007199254740995, Decimal("2.5"), at, '["a"]')])
    sent = service.got("/jobs")[-1].body["configuration"]
    assert (sent["query"]["query"], sent["query"]["maximumBytesBilled"]) == ("select @p1, @p2", "5")
    assert sent["jobTimeoutMs"] == "301000"
    assert [
        (each["parameterType"]["type"], each["parameterValue"]["value"])
        for each in sent["query"]["queryParameters"]
    ] == [("STRING", None), ("BIGNUMERIC", "0.0000000001")]


def test_an_empty_list_has_its_type(headrace, service, body):
    names = {"n": {"type": "text", "list": True, "default": []}}
    Asker(headrace, body).answer("select 1 from t where name in ({{ n }})", parameters=names)
    sent = last_query(service)
    assert sent["query"] == "select 1 from t where name in (select @p1 limit 0)"
    (parameter,) = sent["queryParameters"]
    assert parameter["parameterType"] == {"type": "STRING"}
    assert parameter["parameterValue"] == {"value": None}


def test_values_keep_their_meaning(headrace, service, body):
    interval = {"name": "i", "type": "INTERVAL"}
    cases = [
        (interval, "1-2 -3 4:5:6.000007", "P1Y2M-3DT4H5M6.000007S"),
        (interval | {"mode": "REPEATED"}, [{"v": "0-0 0 0:0:0"}], ["PT0S"]),
        ({"type": "RECORD", "fields": [interval]}, {"f": [{"v": "-0-1 0 0:0:0"}]}, {"i": "P-1M"}),
        ({"type": "BIGNUMERIC"}, "12.5" + "0" * 37, "12.5"),
        ({"type": "TIMESTAMP", "timestampPrecision": 12}, "1000000", "1970-01-01T00:00:01Z"),
    ]
    fields = [case[0] | {"name": f"c{at}"} for at, case in enumerate(cases)]
    answer_with(service, fields, [case[1] for case in cases])
    run = Asker(headrace, body).answer("select * from t")
    assert (run["rows"], run["warnings"]) == ([[case[2] for case in cases]], [])
    assert run["hosts"][0]["time_zone"] == "Europe/Oslo"


def test_a_job_runs_in_the_runs_zone(headrace, service, body):
    run = Asker(headrace, body | {"time_zone": "Asia/Tokyo"}).answer("select current_date()")
    sent = last_query(service)["connectionProperties"]
    assert sent == [{"key": "time_zone", "value": "Asia/Tokyo"}]
    assert run["hosts"][0]["time_zone"] == "Asia/Tokyo"


async def test_the_tables_are_listed_without_a_billed_query(resources, service, body):
    assert list((await tables(BigQueryDriver(resources), body))["items"].values()) == TYPES
    assert all(request.body["configuration"]["dryRun"] for request in service.got("/jobs"))


async def test_without_a_dataset_the_tables_of_every_dataset_are_listed(resources, service, body):
    datasets = [{"projectId": "shop", "datasetId": name} for name in ("sales", "stock")]
    shelves = {"tableReference": datasets[1] | {"tableId": "shelves"}}
    service.replies |= {
        "/datasets": {"datasets": [{"datasetReference": each} for each in datasets]},
        "/stock/tables": {"tables": [shelves]},
        "/tables/shelves": shelves | {"schema": {"fields": [{"name": "code", "type": "STRING"}]}},
    }
    assert await tables(BigQueryDriver(resources), body | {"dataset": None}) == {
        "sales.items": {"id": "integer", "price": "decimal", "at": "timestamptz", "tags": "json"},
        "stock.shelves": {"code": "text"},
    }


async def test_a_cancel_stops_the_job(resources, service, body):
    def current(_):
        return job("DONE" if service.got("/cancel") else "RUNNING")

    done = results(SCHEMA["fields"], ROW)
    service.replies |= {
        "/jobs": current,
        "/jobs/j1": current,
        "/queries/j1": lambda _: done | {"jobComplete": bool(service.got("/cancel"))},
        "/cancel": {"job": job("DONE")},
    }
    asking = asyncio.create_task(ask(BigQueryDriver(resources), body, "select 1"))
    await asyncio.to_thread(eventually, lambda: service.got("/j1"))
    asking.cancel()
    await asyncio.to_thread(eventually, lambda: service.got("/jobs/j1/cancel"))


@pytest.mark.parametrize("key", [None, "not json", "[]", '{"type": "external_account"}'])
async def test_a_key_that_is_refused_or_is_none(resources, service, body, key):
    service.replies["/token"] = 400, {"error": "invalid_grant"}
    change = {"service_account_key": key} if key else {}
    with pytest.raises(HostError) as failure:
        await ask(BigQueryDriver(resources), body | change, "select 1")
    assert failure.value.code == "authentication_failed"
