"""A retailer's fleet: several passwords, two engines, schemas, and the list in a table."""

import pytest

from tests.query_runner.fleets import connect
from tests.support.api import succeeded
from tests.support.headrace import unique_name

pytestmark = pytest.mark.slow

GROUP, VIEWERS = unique_name(), unique_name()
GRANTS = {GROUP: "query", VIEWERS: "view"}
OWN_USER, OWN_PASSWORD = f"shop_{unique_name()}", "its-own-password"


def sales(qty, table="sales"):
    return f"create table {table} (qty int); insert into {table} values ({qty});"


def errors(run):
    return {host["host"]: host["error"]["code"] for host in run["hosts"] if host["error"]}


@pytest.fixture(scope="module")
def databases(postgres, mariadb):
    postgres.execute(f"create role {OWN_USER} login password '{OWN_PASSWORD}'")
    tenants = f"create schema t3; create schema t4; {sales(3, 't3.sales')} {sales(4, 't4.sales')}"
    return {
        "s1": postgres.create_database(sales(1) + tenants),
        "s2": postgres.create_database(f"{sales(2)} grant select on sales to {OWN_USER}"),
        "s5": mariadb.create_database(sales(5)),
        "s6": mariadb.create_database(sales(6)),
    }


@pytest.fixture(scope="module")
def retailer(headrace, databases):
    for group in GRANTS:
        headrace.admin.save(f"groups/{group}", {})
    logins = {"s2": {"user": OWN_USER, "password": OWN_PASSWORD}}
    shops = connect(headrace, databases["s1"], logins=logins, groups=GRANTS)
    maria = connect(headrace, databases["s5"], type="mariadb", groups=GRANTS)
    databases["s1"].execute(
        f"""create table shops (label char(4), database text, schema text, connection text);
        insert into shops values ('s1', '{databases["s1"].name}', null, null),
            ('s2', '{databases["s2"].name}', '', null),
            ('s3', null, 't3', null), ('s4', null, 't4', null),
            ('s5', null, null, '{maria}'), ('s6', '{databases["s6"].name}', null, '{maria}')"""
    )
    listing = {"connection": shops, "query": "select * from shops order by label"}
    return {"connection": shops, "collection": {"source": listing}}


def test_one_source_reaches_every_shop(headrace, retailer, postgres):
    source = retailer | {
        "query": "select qty, current_user::text as who from sales where qty >= {{ least }}",
        "queries": {"mariadb": "select qty, 'maria' as who from `sales` where qty >= {{ least }}"},
        "parameters": {"least": {"type": "integer", "default": 1}},
    }

    run = headrace.admin.run(source)
    probe = succeeded(headrace.admin.post("/v1/probes", json=retailer))

    users = [postgres.user, OWN_USER, postgres.user, postgres.user, "maria", "maria"]
    assert run["rows"] == [[f"s{n}", n, user] for n, user in enumerate(users, 1)]
    assert run["complete"] and probe["ok"] and len(probe["hosts"]) == 6
    assert "`sales`" in run["request"]["queries"]["mariadb"]
    assert run["request"]["connection"]["logins"] == {"s2": {"user": OWN_USER, "password": "***"}}
    assert OWN_PASSWORD not in str(run) and postgres.password not in str(run)


def test_the_listed_shops_answer_as_one_database(headrace, retailer):
    query = "select count(*), sum(qty) from sales"

    run = headrace.admin.run(retailer | {"query": query, "combine": True})

    assert (run["rows"], run["complete"]) == ([[6, 21]], True)


def test_only_admins_see_the_users_and_databases_of_members(headrace, retailer, databases, name):
    source = retailer | {
        "query": "select current_user::int",
        "queries": {"mariadb": "select * from absent"},
    }
    headrace.admin.save(f"library/sources/{name}", source)

    run = headrace.admin.run(f"library/{name}")
    by_analyst = headrace.user([GROUP]).read(f"runs/{run['id']}")
    by_viewer = headrace.user([VIEWERS]).read(f"runs/{run['id']}")

    assert OWN_USER in str(run["hosts"]) and databases["s5"].name in str(run["hosts"])
    assert "[user]" in by_analyst["hosts"][1]["error"]["detail"]
    assert "[database].absent" in by_analyst["hosts"][4]["error"]["detail"]
    for seen in by_analyst, by_viewer:
        assert OWN_USER not in str(seen) and databases["s5"].name not in str(seen)
        assert seen["members_run"] == run["members_run"]


def test_each_member_passes_its_own_connections_rules(headrace, databases, mariadb):
    shops = connect(headrace, databases["s1"], allowed_hosts=[f"127.0.0.0/8:{mariadb.port}"])
    again, maria = connect(headrace, databases["s1"]), connect(headrace, databases["s5"])
    hosts = [
        {"label": "own", "connection": shops},
        {"label": "again", "connection": again},
        {"label": "outside", "connection": maria, "host": mariadb.addresses[1]},
    ]
    source = {"connection": shops, "collection": {"hosts": hosts}, "query": "select qty from sales"}

    run = headrace.admin.run(source)

    assert run["rows"] == [["own", 1]]
    assert errors(run) == {"again": "duplicate_member", "outside": "host_not_allowed"}


@pytest.mark.parametrize(
    ("own", "others", "expected", "is_complete"),
    [
        ("Asia/Tokyo", ["Europe/Oslo", None], ["Asia/Tokyo", "Asia/Tokyo"], True),
        ("local", ["Europe/Oslo", None], ["Europe/Oslo", "UTC"], True),
        (None, ["Europe/Oslo", None], ["Europe/Oslo", "UTC"], False),
        (None, ["Europe/Oslo", "Europe/Oslo"], ["Europe/Oslo", "Europe/Oslo"], True),
    ],
)
def test_the_runs_zone_comes_before_a_members(
    headrace, databases, own, others, expected, is_complete
):
    hosts = [
        {"connection": connect(headrace, databases[label], time_zone=zone)}
        for label, zone in zip(("s1", "s2"), others, strict=True)
    ]
    connection = connect(headrace, databases["s1"], time_zone=own)
    query = "select current_date"

    run = headrace.admin.run(
        {"connection": connection, "collection": {"hosts": hosts}, "query": query}
    )

    assert [host["time_zone"] for host in run["hosts"]] == expected
    assert run["complete"] == is_complete


def test_a_changed_login_gives_a_new_run(headrace, databases):
    logins = {"s2": {"user": OWN_USER, "password": "wrong"}}
    other = connect(headrace, databases["s2"], logins=logins)
    hosts = [{"label": "s1", "schema": "public"}, {"label": "s2", "connection": other}]
    fleet = {"connection": connect(headrace, databases["s1"]), "collection": {"hosts": hosts}}
    source = fleet | {"query": "select qty from sales"}

    before = headrace.admin.run(source, max_age_seconds=3600)
    corrected = databases["s2"].connection(logins={"s2": {"password": OWN_PASSWORD}})
    headrace.admin.save(f"connections/{other}", corrected)
    after = headrace.admin.run(source, max_age_seconds=3600)

    assert errors(before) == {"s2": "authentication_failed"}
    assert after["rows"] == [["s1", 1], ["s2", 2]]
