"""Snowflake's connector itself, against a mock of its API, over plain HTTP."""

import asyncio
import os
import threading
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.sql.clients.snowflake import SnowflakeClient, SnowflakeDriver
from headrace_shared.core.identity import SYSTEM
from headrace_shared.core.notices import Code
from headrace_shared.models.sources.members import Member
from tests.query_runner.clients.asking import ask, connection_from, own_time_zone
from tests.query_runner.clients.entries import SECRET, entry, private_key
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

COLUMNS = [("ID", "fixed", 0), ("PRICE", "fixed", 10), ("DAY", "date", 0), ("DOC", "variant", 0)]
LOST = [Code.VALUES_LOST]
ROW = ["9007199254740995", "98765432.9876543219", "20484", '{"a": 1}']


def result(columns, rows):
    rowtype = [
        {"name": name, "type": kind, "scale": scale, "precision": 38, "nullable": True}
        | {"length": 100, "byteLength": 100}
        for name, kind, scale in columns
    ]
    return {
        "queryId": "01aa0000-0000-0000-0000-000000000001",
        "queryResultFormat": "json",
        "statementTypeId": 4096,
        "rowtype": rowtype,
        "rowset": rows,
        "total": len(rows),
        "returned": len(rows),
    }


RESULT = result(COLUMNS, [ROW])


@pytest.fixture
def body(service, monkeypatch):
    options = SnowflakeClient.options
    monkeypatch.setattr(SnowflakeClient, "options", lambda own: options(own) | {"protocol": "http"})
    session = {"token": "t", "masterToken": "m", "sessionId": 7, "validityInSeconds": 3600}
    session["parameters"] = [{"name": "TIMEZONE", "value": "America/Los_Angeles"}]
    service.replies = {
        "/login-request": {"success": True, "data": session},
        "/query-request": {"success": True, "data": RESULT},
        "/session": {"success": True},
    }
    return entry("snowflake", service.server_port)


async def test_a_members_schema_must_exist_and_has_no_fallback(resources, service, body):
    driver, member = SnowflakeDriver(resources), Member(database="shops", schema="s07")
    await driver.probe(driver.for_member(connection_from(body), member), SYSTEM)
    (login,) = service.got("/login-request")
    parameters = login.body["data"]["SESSION_PARAMETERS"]
    assert parameters["SEARCH_PATH"] == "$current"
    assert parameters["CLIENT_VALIDATE_DEFAULT_PARAMETERS"] is True


async def test_a_query_goes_with_its_values_apart(resources, service, body):
    values = {"n": ("text", "d'or"), "at": ("timestamp", datetime(1970, 1, 2, tzinfo=UTC))}
    found = await ask(SnowflakeDriver(resources), body, "select '%', {{ n }}, {{ at }}", **values)
    assert found.types == ["integer", "decimal", "date", "json"]
    assert found.rows == [(int(ROW[0]), Decimal(ROW[1]), date(2026, 1, 31), ROW[3])]
    (sent,) = (each.body for each in service.got("/query-request") if each.body.get("bindings"))
    assert sent["sqlText"] == "select '%', (:1), (:2)"
    assert sent["bindings"] == {
        "1": {"type": "TEXT", "value": "d'or"},
        "2": {"type": "TIMESTAMP_LTZ", "value": "86400000000000"},
    }


@pytest.mark.parametrize(
    ("native", "scale", "given", "value", "codes"),
    [
        ("decfloat", 0, "1." + "7" * 37 + "e0", Decimal("1." + "7" * 37), []),
        ("timestamp_ntz", 9, "1.000001000", datetime(1970, 1, 1, 0, 0, 1, 1), []),
        ("timestamp_ltz", 9, "1.000000001", "1970-01-01T00:00:01.000000001Z", [Code.FINE_TIMES]),
        ("timestamp_ntz", 9, "253402214400.000000000", datetime(9999, 12, 31), []),
        ("timestamp_ntz", 9, "253402214400.000001001", datetime(9999, 12, 31, 0, 0, 0, 1), LOST),
        ("time", 9, "1.000001001", time(0, 0, 1, 1), LOST),
    ],
)
async def test_no_digit_is_lost_unseen(
    resources, service, body, native, scale, given, value, codes
):
    columns = [*COLUMNS, ("X", native, scale)]
    service.replies["/query-request"]["data"] = result(columns, [[*ROW, given], [None] * 5])
    found = await ask(SnowflakeDriver(resources), body, "select * from t")
    first = (int(ROW[0]), Decimal(ROW[1]), date(2026, 1, 31), ROW[3], value)
    assert (found.rows, found.codes) == ([first, (None,) * 5], [(code, "X") for code in codes])


async def test_no_rows_still_have_their_timestamps(resources, service, body):
    service.replies["/query-request"]["data"] = result([("X", "timestamp_ltz", 9)], [])
    found = await ask(SnowflakeDriver(resources), body, "select * from t")
    assert (found.rows, found.types) == ([], ["timestamptz"])


async def test_the_session_is_in_the_runs_zone(resources, service, body):
    driver = SnowflakeDriver(resources)
    assert await own_time_zone(driver, body) == "America/Los_Angeles"
    found = await ask(driver, body | {"time_zone": "Asia/Tokyo"}, "select 1")
    login = service.got("/login-request")[-1].body["data"]
    assert login["SESSION_PARAMETERS"]["TIMEZONE"] == found.time_zone == "Asia/Tokyo"


async def test_telemetry_and_the_search_for_a_cloud_are_off(resources, service, body):
    await ask(SnowflakeDriver(resources), body, "select 1")
    await resources.pool.close()
    login = service.got("/login-request")[0].body["data"]
    assert login["PASSWORD"] == SECRET
    assert os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] == "true"
    assert login["SESSION_PARAMETERS"]["CLIENT_TELEMETRY_ENABLED"] in (False, "false", "False")
    assert not [request.path for request in service.requests if "telemetry" in request.path]


async def test_a_key_is_used_in_place_of_the_password(resources, service, body):
    await ask(SnowflakeDriver(resources), body | {"private_key": private_key()}, "select 1")
    login = service.got("/login-request")[0].body["data"]
    assert (login["AUTHENTICATOR"], login.get("PASSWORD")) == ("SNOWFLAKE_JWT", None)


async def test_a_cancel_stops_the_sessions_queries(resources, service, body):
    started, cancelled = threading.Event(), threading.Event()

    def answer(request):
        if request.body["sqlText"] == "select system$cancel_all_queries(7)":
            cancelled.set()
        elif request.body["sqlText"] == "select slow()":
            started.set()
            cancelled.wait(60)
        return {"success": True, "data": RESULT}

    service.replies["/query-request"] = answer
    asking = asyncio.create_task(ask(SnowflakeDriver(resources), body, "select slow()"))
    await asyncio.to_thread(eventually, started.is_set)
    asking.cancel()
    await asyncio.to_thread(eventually, cancelled.is_set)


async def test_a_refused_password(resources, service, body):
    refusal = {"code": "390100", "message": "Incorrect username or password was specified."}
    service.replies["/login-request"] = {"success": False, "data": {}, **refusal}
    with pytest.raises(HostError) as failure:
        await ask(SnowflakeDriver(resources), body, "select 1")
    assert failure.value.code == "authentication_failed"
