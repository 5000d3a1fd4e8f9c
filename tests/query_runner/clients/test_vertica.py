"""Vertica's entry, with its client's own parsing of values, on a mock of the connection."""

from types import SimpleNamespace

import pytest
import vertica_python
from vertica_python.datatypes import VerticaType, getTypeName
from vertica_python.vertica.deserializer import Deserializer

from headrace_query_runner.drivers.sql.clients.vertica import VerticaDriver
from headrace_shared.rows import as_text
from tests.query_runner.clients.asking import Sink, ask, own_time_zone
from tests.query_runner.clients.entries import entry
from tests.query_runner.clients.mock_clients import MockConnection, Reply

pytestmark = pytest.mark.slow

BODY = entry("vertica", 1)


class MockVertica(MockConnection):
    socket = SimpleNamespace(settimeout=lambda _: None)

    def __init__(self):
        super().__init__({})
        self.converters = {}
        self.register_sqldata_converter = self.converters.__setitem__

    def answer(self, pattern, *cells):
        """One row, from each column's type and the server's text."""
        columns = [
            SimpleNamespace(
                name="c", type_code=code, type_name=getTypeName(code, -1), format_code=0
            )
            for code, _ in cells
        ]
        self.replies[pattern] = Reply(columns, [[text.encode() for _, text in cells]])

    def fetchmany(self, count):
        context = {"unicode_error": "strict"}
        parsers = Deserializer().get_row_deserializers(self.description, self.converters, context)
        return [
            [parse(cell) for parse, cell in zip(parsers, row, strict=True)]
            for row in super().fetchmany(count)
        ]


@pytest.fixture
def server(monkeypatch):
    server = MockVertica()
    server.answer("show", (VerticaType.VARCHAR, "timezone"), (VerticaType.VARCHAR, "Europe/Oslo"))
    monkeypatch.setattr(vertica_python, "connect", lambda **_: server)
    return server


async def test_values_keep_their_meaning(resources, server, monkeypatch):
    cases = [
        (VerticaType.INTERVAL, "-1 02:03:04.5", "P-1DT-2H-3M-4.5S"),
        (VerticaType.INTERVALYM, "1-2", "P1Y2M"),
        (VerticaType.CHAR, "AB    ", "AB"),
        (VerticaType.VARCHAR, "AB ", "AB "),
        (VerticaType.DATE, "2026-01-31", "2026-01-31"),
        (VerticaType.TIMESTAMP, "infinity", "infinity"),
        (VerticaType.TIMESTAMPTZ, "-Infinity", "-infinity"),
        (VerticaType.TIMESTAMPTZ, "2026-01-31 09:00:00.5+09", "2026-01-31T00:00:00.500000Z"),
    ]
    server.answer("from t", *(case[:2] for case in cases))
    monkeypatch.setattr(Sink, "add", lambda own, rows: own.rows.extend(map(as_text, rows.columns)))
    found = await ask(VerticaDriver(resources), BODY, "select * from t")
    assert [column[0].as_py() for column in found.rows] == [case[2] for case in cases]
    assert (found.codes, found.time_zone) == ([], "Europe/Oslo")


async def test_the_session_is_in_the_runs_zone(resources, server):
    found = await ask(VerticaDriver(resources), BODY | {"time_zone": "Asia/Tokyo"}, "select 1")
    assert ("set time zone to 'Asia/Tokyo'",) in server.sent
    assert found.time_zone == "Asia/Tokyo"


async def test_a_zone_with_no_iana_name_is_its_offset(resources, server):
    server.answer("show", (VerticaType.VARCHAR, "UTC+3"))
    server.answer("extract", (VerticaType.INT8, "-10800"))
    assert await own_time_zone(VerticaDriver(resources), BODY) == "-03:00"
