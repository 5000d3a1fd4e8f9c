"""The ClickHouse driver, on ClickHouse's own engine behind an adapter for HTTP."""

import json
import re
import shlex
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from tests.end_to_end.test_tutorial import prints
from tests.query_runner.drivers.asking import Asker, types
from tests.query_runner.drivers.document_runs import reasons
from tests.query_runner.drivers.subjects import ITEMS, Place, Subject, network_faults
from tests.query_runner.drivers.test_every_driver import *  # noqa: F403
from tests.query_runner.drivers.test_every_sql_driver import *  # noqa: F403
from tests.support.headrace import COMMAND
from tests.support.servers.clickhouse import TIME_ZONE, ClickHouse
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

CREATE_ITEMS = """
    create table items (
        id Int32, name Nullable(String), price Nullable(Decimal(9, 2)), day Nullable(Date)
    ) order by id
"""
HOW_TO = Path(__file__).parents[3] / "docs/how-to/connect-clickhouse.md"
FIVE = "select number from numbers(5)"
UUID = "61f0c404-5cb3-11e7-907b-a6006ad3dba0"


@pytest.fixture(scope="module")
def clickhouse():
    with ClickHouse() as server:
        yield server


def running(database):
    count = """
        select count() from system.processes
        where current_database = currentDatabase() and query not like '%system.processes%'
    """
    return int(database.execute(count)[0][0])


def open_place(fixtures):
    server = fixtures("clickhouse")
    database = server.create_database(CREATE_ITEMS)
    database.execute(f"insert into items format JSONCompactEachRow {json.dumps(ITEMS)[1:-1]}")
    faults = {
        "authentication_failed": {"password": "not-this-one"},
        "unknown_database": {"database": "absent"},
    }
    return Place(
        connection=database.connection(),
        add_item=lambda id: database.execute(f"insert into items (id) values ({id})"),
        faults=network_faults() | faults,
        slow_queries=lambda: running(database),
        execute=database.execute,
    )


SLOW = "select sum(sleepEachRow(0.05)) from numbers(12000) settings max_block_size = 1"
GAPS = {"test_every_digit_and_every_column": "ClickHouse refuses two columns of one name"}
SUBJECTS = {"clickhouse": Subject(open_place, slow=SLOW, gaps=GAPS)}


@pytest.fixture(scope="module")
def database(clickhouse):
    return clickhouse.create_database()


@pytest.fixture
def as_user(headrace, database):
    """Connects as a new user with this profile of settings."""

    def connect(**profile):
        return Asker(headrace, database.connection(user=database.server.add_user(**profile)))

    return connect


@pytest.fixture
def ch(as_user):
    return as_user()


def selected(db, expressions, **more):
    columns = ", ".join(f"{sql} as c{at}" for at, sql in enumerate(expressions))
    return db.answer(f"select {columns}", **more)


