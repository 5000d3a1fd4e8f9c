"""Collections whose members a query lists."""

import sqlite3
from contextlib import closing

import pytest

from tests.query_runner.fleets import Gate, ended, outcomes, sqlite_fleet, start
from tests.support.api import refused, succeeded
from tests.support.headrace import unique_name
from tests.support.ports import free_port
from tests.support.waiting import eventually

SHOPS = {"oslo": ("north", 1, 17), "rome": ("south", 1, 18), "riga": ("north", 0, 19)}
LIST = "select name as label, path as host, region, is_open, number from shops"
UNLISTED = "The member query is not complete"


class Shops:
    """A file for each shop, and a table of them in the head office's."""

    def __init__(self, headrace, **connection):
        sales = "create table sales (qty integer); insert into sales values ({})"
        setups = {label: sales.format(number) for label, (*_, number) in SHOPS.items()}
        self.connection = sqlite_fleet(headrace, {"office": ""} | setups, **connection)[
            "connection"
        ]
        self._office = headrace.files_dir / self.connection / "office.db"
        self.execute("create table shops (name, path, region, is_open integer, number real)")
        for label, row in SHOPS.items():
            path = f"{self.connection}/{label}.db"
            self.execute("insert into shops values (?, ?, ?, ?, ?)", label, path, *row)

    def execute(self, sql, *values):
        with closing(sqlite3.connect(self._office)) as file, file:
            file.execute(sql, values)

    def source(self, listing=LIST, where=None, **listing_fields):
        listed = {"connection": self.connection, "query": listing, **listing_fields}
        collection = {"source": listed, "where": where or {}}
        query = "select qty from sales"
        return {"connection": self.connection, "query": query, "collection": collection}


@pytest.fixture(scope="module")
def shops(headrace):
    return Shops(headrace)


def labels(run):
    return [row[0] for row in run["rows"]]


def errors(run):
    return {host["host"]: host["error"]["code"] for host in run["hosts"] if host["error"]}


def test_the_list_is_read_at_each_run_unless_a_recent_one_will_do(headrace, name):
    shops = Shops(headrace)
    source = shops.source()
    headrace.admin.save(f"library/collections/{name}", source["collection"])
    source["collection"] = {"library": name}

    first = headrace.admin.run(source)
    shops.execute("delete from shops where name = 'rome'")
    shared = headrace.admin.run(source, max_age_seconds=3600)
    fresh = headrace.admin.run(source)

    assert first["rows"] == [["oslo", 17], ["rome", 18], ["riga", 19]]
    assert first["complete"]
    assert headrace.admin.read(f"runs/{first['members_run']}")["row_count"] == 3
    assert shared["id"] == first["id"]
    assert labels(fresh) == ["oslo", "riga"]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"region": "north"}, ["oslo", "riga"]),
        ({"REGION": "north", "is_open": True}, ["oslo"]),
        ({"number": 18}, ["rome"]),
    ],
)
def test_other_columns_are_tags(headrace, shops, where, expected):
    assert labels(headrace.admin.run(shops.source(where=where))) == expected


def test_a_value_reaches_the_member_query_that_declares_it(headrace, shops):
    source = shops.source(
        f"{LIST} where region = {{{{ region }}}}", parameters={"region": {"type": "text"}}
    )

    run = headrace.admin.run(source, values={"region": "south"})
    problem = refused(headrace.admin.post("/v1/runs", json={"source": source}), 422)

    assert labels(run) == ["rome"]
    assert problem["code"] == "missing_value" and "member query" in problem["detail"]


def test_a_bad_row_is_a_failed_member(headrace, shops):
    listing = f"""
        select 'oslo' as LABEL, ' {shops.connection}/oslo.db ' as Host, '' as port,
            null as connection
        union all values ('oslo', '{shops.connection}/rome.db', null, null),
            ('again', '{shops.connection}/./oslo.db', null, null),
            ('nowhere', null, null, null), (null, 'x', 'http', null),
            ('outside', 'other.db', null, null), ('lost', null, null, '{unique_name()}')
    """

    run = headrace.admin.run(shops.source(listing))

    assert (run["rows"], run["status"]) == ([["oslo", 17]], "partial")
    assert errors(run) == {
        "oslo (row 2)": "duplicate_member",
        "again": "duplicate_member",
        "nowhere": "invalid_member",
        "row 5": "invalid_member",
        "outside": "host_not_allowed",
        "lost": "unknown_connection",
    }


