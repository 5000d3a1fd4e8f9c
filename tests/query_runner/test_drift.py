import duckdb
import pytest

from headrace_query_runner.drivers.base import DeclaredColumn
from headrace_query_runner.fetch.schemas import grouping
from headrace_query_runner.fetch.schemas.grouping import SchemaGroups, TooManySchemas
from tests.query_runner.fleets import connect, server_fleet, sqlite_fleet
from tests.support.api import refused
from tests.support.headrace import unique_name

SALES = "create table sales (qty int, price numeric(10, 2), note varchar(20));"


def drift_of(headrace, fleet):
    name = unique_name()
    headrace.admin.save(f"library/collections/{name}", fleet["collection"])
    return headrace.admin.read(f"schemas/{fleet['connection']}/drift", collection=name)


def groups(drift):
    return [
        (group["hosts"], [tuple(each.values()) for each in group["differences"]])
        for group in drift["groups"]
    ]


def test_groups_come_largest_first_and_silent_members_apart(headrace):
    stock = "create table stock (sku text);"
    setups = {
        "odd": "create table sales (qty text, price numeric(10,2), vat real); create table t (x)",
        "oslo": SALES + stock,
        "gone": None,
        "rome": stock + "create table sales (note VARCHAR( 20 ), price NUMERIC(10,2), qty INT)",
    }

    drift = drift_of(headrace, sqlite_fleet(headrace, setups))

    assert groups(drift) == [
        (["oslo", "rome"], []),
        (
            ["odd"],
            [
                ("missing_column", "sales", "note", "varchar(20)", None),
                ("different_type", "sales", "qty", "int", "text"),
                ("extra_column", "sales", "vat", None, "real"),
                ("missing_table", "stock", None, None, None),
                ("extra_table", "t", None, None, None),
            ],
        ),
    ]
    [gone] = drift["unanswered"]
    assert (gone["host"], gone["error"]["code"]) == ("gone", "file_not_found")
    assert not drift["complete"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "int_name", "decimal_name"),
    [("postgres", "integer", "numeric"), ("mariadb", "int", "decimal")],
)
def test_a_types_size_is_a_difference(headrace, request, engine, int_name, decimal_name):
    wider = SALES.replace("int", "bigint").replace("10, 2", "10, 0")
    setups = {"a": SALES, "b": wider, "c": SALES, "down": None}

    drift = drift_of(headrace, server_fleet(headrace, request.getfixturevalue(engine), setups))

    price = ("different_type", "sales", "price", f"{decimal_name}(10,2)", f"{decimal_name}(10,0)")
    qty = ("different_type", "sales", "qty", int_name, "bigint")
    assert groups(drift) == [(["a", "c"], []), (["b"], [price, qty])]
    assert [(each["host"], each["outcome"]) for each in drift["unanswered"]] == [
        ("down", "unreachable")
    ]


def test_duckdb_schemas_are_compared_by_their_own_types(headrace, name):
    with duckdb.connect(headrace.files_dir / f"{name}.duckdb") as file:
        for schema, sql in {"a": SALES, "b": SALES.replace("int", "bigint")}.items():
            file.execute(f"create schema {schema}; set schema = '{schema}'; {sql}")
    headrace.admin.save(f"connections/{name}", {"type": "duckdb", "path": f"{name}.duckdb"})
    hosts = [{"schema": "a"}, {"schema": "b"}]

    drift = drift_of(headrace, {"connection": name, "collection": {"hosts": hosts}})

    qty = ("different_type", "sales", "qty", "INTEGER", "BIGINT")
    assert groups(drift) == [(["a"], []), (["b"], [qty])]
    assert drift["complete"]


@pytest.mark.slow
def test_engines_share_a_group_unless_a_kind_or_a_size_differs(headrace, postgres, mariadb):
    databases = {
        "pg1": postgres.create_database(SALES),
        "maria": mariadb.create_database(SALES),
        "pg2": postgres.create_database(SALES),
        "rounded": mariadb.create_database(SALES.replace("10, 2", "10, 0")),
    }
    hosts = [
        {"connection": connect(headrace, database), "label": label}
        for label, database in databases.items()
    ]
    fleet = {"connection": hosts[0]["connection"], "collection": {"hosts": hosts}}

    price = ("different_type", "sales", "price", "decimal(10,2)", "decimal(10,0)")
    assert groups(drift_of(headrace, fleet)) == [
        (["pg1", "maria", "pg2"], []),
        (["rounded"], [price]),
    ]


@pytest.mark.slow
def test_a_tenant_is_compared_by_its_own_tables(headrace, postgres):
    tenants = "".join(f"create schema {each}; set search_path = {each}; {SALES}" for each in "abc")
    database = postgres.create_database(f"{SALES} {tenants} alter table c.sales drop note")
    hosts = [{"schema": each} for each in "abc"] + [{"database": database.name, "label": "main"}]
    fleet = {"connection": connect(headrace, database), "collection": {"hosts": hosts}}

    note = ("missing_column", "sales", "note", "character varying(20)", None)
    assert groups(drift_of(headrace, fleet)) == [(["a", "b", "main"], []), (["c"], [note])]


def listed(*tables):
    return [DeclaredColumn(table, "id", "integer", "integer") for table in tables]


def test_a_long_list_of_differences_is_cut_and_counted():
    schemas = SchemaGroups(["full", "empty"])
    schemas.add(0, "postgres", listed(*map(str, range(1200))))
    schemas.add(1, "postgres", [])

    _, empty = schemas.largest_first()

    assert (len(empty.differences), empty.differences_omitted) == (1000, 200)


def test_only_distinct_schemas_count_toward_the_memory_limit(monkeypatch):
    monkeypatch.setattr(grouping, "MAX_DISTINCT_ENTRIES", 5)
    schemas = SchemaGroups([f"s{number}" for number in range(2001)])
    for position in range(2000):
        schemas.add(position, "postgres", listed("sales", "stock"))

    with pytest.raises(TooManySchemas):
        schemas.add(2000, "postgres", listed("other"))
    assert [len(group.hosts) for group in schemas.largest_first()] == [2000]


def test_an_unknown_collection_is_refused(headrace):
    fleet = sqlite_fleet(headrace, {"oslo": SALES})

    reply = headrace.admin.get(f"/v1/schemas/{fleet['connection']}/drift?collection=no-such")

    assert "no-such" in refused(reply, 422)["detail"]


def test_drift_needs_query_on_every_connection(headrace, name):
    group = unique_name()
    user = headrace.user([group])
    own = sqlite_fleet(headrace, {"oslo": SALES}, groups={group: "query"})["connection"]
    other = sqlite_fleet(headrace, {"rome": SALES}, groups={group: "view"})["connection"]
    headrace.admin.save(f"library/collections/{name}", {"hosts": [{"connection": other}]})

    refused(user.get(f"/v1/schemas/{own}/drift?collection={name}"), 403)
