from decimal import Decimal

import pytest

from tests.query_runner.drivers.asking import Asker, error_codes, probe, types
from tests.query_runner.drivers.subjects import CREATE_ITEMS, ITEMS, Place, Subject, network_faults
from tests.query_runner.drivers.test_every_driver import *  # noqa: F403
from tests.query_runner.drivers.test_every_sql_driver import *  # noqa: F403
from tests.support.headrace import unique_name
from tests.support.servers.trino import Trino
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

OWN_ZONE = "Asia/Kolkata"
RUNNING = (
    "select count(*) from system.runtime.queries "
    "where source = 'headrace' and state not in ('FINISHED', 'FAILED')"
)


class ZonedTrino(Trino):
    def command(self):
        java, *arguments = super().command()
        return [java, f"-Duser.timezone={OWN_ZONE}", *arguments]


@pytest.fixture(scope="module")
def trino():
    with ZonedTrino() as server:
        server.execute(
            "create table if not exists blackhole.default.slow (n int) with (split_count = 1, "
            "pages_per_split = 1, rows_per_page = 1, page_processing_delay = '10m')"
        )
        yield server


def open_place(fixtures):
    trino, schema = fixtures("trino"), unique_name()

    def execute(sql):
        return trino.execute(sql, schema)

    def spelled(value, kind):
        return "null" if value is None else f"{kind} '" + str(value).replace("'", "''") + "'"

    kinds = "integer", "", "decimal", "date"
    rows = ", ".join(f"({', '.join(map(spelled, row, kinds))})" for row in ITEMS)
    for sql in f"create schema {schema}", CREATE_ITEMS, f"insert into items values {rows}":
        execute(sql)
    return Place(
        connection=trino.connection(schema),
        add_item=lambda id: execute(f"insert into items (id) values ({id})"),
        faults=network_faults() | {"unknown_database": {"database": "absent"}},
        slow_queries=lambda: execute(RUNNING)[0][0],
        execute=execute,
    )


SUBJECTS = {
    "trino": Subject(
        open_place,
        slow="select * from blackhole.default.slow",
        writes=(
            *Subject.writes,
            "insert into items (id) values (9)",
            "explain analyze insert into items (id) values (9)",
            "explain /* a */ analyze verbose insert into items (id) values (9)",
            "execute immediate 'drop table items'",
            "with one as (select 1) insert into items (id) values (9)",
        ),
        gaps={
            "test_a_new_column_shows_at_once": "Trino's memory catalog cannot add a column",
            "test_a_value_can_be_a_limit_or_a_group": "Trino takes no two parameters for the same",
        },
    )
}


@pytest.fixture
def warehouse(headrace, trino):
    return Asker(headrace, trino.connection())


def test_values_keep_their_meaning(warehouse):
    cases = [
        ("decimal '98765432.9876543219'", "decimal", "98765432.9876543219"),
        ("nan()", "float", "NaN"),
        ("array[infinity(), 1.5e0, null]", "json", ["Infinity", 1.5, None]),
        ("x'ff00'", "binary", "/wA="),
        ("timestamp '2026-01-31 12:00:00.123456'", "timestamp", "2026-01-31T12:00:00.123456"),
        ("timestamp '2026-07-01 12:00:00 Europe/Oslo'", "timestamptz", "2026-07-01T10:00:00Z"),
        ("timestamp '2026-07-01 12:00:00 -03:30'", "timestamptz", "2026-07-01T15:30:00Z"),
        ("time '01:02:03'", "time", "01:02:03"),
        ("interval '1' month", "text", "P1M"),
        ("interval '30' day", "text", "P30D"),
        ("cast(row(1, 'a') as row(n int, t varchar))", "json", {"n": 1, "t": "a"}),
        ("map(array['k'], array[true])", "json", {"k": True}),
        ("json '{\"a\": [1]}'", "json", {"a": [1]}),
        ("ipaddress '10.0.0.1'", "text", "10.0.0.1"),
        ("cast('AB' as char(6))", "text", "AB"),
        ("array[cast('AB' as char(6))]", "json", ["AB"]),
        ("real '12345.67'", "float", 12345.67),
        ("timestamp '2026-01-31 12:00:00.123456000'", "timestamp", "2026-01-31T12:00:00.123456"),
        ("null", "text", None),
    ]
    run = warehouse.answer("select " + ", ".join(sql for sql, _, _ in cases))
    assert list(zip(types(run), run["rows"][0], strict=True)) == [case[1:] for case in cases]
    assert run["warnings"] == []