@pytest.mark.parametrize(
    ("listing", "where", "code", "cause"),
    [
        ("select host from stores", {}, "query_failed", "no such table: stores"),
        ("select name, path from shops", {}, "invalid_member_query", "only name, path"),
        ("select path as host, name as HOST from shops", {}, "invalid_member_query", "'host_1'"),
        (LIST, {"regoin": "north"}, "invalid_member_query", "'regoin'"),
        (f"{LIST} limit 0", {}, "no_hosts", "no members"),
    ],
)
def test_a_run_without_a_usable_list_fails(headrace, shops, listing, where, code, cause):
    source = shops.source(listing, where)

    run = headrace.admin.run(source)
    fleet = {field: source[field] for field in ("connection", "collection")}
    probe = succeeded(headrace.admin.post("/v1/probes", json=fleet))

    assert (run["status"], run["error"]["code"]) == ("failed", code)
    assert cause in run["error"]["detail"]
    assert run["members_run"]
    assert (probe["ok"], probe["status"]) == (False, "failed")


def test_too_many_rows_are_refused(headrace, shops):
    numbers = "with recursive n(i) as (values (0) union all select i + 1 from n where i < 10000)"
    source = shops.source(f"{numbers} select i as host from n")

    problem = refused(headrace.admin.post("/v1/runs", json={"source": source}), 422)

    assert "HEADRACE_MAX_HOSTS" in problem["detail"]


def test_a_password_column_is_left_out(headrace, shops):
    listing = "select name as label, path as host, upper('hunter') as db_password from shops"

    run = headrace.admin.run(shops.source(listing))
    guessed = headrace.admin.run(shops.source(listing, {"db_password": "HUNTER"}))

    assert run["complete"] and run["warning_codes"] == ["secret_column"]
    assert "HUNTER" not in headrace.admin.get(f"/v1/runs/{run['members_run']}/rows").text
    assert guessed["error"]["code"] == "invalid_member_query"


def test_an_incomplete_list_leaves_everything_incomplete(headrace, shops, name):
    source = shops.source(max_rows=2)
    headrace.admin.save(f"library/collections/{name}", source["collection"])
    fleet = {"connection": shops.connection, "collection": {"library": name}}

    run = headrace.admin.run(source)
    narrowed = headrace.admin.run(source, only_hosts=["oslo", "riga"])
    joined = headrace.admin.run({"inputs": {"s": source}, "query": "select sum(qty) from s"})
    probe = succeeded(headrace.admin.post("/v1/probes", json=fleet))
    drift = headrace.admin.read(f"schemas/{shops.connection}/drift", collection=name)

    assert (labels(run), run["status"]) == (["oslo", "rome"], "partial")
    assert run["incomplete_reasons"] == ["truncated", "hosts_missing"]
    assert UNLISTED in run["warnings"][-1]
    assert errors(narrowed) == {"riga": "member_not_listed"}
    assert not joined["complete"]
    assert (probe["ok"], probe["status"]) == (False, "partial")
    assert not drift["complete"] and UNLISTED in drift["warnings"][-1]


def test_only_hosts_names_listed_members(headrace, shops):
    run = headrace.admin.run(shops.source(), only_hosts=["riga"])
    unknown = {"source": shops.source(), "only_hosts": ["lima"]}

    assert (labels(run), run["complete"]) == (["riga"], True)
    assert refused(headrace.admin.post("/v1/runs", json=unknown), 422)["code"] == "unknown_host"


@pytest.mark.parametrize(
    ("max_rows", "expected"), [(3, ("match", 3, 0)), (2, ("inconclusive", 2, 1))]
)
def test_a_check_cannot_verify_hosts_that_may_be_unlisted(
    headrace, shops, name, max_rows, expected
):
    sources = {"all": shops.source(), "some": shops.source(max_rows=max_rows)}
    compare = {"keys": ["_source"], "values": [{"column": "qty"}]}
    headrace.admin.save(f"checks/{name}", {"sources": sources, "compare": compare})

    counts = succeeded(headrace.admin.post("/v1/runs", json={"check": name}))["comparison"]

    assert (counts["verdict"], counts["matched"], counts["unknown"]) == expected
    assert counts["missing"] == 0


def test_a_row_cannot_use_a_connection_that_the_caller_may_not(headrace, name):
    headrace.admin.save(f"groups/{name}", {})
    shops = Shops(headrace, groups={name: "query"})
    private = sqlite_fleet(headrace, {"x": "create table sales as select 1 as qty"})["connection"]
    source = shops.source(f"select 'private' as label, '{private}' as connection")
    headrace.admin.save(f"library/sources/{name}", source)
    analyst = headrace.user([name])

    by_admin = headrace.admin.run(f"library/{name}")
    by_analyst = analyst.run(f"library/{name}", max_age_seconds=3600)

    assert by_admin["rows"] == [["private", 1]]
    assert (by_analyst["rows"], errors(by_analyst)) == ([], {"private": "unknown_connection"})
    refused(analyst.get(f"/v1/runs/{by_admin['id']}"), 404)


