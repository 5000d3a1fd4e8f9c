"""Oracle's entry, on a mock of its client's connection."""

from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace

import oracledb
import pytest
import sqlglot

from headrace_query_runner.drivers.sql.clients.oracle.client import OracleDriver
from headrace_shared.core.notices import Code
from tests.query_runner.clients.asking import ask, own_time_zone
from tests.query_runner.clients.entries import entry
from tests.query_runner.clients.mock_clients import MockConnection, Reply

pytestmark = pytest.mark.slow

BODY = entry("oracle", 1)


def column(name, native, scale=None):
    type_code = getattr(oracledb, f"DB_TYPE_{native}")
    return SimpleNamespace(name=name, type_code=type_code, precision=0, scale=scale)


TIMES = [column("ID", "VARCHAR"), column("AT", "TIMESTAMP_TZ", 6)]


@pytest.fixture
def server(monkeypatch):
    server = MockConnection(
        {
            "sessiontimezone": Reply([column("Z", "VARCHAR")], [("+00:00",)]),
            "'TZR'": Reply([column("Z", "VARCHAR")], [("EUROPE/OSLO",)]),
        }
    )
    monkeypatch.setattr(oracledb, "connect", lambda **_: server)
    return server


async def test_offsets_and_nanoseconds_are_fetched_as_text(resources, server):
    columns = [*TIMES, column("FINE", "TIMESTAMP", 9), column("TOOK", "INTERVAL_DS", 9)]
    texts = " 2026-01-31 03:00:00.000001000", " 2026-01-31 12:00:00.123456789"
    server.replies["to_char"] = Reply([], [("a", *texts, "-000000001 02:00:00.000000001")])
    server.replies["from t"] = Reply(columns, [])
    found = await ask(OracleDriver(resources), BODY, "select * from t")
    at = datetime(2026, 1, 31, 3, 0, 0, 1, UTC)
    assert found.rows == [("a", at, "2026-01-31T12:00:00.123456789", "PT-26H-0.000000001S")]
    assert found.codes == [(Code.FINE_TIMES, "FINE")]
    sent = server.sent[-1][0]
    assert sent.startswith('select "ID", to_char(sys_extract_utc("AT"), ')
    assert len(sqlglot.parse_one(sent, dialect="oracle").selects) == 4


async def test_a_query_that_cannot_be_a_subquery_says_what_it_lost(resources, server):
    server.replies["to_char"] = oracledb.DatabaseError("ORA-00918: column ambiguously defined")
    server.replies["from t"] = Reply(TIMES, [("a", datetime(2026, 1, 31, 12))])
    found = await ask(OracleDriver(resources), BODY, "select * from t")
    assert (len(found.rows), found.codes) == (1, [(Code.VALUES_LOST, "AT")])


async def test_averages_stay_numbers(resources, server):
    averages = ["0." + "3" * 40, "1234." + "6" * 35 + "7", "9007199254740993.01"]
    server.replies["from t"] = Reply(
        [column("A", "NUMBER", -127)], [[Decimal(a)] for a in averages]
    )
    found = await ask(OracleDriver(resources), BODY, "select avg(x) a from t group by y")
    expected = ["0.33333333333333333333", "1234.6666666666666667", "9007199254740993.01"]
    assert found.rows == [(Decimal(each),) for each in expected]
    assert found.codes == [(Code.DECIMAL_DIVIDED, "A")]


async def test_padded_text_is_equal_as_a_literal_would_be(resources, server):
    columns = [column("CODE", "CHAR"), column("AGE", "INTERVAL_YM")]
    server.replies["from t"] = Reply(columns, [("AB    ", oracledb.IntervalYM(-1, -2))])
    query = "select * from t where code = {{ c }}"
    found = await ask(OracleDriver(resources), BODY, query, c=("text", "AB"))
    assert (found.rows, found.time_zone) == ([("AB", "P-1Y-2M")], "UTC")
    assert server.input_sizes == {"p1": oracledb.DB_TYPE_CHAR}


async def test_the_session_is_in_the_runs_zone(resources, server):
    driver, at = OracleDriver(resources), ("timestamp", datetime(2026, 1, 30, 15, tzinfo=UTC))
    found = await ask(driver, BODY | {"time_zone": "Asia/Tokyo"}, "select {{ t }} from dual", t=at)
    assert server.sent[0] == ("alter session set time_zone = 'Asia/Tokyo'",)
    assert (
        server.sent[-1][0]
        == "select (from_tz(:p1, '+00:00') at time zone sessiontimezone) from dual"
    )
    assert found.time_zone == "Asia/Tokyo"
    assert await own_time_zone(driver, BODY) == "Europe/Oslo"
    assert server.sent[-1] == ("alter session set time_zone = 'Europe/Oslo'",)
