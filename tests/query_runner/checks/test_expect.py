"""Checks with `expect`, through the API."""

import pytest

from tests.query_runner.fleets import connect, server_fleet, sqlite_fleet
from tests.support.api import refused, succeeded

ORDERS = "create table orders (shop text, orders integer); insert into orders values "
COUNTS = ("matched", "different", "missing", "unknown", "new", "persisting", "resolved", "accepted")


@pytest.fixture(scope="module")
def fleet(headrace):
    """The host `down` never answers. Without the collection, a source reads only `a`."""
    setups = {"a": ORDERS + "('oslo', 30), ('alta', 70)", "b": ORDERS + "('moss', 9)", "down": None}
    return sqlite_fleet(headrace, setups)


@pytest.fixture
def run(headrace, fleet, name):
    """Saves the check, always under one name, and runs it."""

    def save_and_run(expect, query="select * from orders", *, source=None, request=None, **fields):
        source = {"connection": fleet["connection"], "query": query, **(source or {})}
        headrace.admin.save(
            f"checks/{name}", {"sources": {"s": source}, "expect": expect, **fields}
        )
        return succeeded(headrace.admin.post("/v1/runs", json={"check": name, **(request or {})}))

    return save_and_run


def shops(**orders):
    rows = (f"select '{shop}' as shop, {count} as orders" for shop, count in orders.items())
    return " union all ".join(rows)


def result(run):
    comparison = run["comparison"]
    return comparison["verdict"], {name: comparison[name] for name in COUNTS if comparison[name]}


def test_the_rows_that_fail_are_returned_and_remembered(run):
    first = run("orders >= 50", shops(oslo=30, moss="null", alta=50, voss=7))
    assert first["comparison"] == {
        **dict.fromkeys([*COUNTS, "duplicate_keys"], 0),
        "verdict": "mismatch",
        "matched": 1,
        "different": 3,
        "new": 3,
        "keys": ["shop"],
        "columns": ["orders"],
        "method": "rows",
        "rows_fetched": 4,
    }
    assert [column["name"] for column in first["columns"]] == ["shop", "orders", "change"]
    assert first["rows"] == [["moss", None, "new"], ["oslo", 30, "new"], ["voss", 7, "new"]]

    second = run("orders >= 50", shops(oslo=30, moss=51, alta=50, voss=8))
    assert second["rows"] == [["voss", 8, "new"], ["oslo", 30, "persisting"]]
    changes = {"new": 1, "persisting": 1, "resolved": 1}
    assert result(second) == ("mismatch", {"matched": 2, "different": 2, **changes})

    third = run("orders >= 50", shops(oslo=90))
    assert (result(third), third["rows"]) == (("match", {"matched": 1, "resolved": 2}), [])


def test_too_few_rows_is_a_mismatch_with_a_history(run):
    nothing = "select * from orders where false"
    first = run("orders >= 50", nothing)
    assert (result(first), first["rows"]) == (("mismatch", {"missing": 1, "new": 1}), [])
    assert "gave 0 rows, and `min_rows` is 1" in first["warnings"][0]
    assert result(run("orders >= 50", nothing)) == ("mismatch", {"missing": 1, "persisting": 1})
    assert result(run("orders >= 50", nothing, min_rows=0)) == ("match", {"resolved": 1})

    both = run("orders >= 50", min_rows=3)
    assert result(both) == ("mismatch", {"matched": 1, "different": 1, "missing": 1, "new": 2})
    assert both["rows"] == [["oslo", 30, "new"]]
    assert result(run("orders >= 50", min_rows=2))[1]["persisting"] == 1


def test_an_accepted_failure_passes_until_its_values_change(headrace, run, name):
    def accept(**key):
        succeeded(headrace.admin.post(f"/v1/checks/{name}/accepted", json={"key": key}))

    run("orders >= 50", shops(oslo=30))
    accept(shop="oslo")
    accepted = run("orders >= 50", shops(oslo=30))
    assert (result(accepted)[0], accepted["rows"]) == ("match", [["oslo", 30, "accepted"]])
    assert result(run("orders >= 50", shops(oslo=30), min_rows=2))[0] == "mismatch"
    accept(shop=None)
    assert result(run("orders >= 50", shops(oslo=30), min_rows=2))[0] == "match"
    changed = run("orders >= 50", shops(oslo=29))
    assert (result(changed)[0], changed["rows"]) == ("mismatch", [["oslo", 29, "new"]])


def test_an_incomplete_run_is_inconclusive_and_resolves_nothing(run, fleet):
    total = {"summarise": "select sum(orders)::int as orders from data"}
    assert result(run("orders >= 500", source=total))[0] == "mismatch"

    partial = run("orders >= 500", source=fleet | total, min_rows=2)
    assert (result(partial), partial["rows"]) == (("inconclusive", {"unknown": 1}), [[109, None]])
    assert partial["incomplete_reasons"] == ["hosts_missing"]
    assert result(run("orders >= 500", source=total))[1] == {"different": 1, "persisting": 1}

    for incomplete in (
        run("orders > 0", source=fleet, request={"only_hosts": ["a", "b"]}),
        run("orders > 0", source={"max_rows": 1}),
    ):
        assert (result(incomplete)[0], incomplete["complete"]) == ("inconclusive", False)


