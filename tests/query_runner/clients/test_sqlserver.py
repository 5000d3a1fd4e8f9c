"""SQL Server's entry, on a mock of its client's connection."""

import inspect
from datetime import UTC, datetime
from decimal import Decimal

import mssql_python
import pytest

from headrace_query_runner.drivers.sql.clients.sqlserver.client import SqlServerDriver
from headrace_shared.core.notices import Code
from tests.query_runner.clients.asking import ask, own_time_zone
from tests.query_runner.clients.entries import entry
from tests.query_runner.clients.mock_clients import MockConnection, Reply

pytestmark = pytest.mark.slow

BODY = entry("sqlserver", 1)
QUERY = "select id from t where n = {{ n }} and '?' <> at and at = {{ at }}"
TOKYO_MIDNIGHT = datetime(2026, 1, 30, 15, tzinfo=UTC)


def result(*columns, rows):
    """Each column is its name, Python's type, ODBC's code and its scale."""
    description = [(name, kind, None, 0, 0, scale, True) for name, kind, _, scale in columns]
    return Reply(description, rows, {"_column_sql_types": [column[2] for column in columns]})


@pytest.fixture
def server(monkeypatch):
    server = MockConnection(
        {
            "tzoffset": result(("", str, -9, 0), rows=[("+01:00",)]),
            "sp_describe": mssql_python.ProgrammingError("It cannot be deduced", ""),
            "select": result(("id", int, 4, 0), rows=[(1,)]),
        }
    )
    monkeypatch.setattr(SqlServerDriver, "retries_closed_port", False)  # nothing is dialled
    monkeypatch.setattr(mssql_python, "connect", lambda **_: server)
    return server


@pytest.mark.parametrize(
    ("zone", "given", "met", "marker", "sent"),
    [
        (None, "2026-01-31T12:00:00.003", "datetime", "cast(? as datetime)", None),
        (None, "2026-01-31T13:00:00.997+01:00", "datetime", "cast(? as datetime)", "12:00:00.997"),
        (None, "2026-01-31T12:00:00.003", "datetime2(7)", "?", None),
        (None, "2026-01-31T23:59:59.999", "datetime", "?", None),  # a cast would give the next day
        ("Asia/Tokyo", "2026-01-30T15:00:00Z", "datetime", "?", "00:00:00"),
        (
            "Asia/Tokyo",
            "2026-01-30T15:00:00.007Z",
            "datetime",
            "cast(? as datetime)",
            "00:00:00.007",
        ),
        ("Asia/Tokyo", "2026-01-30T15:00:00Z", "date", "?", "00:00:00"),
        ("Asia/Tokyo", "2026-01-31T00:00:00", "datetimeoffset(7)", "?", "00:00:00+09:00"),
        ("local", "2026-01-31T00:00:00Z", "datetime2(3)", "?", "01:00:00"),
    ],
)
async def test_a_timestamp_suits_its_column(resources, server, zone, given, met, marker, sent):
    server.replies["sp_describe"] = Reply([], [(1, "@p1", 0, met)])
    values = {"n": ("integer", 7), "at": ("timestamp", datetime.fromisoformat(given))}
    found = await ask(SqlServerDriver(resources), BODY | {"time_zone": zone}, QUERY, **values)
    query, _, at = server.sent[-1]
    assert query == f"select id from t where n = ? and '?' <> at and at = {marker}"
    expected = datetime.fromisoformat(f"2026-01-31T{sent}" if sent else given)
    assert (at.isoformat(), found.codes) == (expected.isoformat(), [])


async def test_a_type_that_the_server_cannot_tell_is_named_by_a_cast(resources, server):
    driver, body = SqlServerDriver(resources), BODY | {"time_zone": "Asia/Tokyo"}
    values = {"n": ("integer", 7), "at": ("timestamp", TOKYO_MIDNIGHT)}
    assert (await ask(driver, body, QUERY, **values)).codes == [(Code.TWO_READINGS, None)]
    asked = "select id from t where n = @p0 and '?' <> at and at = @p1"
    assert server.sent[-2][1:] == (asked, "@p0 int")
    found = await ask(driver, body, "select cast({{ at }} as datetime)", **values)
    assert (found.codes, server.sent[-1][1]) == ([], datetime(2026, 1, 31))


async def test_the_hosts_clock_is_not_the_runs(resources, server):
    driver, tokyo = SqlServerDriver(resources), BODY | {"time_zone": "Asia/Tokyo"}
    found = await ask(driver, tokyo, "select GETDATE()")
    assert (found.codes, found.time_zone) == ([(Code.TIME_ZONES_DIFFER, None)], "+01:00")
    assert (await ask(driver, tokyo, "select 'getdate()', getutcdate()")).codes == []
    assert (await ask(driver, BODY, "select getdate()")).codes == []
    assert await own_time_zone(driver, BODY) == "+01:00"


async def test_values_are_those_that_the_database_compares(resources, server):
    whole, fine = datetime(2026, 1, 31, 12, 0, 0, 3000), datetime(2026, 1, 31, 12, 0, 0, 123456)
    server.replies["select"] = result(
        *(("code", str, 1, 0), ("note", str, 12, 0), ("x", float, 7, 0), ("cash", Decimal, 3, 4)),
        *(("whole", datetime, 93, 7), ("fine", datetime, 93, 7), ("six", datetime, 93, 6)),
        rows=[("AB  ", "AB ", 0.10000000149011612, Decimal("9.5000"), whole, fine, fine)],
    )
    found = await ask(SqlServerDriver(resources), BODY, "select * from t")
    assert found.rows == [("AB", "AB ", 0.1, Decimal("9.5"), whole, fine, fine)]
    assert found.codes == [(Code.VALUES_LOST, "fine")]


def test_the_client_has_the_private_parts_that_we_use():
    source = inspect.getsource(mssql_python.cursor)
    assert "self._column_sql_types = " in source
    assert ".hstmt._cancel()" in source
