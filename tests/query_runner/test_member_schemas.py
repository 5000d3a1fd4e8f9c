"""Members that are schemas of one database."""

import duckdb
import pytest

from tests.query_runner.fleets import connect, sqlite_fleet
from tests.support.api import succeeded
from tests.support.servers.database import Database

ODD = 'We"ird, public'
TENANTS = """
    create table sales (qty int); insert into sales values (1000);
    create table prices (price int); insert into prices values (10);
    create schema a; create table a.sales (qty int); insert into a.sales values (1);
    create schema "We""ird, public"; create table "We""ird, public".sales (qty int);
    insert into "We""ird, public".sales values (2);
    create schema bare;
"""


def in_schemas(connection, *schemas):
    return {"connection": connection, "collection": {"hosts": [{"schema": s} for s in schemas]}}


def errors(run):
    return {host["host"]: host["error"]["code"] for host in run["hosts"] if host["error"]}


@pytest.fixture(scope="module")
def database(postgres):
    people = "create table a.people (email citext); insert into a.people values ('Ada@x')"
    return postgres.create_database(f"create extension citext; {TENANTS} {people}")


@pytest.fixture(
    params=[
        pytest.param("postgres", marks=pytest.mark.slow),
        pytest.param("pgbouncer", marks=pytest.mark.slow),
        "duckdb",
    ]
)
def tenants(request, headrace, name):
    """A connection, and the name of its default schema."""
    if request.param == "duckdb":
        with duckdb.connect(headrace.files_dir / f"{name}.duckdb") as file:
            file.execute(TENANTS)
        headrace.admin.save(f"connections/{name}", {"type": "duckdb", "path": f"{name}.duckdb"})
        return name, "main"
    server = request.getfixturevalue(request.param)
    return connect(headrace, Database(server, request.getfixturevalue("database").name)), "public"


def test_each_tenant_gives_its_own_rows_or_fails(headrace, tenants):
    connection, default = tenants
    fleet = in_schemas(connection, "a", ODD, "bare", "gone")
    query = f"select qty * price from sales, {default}.prices"

    run = headrace.admin.run(fleet | {"query": query})
    afterwards = headrace.admin.run({"connection": connection, "query": "select qty from sales"})
    probe = succeeded(headrace.admin.post("/v1/probes", json=fleet))

    assert run["rows"] == [["a", 10], [ODD, 20]]
    assert errors(run) == {"bare": "query_failed", "gone": "unknown_schema"}
    assert afterwards["rows"] == [[1000]]
    assert errors(probe) == {"gone": "unknown_schema"}


def test_the_default_schema_counts_once(headrace, tenants):
    connection, default = tenants
    hosts = [{"connection": connection, "label": "own"}, {"schema": default}, {"schema": "a"}]
    fleet = {"connection": connection, "collection": {"hosts": hosts}}

    run = headrace.admin.run(fleet | {"query": "select qty from sales"})

    assert run["rows"] == [["own", 1000], ["a", 1]]
    assert errors(run) == {default: "duplicate_member"}


def test_an_extension_in_public_still_works_for_a_tenant(headrace, database):
    query = "select email::text as prices from people where email = 'ADA@X'"

    run = headrace.admin.run(in_schemas(connect(headrace, database), "a") | {"query": query})

    assert run["rows"] == [["a", "Ada@x"]]


def test_a_schema_that_the_user_may_not_use_fails(headrace, database, name):
    database.execute(
        f"""create role "{name}" login password 'pw'; grant select on sales, a.sales to "{name}" """
    )
    fleet = in_schemas(connect(headrace, database, user=name, password="pw"), "a")

    run = headrace.admin.run(fleet | {"query": "select qty from sales"})

    assert errors(run) == {"a": "unknown_schema"}


def test_on_mariadb_a_schema_is_a_database(headrace, mariadb):
    own = mariadb.create_database()
    other = mariadb.create_database("create table sales (qty int); insert into sales values (3)")
    hosts = [
        {"schema": other.name, "label": "by-schema"},
        {"database": other.name, "label": "again"},
        {"database": own.name, "schema": other.name, "label": "both"},
    ]
    fleet = {"connection": connect(headrace, own), "collection": {"hosts": hosts}}

    run = headrace.admin.run(fleet | {"query": "select qty from sales"})

    assert run["rows"] == [["by-schema", 3]]
    assert errors(run) == {"again": "duplicate_member", "both": "invalid_member"}


def test_an_engine_without_schemas_says_so(headrace):
    fleet = in_schemas(sqlite_fleet(headrace, {"oslo": ""})["connection"], "a")

    run = headrace.admin.run(fleet | {"query": "select 1"})

    assert run["error"]["code"] == "schema_not_supported"
    assert "SQLite" in run["error"]["detail"]