def test_a_slow_member_query_does_not_hold_up_an_async_reply(headrace, shops, postgres, name):
    elsewhere = sqlite_fleet(headrace, {"x": "create table sales as select 1 as qty"})
    with Gate(headrace, postgres) as gate:
        listing = f"select held() as label, '{elsewhere['connection']}' as connection"
        source = shops.source(listing, connection=gate.connection)

        cancelled = start(headrace.admin, source)
        gate.await_queries(1)
        succeeded(headrace.admin.post(f"/v1/runs/{cancelled}/cancel"))
        eventually(lambda: not gate.waiting())
        run_id = start(headrace.admin, source)

    run = ended(headrace.admin, run_id)
    assert ended(headrace.admin, cancelled)["status"] == "cancelled"
    assert outcomes(run) == [("1", "answered", 1)]
    assert run["request"]["member_connections"][0]["name"] == elsewhere["connection"]


def test_all_the_lists_of_a_join_count_toward_the_most_hosts(headrace, shops):
    def listing(count):
        numbers = f"values (1) union all select i + 1 from n where i < {count}"
        return shops.source(f"with recursive n(i) as ({numbers}) select i as host from n")

    written = shops.source() | {"collection": {"hosts": ["a.db"]}}
    join = {"inputs": {"a": listing(6000), "b": listing(4000), "c": written}, "query": "from a"}

    problem = refused(headrace.admin.post("/v1/runs", json={"source": join}), 422)

    assert "10,001 hosts" in problem["detail"]


@pytest.mark.parametrize("combine", [False, True])
def test_a_row_whose_connection_cannot_take_the_query_fails_alone(headrace, shops, name, combine):
    headrace.admin.save(
        f"connections/{name}",
        {"type": "redis", "host": "127.0.0.1", "port": free_port()},
    )
    listing = f"""select name as label, path as host, null as connection from shops where is_open
        union all values ('odd', null, '{name}')"""
    source = shops.source(listing) | {"combine": combine}
    written = source | {"collection": {"hosts": [{"connection": name}]}}

    run = headrace.admin.run(source)

    assert (sorted(row[-1] for row in run["rows"]), run["status"]) == ([17, 18], "partial")
    assert errors(run) == {"odd": "invalid_member"}
    assert name in run["hosts"][2]["error"]["detail"]
    for mistaken in written, source | {"queries": {"redis": "select 1"}}:
        refused(headrace.admin.post("/v1/runs", json={"source": mistaken}), 422)


def test_a_connection_string_never_becomes_a_label(headrace, shops):
    listing = """select 'postgres://u:' || upper('hunter') || '@db/x' as host
        union all values ('host=db password=' || upper('hunter'))"""

    run = headrace.admin.run(shops.source(listing))

    assert errors(run) == {"row 1": "invalid_member", "row 2": "invalid_member"}
    assert "HUNTER" not in str(run)


def test_a_viewer_cannot_read_the_list(headrace, name):
    analyst, viewer = headrace.user([name]), headrace.user([f"{name}-v"])
    shops = Shops(headrace, groups={name: "query", f"{name}-v": "view"})
    headrace.admin.save(f"library/sources/{name}", shops.source(where={"region": "south"}))

    run = viewer.run(f"library/{name}")

    assert labels(run) == ["rome"]
    assert viewer.read(f"runs/{run['members_run']}")["complete"]
    refused(viewer.get(f"/v1/runs/{run['members_run']}/rows"), 403)
    assert len(analyst.read(f"runs/{run['members_run']}/rows")["rows"]) == 3


def test_a_scheduled_check_reads_the_list_at_each_run(headrace, name):
    shops = Shops(headrace)
    sources = {"all": shops.source(), "open": shops.source(where={"is_open": True})}
    schedule = {"cron": "* * * * * *"}

    def verdict():
        ended = (run for run in headrace.admin.read("runs", check=name)["items"])
        return next(
            (
                run["comparison"]["verdict"]
                for run in ended
                if run["comparison"] and run["status"] != "running"
            ),
            None,
        )

    check = {"sources": sources, "compare": {"keys": ["_source"]}, "schedule": schedule}
    headrace.admin.save(f"checks/{name}", check)
    try:
        eventually(lambda: verdict() == "mismatch")
        shops.execute("update shops set is_open = 1")
        eventually(lambda: verdict() == "match")
    finally:
        headrace.admin.delete(f"/v1/checks/{name}")