NANOSECOND, AS_TEXT = "fromUnixTimestamp64Nano(toInt64(1))", "1970-01-01T00:00:00.000000001Z"
EXACT = {
    "toUInt64(-1)": ("decimal", "18446744073709551615"),
    "toInt256(-5)": ("integer", -5),
    "toUInt256(-1)": ("text", str(2**256 - 1)),
    f"toInt128('{-(2**127)}')": ("text", str(-(2**127))),
    f"toDecimal128('{'9' * 29}.123456789', 9)": ("decimal", f"{'9' * 29}.123456789"),
    f"toDecimal256('-{'9' * 46}.{'1' * 30}', 30)": ("text", f"-{'9' * 46}.{'1' * 30}"),
    "toDecimal256('2.5', 50)": ("decimal", "2.5"),
    "toFloat32(0.1)": ("float", 0.1),
    "toBFloat16(0.5)": ("float", 0.5),
    "nan": ("float", "NaN"),
    "-inf": ("float", "-Infinity"),
    "toNullable(true)": ("boolean", True),
    "null": ("text", None),
    "'é'": ("text", "é"),
    "toLowCardinality(toNullable(unhex('ff00')))": ("binary", "/wA="),
    "toFixedString('NO', 3)": ("binary", "Tk8A"),
    r"'a\'b,=)'::Enum8('a\'b,=)' = -1, 'c' = 2)": ("text", "a'b,=)"),
    "anyLastSimpleState(toNullable('a'))": ("text", "a"),
    f"toUUID('{UUID}')": ("text", UUID),
    "toIPv4('192.0.2.1')": ("text", "192.0.2.1"),
    "toIPv6('2001:db8::1')": ("text", "2001:db8::1"),
    "toDate('2149-06-06')": ("date", "2149-06-06"),
    "toDate32('1900-01-01')": ("date", "1900-01-01"),
    "toDateTime(4294967295, 'Asia/Tokyo')": ("timestamptz", "2106-02-07T06:28:15Z"),
    # The second 02:30 of the night on which Oslo's clocks go back
    "toDateTime(1792891800)": ("timestamptz", "2026-10-25T01:30:00Z"),
    "toDateTime64('1969-12-31 23:59:59.5', 1, 'UTC')": (
        "timestamptz",
        "1969-12-31T23:59:59.500000Z",
    ),
    "toDateTime64('2299-12-31 23:59:59', 8, 'UTC')": ("timestamptz", "2299-12-31T23:59:59Z"),
    "fromUnixTimestamp64Nano(toInt64(-1))": ("text", "1969-12-31T23:59:59.999999999Z"),
    "'12:30:00'::Time": ("time", "12:30:00"),
    "'-100:30:00'::Time": ("text", "-100:30:00"),
    "'12:30:00.000000001'::Time64(9)": ("text", "12:30:00.000000001"),
    "interval 5 quarter": ("text", "P1Y3M"),
    "[interval 90 minute]": ("json", ["PT1H30M"]),
    "[toFloat32(0.1), nan::Float32, null]": ("json", [0.1, "NaN", None]),
    "[fromUnixTimestamp64Nano(toInt64(1))]": ("json", ["1970-01-01T00:00:00.000000001Z"]),
    "(toDateTime(10), 'é')": ("json", ["1970-01-01T00:00:10Z", "é"]),
    "[(1, 'a')]::Nested(n Int8, `b c` String)": ("json", [{"n": 1, "b c": "a"}]),
    "map(toDate(0), map('a', [1]))": ("json", {"1970-01-01": {"a": [1]}}),
    "map(toFixedString('NO', 2), 1)": ("json", {"Tk8=": 1}),
    "(1.5, 2)::Point": ("json", [1.5, 2]),
    """'{"a": {"b": 1}, "c": [1, "x"]}'::JSON""": ("json", {"a": {"b": 1}, "c": [1, "x"]}),
    "'1'::Variant(String, Array(Int8))": ("json", "1"),
    "'1'::Dynamic": ("text", "1"),
    "7::Int8::Dynamic": ("integer", 7),
    "toFloat32(0.1)::Dynamic": ("float", 0.1),
    "toDateTime(10)::Dynamic": ("timestamptz", "1970-01-01T00:00:10Z"),
    "(interval 2 day)::Dynamic": ("text", "P2D"),
    "[toFixedString('NO', 2)]::Dynamic": ("json", ["Tk8="]),
    "map(1, [(2, 'é')])::Dynamic": ("json", {"1": [[2, "é"]]}),
    "(1.5, 2)::Point::Dynamic": ("json", [1.5, 2]),
    f"{NANOSECOND}::Dynamic": ("text", AS_TEXT),
    f"[{NANOSECOND}]::Dynamic(max_types = 0)": ("json", [AS_TEXT]),
    f"{NANOSECOND}::Variant(DateTime64(9), Int8)": ("json", AS_TEXT),
    f"""'{{"at": "{AS_TEXT}"}}'::JSON(at DateTime64(9, 'UTC'))""": ("json", {"at": AS_TEXT}),
    """'{"å%20": [{"b": "é"}], "c": 1}'::JSON(max_dynamic_paths = 0)""": (
        "json",
        {"å%20": [{"b": "é"}], "c": 1},
    ),
}


