"""Products that borrow a driver. PostgreSQL and MariaDB stand in for them."""

import re

import pytest

from tests.query_runner.drivers.asking import Asker, probe, types
from tests.query_runner.drivers.recorder import recording
from tests.query_runner.drivers.subjects import CREATE_ITEMS, ITEM_TYPES
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

# What each product would answer with an error, or would silently ignore.
LACKS = {
    "timescaledb": ("postgres", []),
    "greenplum": ("postgres", []),
    "yugabytedb": ("postgres", ["advisory"]),
    "cockroachdb": ("postgres", ["advisory", "statement_timeout"]),
    "redshift": ("postgres", ["advisory", "intervalstyle", "bytea_output", "[]", "has_column"]),
    "tidb": ("mariadb", ["read only"]),
    "singlestore": ("mariadb", ["read only", "time_zone =", "_utf8mb4", "max_execution_time"]),
    "starrocks": ("mariadb", ["read only", "timestamp '", "_utf8mb4", "max_execution_time"]),
}
SETUP = {
    "postgres": "insert into items values (1, E'd''or\\\\', 2.5, '2026-01-31')",
    "mariadb": """insert into items values (1, 'd''or\\\\', 2.5, '2026-01-31');
        create sequence counter;
        create function aggregator_id() returns int return 7""",
}
PARAMETERS = {
    "name": {"default": "d'or\\"},
    "price": {"type": "decimal", "default": "2.50"},
    "after": {"type": "timestamp", "default": "2026-01-30T23:59:59.5"},
    "few": {"type": "integer", "list": True, "default": []},
    "many": {"type": "integer", "list": True, "default": list(range(2000))},
}
QUERY = """select * from items where name = {{ name }} and price = {{ price }}
    and day > {{ after }} and id not in ({{ few }}) and id in ({{ many }})"""


@pytest.fixture
def database_for(request):
    def create(kind, more_sql="select 1"):
        server = LACKS[kind][0]
        setup_sql = f"{CREATE_ITEMS}; {SETUP[server]}; {more_sql}"
        return request.getfixturevalue(server).create_database(setup_sql)

    return create


def test_each_says_what_it_borrows_and_lacks_and_how_it_was_tested(headrace):
    listed = {item["type"]: item for item in headrace.admin.read("drivers")["items"]}
    for kind, (server, _) in LACKS.items():
        assert listed[kind]["runs_on"] == {"mariadb": "mysql"}.get(server, server)
        assert listed[kind]["verified"] == "protocol"
        assert listed[kind]["limits"] and listed[kind]["fans_out"]
    assert (listed["mariadb"]["runs_on"], listed["mariadb"]["verified"]) == ("mysql", "server")


@pytest.mark.parametrize("kind", LACKS)
def test_it_is_asked_without_what_it_lacks(headrace, database_for, kind):
    database = database_for(kind)
    with recording(database.server) as relay:
        db = Asker(headrace, database.connection(type=kind, port=relay.port, tls="disable"))
        assert probe(db.api, db.name)["ok"]
        assert db.error("select nonsense")["code"] == "query_failed"
        assert db.rows(QUERY, parameters=PARAMETERS) == [[1, "d'or\\", "2.50", "2026-01-31"]]
        tables = {each["name"]: each for each in db.api.read(f"schemas/{db.name}")["tables"]}
        assert types(tables["items"]) == list(ITEM_TYPES.values())
        assert db.error("select 1", collection={"hosts": ["127.0.0.2"]})["code"] == (
            "host_not_allowed"
        )
    assert "from items" in relay.sent
    assert [words for words in LACKS[kind][1] if words in relay.sent] == []


@pytest.mark.parametrize("kind", [kind for kind in LACKS if LACKS[kind][0] == "postgres"])
def test_its_transaction_only_reads(headrace, database_for, kind):
    db = Asker(headrace, database_for(kind).connection(type=kind))
    write = "with gone as (delete from items returning *) select * from gone"
    assert db.error(write)["code"] == "not_read_only"
    assert db.column("select id from items") == [1]


@pytest.mark.parametrize(
    ("kind", "schema"),
    [
        ("timescaledb", "_timescaledb_internal"),
        ("greenplum", "gp_toolkit"),
        ("cockroachdb", "crdb_internal"),
    ],
)
def test_its_own_schemas_are_not_listed(headrace, database_for, kind, schema):
    database = database_for(kind, f"create schema {schema}; create table {schema}.own (n int)")
    db = Asker(headrace, database.connection(type=kind))
    assert [table["name"] for table in db.api.read(f"schemas/{db.name}")["tables"]] == ["items"]


def test_redshift_is_told_each_decimals_places_and_reads_a_backslash_as_an_escape(
    headrace, database_for
):
    database = database_for("redshift")
    database.execute(f"alter database {database.name} set standard_conforming_strings = off")
    db = Asker(headrace, database.connection(type="redshift"))
    run = db.answer(
        r"select 'a\'; b', {{ d }}", {"d": "0.125"}, parameters={"d": {"type": "decimal"}}
    )
    assert run["rows"] == [["a'; b", "0.125"]]
    assert "decimal(38, 3)" in run["request"]["query"]

    ids = {"ids": {"type": "integer", "list": True, "default": list(range(33_000))}}
    problem = db.refusal("select 1 where 1 in ({{ ids }})", parameters=ids)
    assert "32,767" in problem["detail"]


