"""clickhouse-connect itself, through the API, against a mock of ClickHouse's HTTP interface."""

import struct
from email import message_from_bytes

import pytest

from tests.query_runner.clients.entries import entry
from tests.query_runner.drivers.asking import Asker, types

pytestmark = pytest.mark.slow


def text(value):
    raw = value if isinstance(value, bytes) else value.encode()
    return bytes([len(raw)]) + raw


def native(columns):
    """One block of the Native format, from each column's name, type and encoded cells."""
    head = bytes([len(columns), len(columns[0][2])])
    return head + b"".join(text(name) + text(kind) + b"".join(own) for name, kind, own in columns)


def strings(*rows):
    columns = zip(["name", "value"], zip(*rows, strict=True), strict=False)
    return [(name, "String", list(map(text, cells))) for name, cells in columns]


class MockClickHouse:
    def __init__(self):
        self.columns = [("n", "UInt8", [b"\1"])]
        self.locked = set()
        self.settings = {
            "readonly": "0",
            "max_execution_time": "0",
            "session_timezone": "",
            "skip_unavailable_shards": "0",
            "read_overflow_mode_leaf": "throw",
            "group_by_overflow_mode": "throw",
            "limit": "0",
        }

    def __call__(self, request):
        if request.body == b"SELECT version(), timezone()":
            return b"25.8.1.1\tEurope/Oslo\n"
        head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
        self.sent = request.parameters | {
            part.get_param("name", header="content-disposition"): part.get_payload()
            for part in message_from_bytes(head + request.body).get_payload()
        }
        query = self.sent["query"]
        if "system.settings" in query:
            locks = [bytes([name in self.locked]) for name in self.settings]
            return native([*strings(*self.settings.items()), ("readonly", "UInt8", locks)])
        if query.startswith("describe"):
            return native(strings(*(column[:2] for column in self.columns)))
        return native(strings(["Europe/Oslo"]) if "timezone()" in query else self.columns)


@pytest.fixture
def server(service):
    service.replies["/"] = server = MockClickHouse()
    return server


@pytest.fixture
def db(headrace, service, server):
    return Asker(headrace, entry("clickhouse", service.server_port))


UNSAFE = {"skip_unavailable_shards": "1", "group_by_overflow_mode": "any", "limit": "5000"}


def test_a_profile_that_gives_part_of_the_rows_is_overridden(db, server):
    server.settings |= UNSAFE
    assert db.answer("select 1")["complete"]
    assert [server.sent[name] for name in UNSAFE] == ["0", "throw", "0"]


@pytest.mark.parametrize(
    ("name", "reason"), [*zip(UNSAFE, ["skipped", "truncated", "truncated"], strict=True)]
)
def test_a_profile_that_cannot_be_overridden_marks_the_run(db, server, name, reason):
    server.settings |= {name: UNSAFE[name], "readonly": "1"}
    server.locked = set(server.settings)
    run = db.answer("select 1")
    assert (run["incomplete_reasons"], name in run["warnings"][0]) == ([reason], True)


def test_the_querys_own_settings_mark_the_run(db):
    for clause, reasons in [
        ("settings max_rows_to_read = 5, read_overflow_mode='break'", ["truncated"]),
        ("SETTINGS /* a */ `skip_unavailable_shards` = 1", ["skipped"]),
        ("settings skip_unavailable_shards", ["skipped"]),
        ("settings skip_unavailable_shards = false, read_overflow_mode = 'throw'", []),
        (", 'settings skip_unavailable_shards = 1'", []),
    ]:
        assert db.answer(f"select 1 {clause}")["incomplete_reasons"] == reasons


def test_values_keep_their_meaning(db, server):
    noon = 1769860800 * 10**9
    cases = [
        ("String", text("é"), "text", "é"),
        ("String", text(b"\xff\x00"), "binary", "/wA="),
        ("Float32", struct.pack("<f", 0.1), "float", 0.1),
        ("Decimal(76, 50)", (25 * 10**49).to_bytes(32, "little"), "decimal", "2.5"),
        ("DateTime64(9)", struct.pack("<q", noon), "timestamptz", "2026-01-31T12:00:00Z"),
        ("DateTime64(9)", struct.pack("<q", noon + 1), "text", "2026-01-31T12:00:00.000000001Z"),
    ]
    server.columns = [(f"c{at}", case[0], [case[1]]) for at, case in enumerate(cases)]
    run = db.answer("select * from t")
    assert list(zip(types(run), run["rows"][0], strict=True)) == [case[2:] for case in cases]
    assert (run["complete"], run["hosts"][0]["time_zone"]) == (True, "Europe/Oslo")


def test_the_session_and_its_parameters_are_in_the_runs_zone(db, server):
    db.save(time_zone="Asia/Tokyo")
    since = {"t": {"type": "timestamp", "default": "2026-01-31T00:00:00+09:00"}}
    run = db.answer("select {{ t }}", parameters=since)
    assert (run["complete"], run["hosts"][0]["time_zone"]) == (True, "Asia/Tokyo")
    assert server.sent["query"].startswith("select fromUnixTimestamp64Micro({p1:Int64})")
    assert server.sent["param_p1"] == "1769785200000000"
    assert server.sent["session_timezone"] == "Asia/Tokyo"


def test_a_zone_that_cannot_be_set_marks_the_run(db, server):
    server.locked = {"session_timezone"}
    db.save(time_zone="Asia/Tokyo")
    run = db.answer("select today()")
    assert (run["incomplete_reasons"], run["hosts"][0]["time_zone"]) == (
        ["ambiguous"],
        "Europe/Oslo",
    )