@pytest.mark.parametrize("profile", [{}, {"readonly": 1}], ids=["writer", "reader"])
def test_every_type_keeps_its_value(as_user, profile):
    run = selected(as_user(**profile), EXACT)
    assert dict(zip(EXACT, zip(types(run), run["rows"][0], strict=True), strict=True)) == EXACT
    assert (run["complete"], run["hosts"][0]["time_zone"]) == (True, TIME_ZONE)


def test_a_value_that_cannot_be_kept_marks_the_run(ch):
    for sql, value in {
        "map('a', 1, 'a', 2)": {"a": 1},
        "[unhex('ff'), 'ff']": ["\ufffd", "ff"],
        "toDateTime64('2299-01-01 00:00:00.00000001', 8, 'UTC')": "2299-01-01T00:00:00Z",
        "unhex('ff')::Dynamic": "\ufffd",
        "unhex('ff')::Dynamic(max_types = 0)": "\ufffd",
        "[unhex('ff')]::Variant(Array(String), Int8)": ["\ufffd"],
        "map('a', 1, 'a', 2)::Dynamic": {"a": 1},
        "map(7, 1, 7, 2)::Dynamic(max_types = 0)": {"7": 1},
        "map('a', 1::Int8::Dynamic, 'a', 2::Int8::Dynamic)": {"a": 1},
        "toDecimal32(1.5, 1)::Dynamic(max_types = 0)": "GQkBDwAAAA==",
    }.items():
        run = selected(ch, [sql])
        assert (run["rows"], reasons(run)) == ([[value]], ["values_lost"]), sql
    for native in "JSON", "JSON(a.b Int8)":
        assert "toJSONString" in ch.error(f"""select '{{"a": 1, "a.b": 2}}'::{native}""")["detail"]


def test_a_column_whose_later_rows_are_of_another_type_keeps_them_all(ch):
    late = "if(number < 300, {}, {})"
    wide, raw = late.format("number", "toUInt64(-1)"), late.format("'a'", "unhex('ff')")
    dynamic = late.format("1::Int8::Dynamic", "'x'::Dynamic")
    run = ch.answer(f"select {wide} as a, {raw} as b, {dynamic} as c from numbers(301)")
    rows = ch.api.read(f"runs/{run['id']}/rows")["rows"]
    assert (rows[0], rows[-1]) == (["0", "YQ==", 1], [str(2**64 - 1), "/w==", "x"])


def test_the_schema_and_an_empty_result_have_the_same_types(headrace, clickhouse):
    columns = {
        "LowCardinality(Nullable(String))": "text",
        "SimpleAggregateFunction(sum, UInt64)": "integer",
        "SimpleAggregateFunction(groupArrayArray(5), Array(Int8))": "json",
        "Nullable(DateTime64(9, 'Asia/Tokyo'))": "timestamptz",
        "Enum8('))))))))' = 1)": "text",
        "BFloat16": "float",
        "Time64(3)": "time",
        "Polygon": "json",
        "JSON(a Int8)": "json",
    }
    definitions = ", ".join(f"c{at} {native}" for at, native in enumerate(columns))
    database = clickhouse.create_database(f"create table t ({definitions}) order by ()")
    database.execute("create materialized view v order by () as select c0 from t")
    db = Asker(headrace, database.connection())

    tables = {table["name"]: table for table in db.api.read(f"schemas/{db.name}")["tables"]}

    assert list(tables) == ["t", "v"]
    assert types(tables["t"]) == list(columns.values())
    for query in "select * from t", "select * from t limit 0":
        assert types(db.answer(query)) == list(columns.values())


def bound(db, query, kind, value, **more):
    parameters = {"v": {"type": kind, "list": isinstance(value, list)}}
    return db.answer(query, {"v": value}, parameters=parameters, **more)


