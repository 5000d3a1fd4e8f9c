"""Db2's entry, on a mock of its client."""

import sys
from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace

import pytest

from headrace_query_runner.drivers.sql.clients.db2 import Db2Driver
from headrace_shared.core.notices import Code
from tests.query_runner.clients.asking import ask, own_time_zone
from tests.query_runner.clients.entries import entry
from tests.query_runner.clients.mock_clients import MockConnection, Reply

BODY = entry("db2", 1)


@pytest.fixture
def server(monkeypatch):
    """A column is its name, the client's name for its type, its precision and its scale."""
    server = MockConnection({"timezone": Reply([("1", "decimal", 6, 0)], [("-33000",)])})
    fields = enumerate(["field_name", "field_type", "field_precision", "field_scale"])
    client = SimpleNamespace(
        **dict.fromkeys(["SQL_ATTR_AUTOCOMMIT", "SQL_AUTOCOMMIT_OFF", "SQL_ATTR_QUERY_TIMEOUT"]),
        **dict.fromkeys(["set_option", "rollback", "close"], server.rollback),
        **{name: lambda _, at, part=part: server.description[at][part] for part, name in fields},
        connect=lambda *_: server,
        prepare=lambda _, sql: sql,
        execute=server.execute,
        num_fields=lambda _: len(server.description),
        fetch_tuple=lambda _: next(iter(server.fetchmany(1)), False),
    )
    monkeypatch.setitem(sys.modules, "ibm_db", client)
    return server


@pytest.mark.parametrize(
    ("texts", "kind", "values"),
    [
        (["9,5", "1E-7", "1.2E+3"], "decimal", ["9.5", "0.0000001", "1200"]),
        (["0." + "3" * 34, "123456"], "decimal", ["0." + "3" * 20, "123456"]),
        (["0." + "3" * 34, "12"], "decimal", ["0." + "3" * 34, "12"]),
        (["9.5", "INFINITY", "1E+100"], "float", ["9.5", "Infinity", "1E+100"]),
    ],
)
async def test_a_decfloat_is_a_number(resources, server, texts, kind, values):
    server.replies["from t"] = Reply([("X", "real", 34, 0)], [(text,) for text in texts])
    found = await ask(Db2Driver(resources), BODY, "select x from t")
    assert found.types == [kind]
    assert [Decimal(str(value)) for (value,) in found.rows] == list(map(Decimal, values))


async def test_values_are_those_that_the_database_compares(resources, server):
    at, widened = datetime(2026, 1, 31, 12, 0, 0, 123456), 0.10000000149011612
    columns = [("R", "real", 7, 0), ("D", "real", 15, 0), ("AT", "timestamp", 32, 12)]
    columns += [("CODE", "string", 4, 0), ("NOTE", "string", 40, 0)]
    server.replies["from t"] = Reply(columns, [(widened, widened, at, "Å  ", "AB ")])
    found = await ask(Db2Driver(resources), BODY, "select * from t")
    assert found.rows == [(0.1, widened, at, "Å", "AB ")]
    assert found.codes == [(Code.VALUES_LOST, "AT")]


async def test_an_instant_is_bound_on_the_runs_clock(resources, server):
    driver, at = Db2Driver(resources), ("timestamp", datetime(2026, 1, 30, 15, tzinfo=UTC))
    for zone, clock in (None, "30 15:00"), ("Asia/Tokyo", "31 00:00"), ("local", "30 11:30"):
        await ask(driver, BODY | {"time_zone": zone}, "values {{ at }}", at=at)
        assert server.sent[-1][1] == (f"2026-01-{clock}:00",)
    assert await own_time_zone(driver, BODY) == "-03:30"
    found = await ask(driver, BODY | {"time_zone": "Asia/Tokyo"}, "values current date")
    assert found.codes == [(Code.TIME_ZONES_DIFFER, None)]