@pytest.mark.parametrize(
    ("expect", "query", "code", "cause"),
    [
        ("orders + 1", "select * from orders", "type_mismatch", "must be true or false"),
        ("shop", "select 'true' as shop", "type_mismatch", "its type is text"),
        ("sales > 1", "select * from orders", "query_failed", '"sales"'),
        ("product(orders) > 1", "select 2 as orders", "query_failed", "cannot hold an aggregate"),
        ("unnest([true, true])", "select 2 as orders", "query_failed", "one value for each row"),
        ("true", "select * from nowhere", "query_failed", "sources.s: "),
    ],
)
def test_a_run_that_fails_is_inconclusive(run, expect, query, code, cause):
    failed = run(expect, query)
    assert (failed["status"], failed["error"]["code"]) == ("failed", code)
    assert cause in failed["error"]["detail"]
    assert result(failed) == ("inconclusive", {})


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        *(
            ({"expect": text}, "not one SQL condition")
            for text in ("a >", "a > 1;", "a, b", "a) or (b", "a) from t where (b", "select 1", " ")
        ),
        ({"expect": "count(*) >= 50"}, "cannot hold an aggregate"),
        ({"expect": "a > {{ least }}"}, "uses 'least'"),
        ({"expect": "(" * 5000 + "a" + ")" * 5000}, "not one SQL condition"),
        ({"min_rows": 2}, "`min_rows` needs `expect`"),
        ({"expect": "a", "compare": {"keys": ["a"]}}, "not both"),
        ({"expect": "a", "sources": "ab"}, "exactly one source"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_is_refused_before_anything_runs(headrace, fleet, name, fields, cause):
    source = {"connection": fleet["connection"], "query": "select 1 as a"}
    check = fields | {"sources": dict.fromkeys(fields.get("sources", "a"), source)}
    assert cause in refused(headrace.admin.put(f"/v1/checks/{name}", json=check), 422)["detail"]
    assert cause in refused(headrace.admin.post("/v1/runs", json={"check": check}), 422)["detail"]


def test_parameters_and_variables_are_bound(headrace, run, name):
    headrace.admin.save(f"library/variables/{name}", {"type": "integer", "value": 50})
    source = {"parameters": {"excused": {"type": "text"}}}
    expect = f"orders >= {{{{ vars.{name} }}}} or shop = {{{{ excused }}}} -- a comment"
    for excused, verdict in (("oslo", "match"), ("' or true or '", "mismatch")):
        ran = run(expect, source=source, request={"values": {"excused": excused}})
        assert result(ran)[0] == verdict

    check = headrace.admin.read(f"checks/{name}") | {"expect": "orders > {{ vars.absent }}"}
    headrace.admin.save(f"checks/{name}", check)
    reply = headrace.admin.post("/v1/runs", json={"check": name, "values": {"excused": ""}})
    assert refused(reply, 422)["code"] == "unknown_variable"


def test_a_condition_may_look_at_the_other_rows(run):
    for expect in ("orders >= avg(orders) over ()", "orders >= (select avg(orders) from data)"):
        assert run(expect)["rows"] == [["oslo", 30, "new"]]


def test_rows_need_no_unique_key_and_may_use_any_name(run):
    query = "select 1 as expect, 2 as change, 3 as _rows, 4 as _row from orders"
    first = run("expect > _row", query)
    assert [column["name"] for column in first["columns"]][1::3] == ["change_1", "change"]
    assert first["rows"] == [[1, 2, 3, 4, "new"]] * 2
    again = run("expect > _row", f"{query} union all select 1, 2, 3, 4")
    assert [row[-1] for row in again["rows"]] == ["new", "persisting", "persisting"]


def test_an_unsaved_check_may_test_a_join(headrace, fleet):
    orders = {"connection": fleet["connection"], "query": "select * from orders"}
    join = {"inputs": {"o": orders}, "query": "select {'shop': shop} as place, orders from o"}
    check = {"sources": {"s": join}, "expect": "orders > 99"}
    ran = succeeded(headrace.admin.post("/v1/runs", json={"check": check}))
    assert ran["rows"] == [[{"shop": "alta"}, 70, "new"], [{"shop": "oslo"}, 30, "new"]]


def test_time_zones_and_columns_kept_as_text_are_as_in_a_step(headrace, postgres, run):
    database = postgres.create_database("")
    late = "select timestamptz '2026-03-01 23:30Z' as sold_at, '10.0.0.9'::inet as address"
    in_oslo = {"connection": connect(headrace, database, time_zone="Europe/Oslo")}
    next_day = "sold_at::date = date '2026-03-02'"
    assert result(run(next_day, late, source=in_oslo))[0] == "match"
    assert (
        result(run(next_day, late, source=in_oslo, request={"time_zone": "UTC"}))[0] == "mismatch"
    )

    as_text = run("address < '10.0.0.10'", late, source=in_oslo)
    assert (result(as_text)[0], as_text["incomplete_reasons"]) == ("inconclusive", ["ambiguous"])
    assert result(run("address is not null", late, source=in_oslo))[0] == "match"


def test_hosts_in_their_own_zones_leave_a_condition_on_dates_ambiguous(headrace, postgres, run):
    alter = "do $$ begin execute format('alter database %I set timezone = %L', current_database(), "
    setups = {zone: f"{alter}'{zone}'); end $$" for zone in ("Japan", "Iceland")}
    fleet = server_fleet(headrace, postgres, setups, time_zone="local")
    late = "select timestamptz '2026-03-01 23:30Z' as sold_at, 1 as orders"
    next_day = "sold_at::date = date '2026-03-02'"
    assert run(next_day, late, source=fleet)["incomplete_reasons"] == ["ambiguous"]
    assert result(run("orders = 1", late, source=fleet))[0] == "match"
    fleet["collection"]["hosts"].pop()
    assert result(run(next_day, late, source=fleet))[0] == "match"


def test_the_default_max_rows_does_not_apply(headrace, postgres, run):
    source = {"connection": connect(headrace, postgres.create_database())}
    large = run("n > 1", "select generate_series(1, 1000001) as n", source=source)
    assert result(large) == ("mismatch", {"matched": 1_000_000, "different": 1, "new": 1})