def test_a_parameter_arrives_as_it_was_given(ch):
    for kind, value in [
        ("text", "\\N"),
        ("text", "a\tb\nc\r\n\\'`\" %s {p1:String} \\"),
        ("text", ""),
        ("integer", -5),
        ("float", 5e-324),
        ("decimal", f"0.{'1' * 37}"),
        ("decimal", "9" * 38),
        ("date", "0001-01-01"),
        ("date", "9999-12-31"),
        ("boolean", False),
    ]:
        assert bound(ch, "select {{ v }}", kind, value)["rows"] == [[value]]
    assert bound(ch, "select ‘{{ v }}’, ‘it's’", "text", "a")["rows"] == [["a", "it's"]]


def test_a_decimal_parameter_does_not_cut_a_quotient_to_its_own_places(ch):
    query = "select 10 / {{ v }}, {{ v }} / 8"
    assert bound(ch, query, "decimal", "3")["rows"] == [["3.333333", "0.375000"]]


def test_a_long_list_finds_what_a_short_one_does(ch):
    start, many = datetime(2026, 1, 1), range(1200)
    moments = [(start + timedelta(hours=n)).isoformat() for n in many]
    for kind, values, sql, zone in [
        ("text", [f"{n}'\\\t{'é' * 100}" for n in many], rf"'1\'\\\t{'é' * 100}'", None),
        ("text", [f"{UUID[:-4]}{n:04}" for n in many], f"toUUID('{UUID[:-4]}0001')", None),
        ("float", [n / 10 for n in many], "0.1", None),
        ("decimal", ["7", *(f"{n}.0000001" for n in many)], "toDecimal64('0.0000001', 7)", None),
        ("date", [moment[:10] for moment in moments], "toDate('2026-01-01')", None),
        ("timestamp", moments, "toDateTime64('2026-01-01 01:00:00', 3)", "Asia/Tokyo"),
        ("timestamp", [f"{x}Z" for x in moments], "toDateTime64(1767229200, 3)", None),
        ("timestamp", [f"{x}Z" for x in moments], "toDateTime64(1767229200, 3)", "Asia/Tokyo"),
    ]:
        ch.save(time_zone=zone)
        query = f"select {sql} in ({{{{ v }}}}), length([{{{{ v }}}}])"
        for some, found in (values[:2], 1), (values, 1), (values[100:], 0):
            assert bound(ch, query, kind, some)["rows"] == [[found, len(some)]], sql


def test_a_null_is_in_no_empty_list(ch):
    query = "select null in ({{ v }}), null global not in ({{ v }}), not 1 + 1 in ({{ v }})"
    assert bound(ch, query, "integer", [])["rows"] == [[0, 1, 1]]


def test_the_session_and_its_parameters_are_in_the_runs_zone(ch):
    ch.save(time_zone="Asia/Tokyo")
    query = "select {{ v }}, toDate({{ v }}), toDate('2026-01-31') = {{ v }}"
    for midnight in "2026-01-31T00:00:00", "2026-01-30T15:00:00Z":
        run = bound(ch, query, "timestamp", midnight)
        assert run["rows"] == [["2026-01-30T15:00:00Z", "2026-01-31", 1]]
        assert (run["complete"], run["hosts"][0]["time_zone"]) == (True, "Asia/Tokyo")


def test_a_zone_that_cannot_be_set_marks_the_run(as_user):
    db = as_user(readonly=1)
    db.save(time_zone="Asia/Tokyo")
    run = db.answer("select today()")
    assert (reasons(run), run["hosts"][0]["time_zone"]) == (["ambiguous"], TIME_ZONE)


def test_the_engine_refuses_a_write_that_passes_the_guard(ch):
    for query in (
        "select 1 settings readonly = 0",
        "explain drop table t",
        "select 1 parallel with drop table t",
    ):
        assert ch.error(query)["code"] == "query_failed"
    assert ch.rows("select getSetting('readonly')") == [[2]]


GROUPS = "select number from numbers(5000) group by 1 order by 1 settings max_block_size = 100"
FEW_GROUPS = {"max_rows_to_group_by": 200, "group_by_overflow_mode": "any"}


def test_a_profile_that_gives_part_of_the_rows_is_overridden(as_user):
    run = as_user(limit=2, readonly=1).answer(FIVE)
    assert (run["row_count"], run["complete"]) == (5, True)
    assert "TOO_MANY_ROWS" in as_user(**FEW_GROUPS).error(GROUPS)["detail"]