def test_digits_finer_than_a_microsecond_are_kept(warehouse):
    run = warehouse.answer(
        "select timestamp '2026-01-31 12:00:00.123456789', time '01:02:03.000000000001', "
        "timestamp '2026-01-31 12:00:00.123456789 +01:00'"
    )
    fine = ["2026-01-31T12:00:00.123456789", "01:02:03.000000000001"]
    assert (run["rows"], run["complete"]) == ([[*fine, "2026-01-31T11:00:00.123456789Z"]], True)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("timestamp '2026-10-25 02:30:00 Europe/Oslo'", "ambiguous"),
        ("date '12026-01-31'", "values_lost"),
    ],
)
def test_a_doubtful_value_marks_only_a_run_that_has_it(warehouse, value, reason):
    query = f"select 1 as n, {value} as doubtful"
    assert warehouse.answer(query)["incomplete_reasons"] == [reason]
    assert warehouse.answer(query, summarise="select sum(n) from data")["complete"]


def test_padded_text_is_equal_in_a_filter(warehouse):
    keep = {"keep": {"column": "code", "op": "eq", "value": "AB"}}
    assert warehouse.rows("select cast('AB' as char(6)) as code", filters=[keep]) == [["AB"]]


@pytest.mark.parametrize("since", ["2026-01-31T00:00:00", "2026-01-30T15:00:00Z"])
def test_a_named_zone_governs_the_session(warehouse, since):
    warehouse.save(time_zone="Asia/Tokyo")
    run = warehouse.answer(
        "select current_timezone(), cast({{ t }} as date), "
        "{{ t }} = timestamp '2026-01-31 00:00:00', {{ t }} = timestamp '2026-01-30 15:00:00 UTC'",
        parameters={"t": {"type": "timestamp", "default": since}},
    )
    assert run["rows"] == [["Asia/Tokyo", "2026-01-31", True, True]]
    assert (run["complete"], run["hosts"][0]["time_zone"]) == (True, "Asia/Tokyo")


@pytest.mark.parametrize(("zone", "ran_in"), [(None, "UTC"), ("local", OWN_ZONE)])
def test_with_no_name_the_session_is_in_utc_or_the_hosts_own_zone(warehouse, zone, ran_in):
    warehouse.save(time_zone=zone)
    midnight = {"t": {"type": "timestamp", "default": "today"}}
    run = warehouse.answer("select current_timezone(), hour({{ t }})", parameters=midnight)
    assert (run["rows"], run["hosts"][0]["time_zone"]) == ([[ran_in, 0]], ran_in)


def test_a_decimal_parameter_keeps_its_digits(warehouse):
    value = "12345678901234567890.123456789"
    parameters = {"v": {"type": "decimal", "default": value}}
    assert Decimal(warehouse.column("select {{ v }}", parameters=parameters)[0]) == Decimal(value)


def test_a_value_can_be_a_limit_or_in_a_group_by_position(warehouse):
    query = "select n > {{n}}, count(*) from (values 1, 2) t(n) group by 1 order by 1 limit {{n}}"
    assert warehouse.rows(query, parameters={"n": {"type": "integer", "default": 1}}) == [
        [False, 1]
    ]


def test_a_pass_through_function_is_refused(warehouse):
    query = "select * from table(shop.system.query(query => 'delete from t returning 1'))"
    assert "pass-through" in warehouse.refusal(query)["detail"]


def test_the_row_cap_ends_the_query_on_the_server(warehouse, trino):
    run = warehouse.run("select * from table(sequence(1, 1000000000))", max_rows=10)
    assert (run["row_count"], run["incomplete_reasons"]) == (10, ["truncated"])
    eventually(lambda: trino.execute(RUNNING) == [[0]])


def test_it_fans_out_over_catalogs(warehouse, trino):
    hosts = [{"host": trino.host, "database": x, "label": x} for x in ("memory", "blackhole")]
    run = warehouse.run("select current_catalog", collection={"hosts": [*hosts, "127.0.0.2"]})
    assert run["rows"] == [["memory", "memory"], ["blackhole", "blackhole"]]
    assert error_codes(run) == [None, None, "host_not_allowed"]


def test_it_fans_out_over_schemas(warehouse):
    hosts = [{"database": "memory", "schema": x, "label": x} for x in ("default", "absent")]
    run = warehouse.run("show tables like ''", collection={"hosts": hosts})
    assert error_codes(run) == [None, "query_failed"]


def test_tls_is_never_dropped(headrace, trino):
    found = probe(headrace.admin, trino.connection() | {"tls": "require"})
    assert error_codes(found) == ["tls_failed"]