def test_redshift_reads_a_view_that_it_refuses_in_a_read_only_transaction(headrace, database_for):
    mock_of_the_refusal = """
        create table catalog (n int);
        create function incorporate() returns int language plpgsql as $$ begin
            if current_setting('transaction_read_only') = 'on' then
                raise 'Failed to incorporate external table. Error=transaction is read-only';
            end if;
            insert into catalog values (1);
            return 7;
        end $$;
        create view shared as select incorporate() as n"""
    database = database_for("redshift", mock_of_the_refusal)
    db = Asker(headrace, database.connection(type="redshift"))
    assert db.rows("select n, 'delete' as last_update from shared") == [[7, "delete"]]
    assert database.execute("select * from catalog") == []

    write = "with v as (select n from shared) select n into temp copied from v"
    assert "read-only" in db.error(write)["detail"]
    write = "with v as (select n from shared), w as (delete from items where false) table v"
    assert "read-only" in db.error(write)["detail"]


def test_cockroachdbs_exponents_are_decimals(headrace, database_for):
    database = database_for("cockroachdb")
    as_cockroachdb_writes = {b"11.1": b"1E-7", b"222.22": b"1.5E+3", b"33.33": b"0E-10"}
    with recording(database.server, as_cockroachdb_writes) as mock:
        db = Asker(headrace, database.connection(type="cockroachdb", port=mock.port, tls="disable"))
        run = db.answer("select unnest(array[11.1, 222.22, 33.33, -2.5])")
    numbers = ["0.0000001000", "1500.0000000000", "0.0000000000", "-2.5000000000"]
    assert (types(run), run["rows"]) == (["decimal"], [[number] for number in numbers])


@pytest.mark.parametrize("kind", LACKS)
def test_a_named_zone_governs_it_or_marks_the_run(headrace, database_for, kind):
    db = Asker(headrace, database_for(kind).connection(type=kind, time_zone="Asia/Tokyo"))
    assert db.answer("select id from items")["complete"]
    is_postgres = LACKS[kind][0] == "postgres"
    run = db.answer(
        f"select cast({'to_timestamp' if is_postgres else 'from_unixtime'}(54000) as date)"
    )
    if kind == "singlestore":
        assert (run["incomplete_reasons"], run["hosts"][0]["time_zone"]) == (["ambiguous"], "UTC")
    else:
        assert (run["rows"], run["complete"]) == ([["1970-01-02"]], True)


@pytest.mark.parametrize("kind", ["tidb", "singlestore", "starrocks"])
def test_with_no_read_only_session_the_text_must_show_that_it_reads(headrace, database_for, kind):
    db = Asker(headrace, database_for(kind).connection(type=kind))
    for write in [
        "with one as (select 1) delete from items",
        "with one as (select 1) UPDATE items set id = 2",
        "explain analyze insert items values (2, null, null, null)",
        "explain analyze replace items (id) values (2)",
        "select id from items into s3 'bucket/items'",
        "select 1e0into @n",
        "select nextval(counter)",
        "with one as (select 1) /*T! delete */ from items",
    ]:
        assert db.refusal(write)["code"] == "not_read_only", write
    assert "twice" in db.refusal(r"with a as (select '\') delete from items -- ')")["detail"]

    reads = r"select replace(name, 'd', '\\') as `update`, 'delete' as into_1 from items -- update"
    assert db.rows(reads) == [["\\'or\\", "delete"]]


@pytest.mark.parametrize(("kind", "node"), [("tidb", ""), ("singlestore", " 7")])
def test_a_query_is_killed_by_the_id_that_the_cluster_knows(headrace, database_for, kind, node):
    database = database_for(kind)
    with recording(database.server) as relay:
        db = Asker(headrace, database.connection(type=kind, port=relay.port, tls="disable"))
        (own_id,) = db.column("select connection_id()")
        assert db.error("select sleep(20)", timeout_seconds=0.2)["code"] == "query_timeout"
        eventually(lambda: re.search(rf"kill connection {own_id}{node}(?![ \d])", relay.sent))


def test_singlestores_timestamp_is_not_taken_for_utc(headrace, database_for):
    stamps = "create table stamps (at timestamp); insert into stamps values ('2026-01-31 10:00')"
    db = Asker(headrace, database_for("singlestore", stamps).connection(type="singlestore"))
    run = db.answer("select at from stamps")
    assert (types(run), run["rows"]) == (["timestamp"], [["2026-01-31T10:00:00"]])
    assert types(db.api.read(f"schemas/{db.name}")["tables"][-1]) == ["timestamp"]
    db.save(time_zone="Asia/Tokyo")
    assert db.answer("select at from stamps")["incomplete_reasons"] == ["ambiguous"]
    db.save(time_zone="UTC")
    assert db.answer("select at from stamps")["complete"]


def test_a_mode_that_would_change_quoted_values_is_refused(headrace, mariadb, database_for):
    db = Asker(headrace, database_for("starrocks").connection(type="starrocks"))
    mariadb.execute("set global sql_mode = 'NO_BACKSLASH_ESCAPES'")
    try:
        assert "NO_BACKSLASH_ESCAPES" in db.error("select 1")["detail"]
    finally:
        mariadb.execute("set global sql_mode = default")