def test_a_profile_that_cannot_be_overridden_marks_the_run(as_user):
    for name, value, reason in [
        ("group_by_overflow_mode", "any", "truncated"),
        ("skip_unavailable_shards", 1, "skipped"),
    ]:
        run = as_user(readonly=1, **{name: value}).answer(FIVE)
        assert (reasons(run), name in str(run["warnings"])) == ([reason], True), run["rows"]


def test_the_querys_own_clauses_mark_the_run(ch):
    for clause, expected in [
        ("settings max_rows_to_read = 5, read_overflow_mode='break'", ["truncated"]),
        ("SETTINGS /* a */ `skip_unavailable_shards` = 1", ["skipped"]),
        ("settings skip_unavailable_shards", ["skipped"]),
        ("settings skip_unavailable_shards = false, read_overflow_mode = 'throw'", []),
        (", 'settings skip_unavailable_shards = 1'", []),
        (", count() group by 1 WITH  TOTALS", ["truncated"]),
        ("from (with totals as (select 2) select * from totals)", []),
    ]:
        assert reasons(ch.answer(f"select 1 {clause}")) == expected, clause


def test_an_error_after_the_first_rows_fails_the_run(ch):
    rows = "select repeat('x', 1000) as a, throwIf(number = 9000, 'too late') from numbers(10000)"
    assert "too late" in ch.error(f"{rows} settings max_block_size = 500")["detail"]


def test_an_endless_result_is_stopped_at_the_row_cap(as_user, database):
    run = as_user(readonly=1).run("select number from system.numbers", max_rows=2)
    assert (run["rows"], reasons(run)) == ([[0], [1]], ["truncated"])
    eventually(lambda: running(database) == 0)


def test_another_database_that_is_missing_is_the_querys_fault(ch, clickhouse):
    error = ch.error("select * from absent.t")
    assert (error["code"], "absent" in error["detail"]) == ("query_failed", True)
    assert str(clickhouse.port) not in error["detail"]


@pytest.mark.parametrize("field", ["database", "schema"])
def test_drift_compares_each_members_own_database(headrace, clickhouse, name, field):
    tables = [f"create table t (n {native}) order by n" for native in ("Int8", "Int8", "String")]
    databases = [clickhouse.create_database(table) for table in tables]
    members = [
        {"host": clickhouse.host, field: each.name, "label": label}
        for label, each in zip("abc", databases, strict=True)
    ]
    db = Asker(headrace, databases[0].connection(database=None))
    db.api.save(f"library/collections/{name}", {"hosts": members})

    groups = db.api.read(f"schemas/{db.name}/drift?collection={name}")["groups"]

    assert [(each["hosts"], len(each["differences"])) for each in groups] == [
        (["a", "b"], 0),
        (["c"], 1),
    ]


def test_the_how_tos_commands_print_what_it_shows(headrace, clickhouse, name, tmp_path):
    visits = "create table visits order by page as select arrayJoin(['/', '/', '/prices']) as page"
    own = {
        "port: 8123": f"port: {clickhouse.port}",
        "database: web": f"database: {clickhouse.create_database(visits).name}",
        "user: reader": f"user: {clickhouse.add_user(readonly=2)}",
    }
    page = HOW_TO.read_text()
    for shown, actual in own.items():
        page = page.replace(shown, actual)
    page = re.sub(r"\bweb\b", name, page)  # the Headrace is shared
    (tmp_path / f"{name}.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    steps = re.findall(r"^\$ (.*)\n((?:[^$`\n].*\n)*)", page, re.MULTILINE)
    assert len(steps) == 3

    variables = [
        f"PATH={COMMAND.parent}",
        f"HEADRACE_URL={headrace.admin.base_url}",
        f"HEADRACE_TOKEN={headrace.admin.token}",
        f"WEB_PASSWORD={clickhouse.password}",
    ]
    for command, shown in steps:
        prints(f"export {shlex.join(variables)}; {command}", shown, tmp_path)
