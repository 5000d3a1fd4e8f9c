from collections import Counter
from functools import partial

import pytest

from tests.query_runner.fleets import outcomes, server_fleet, sqlite_fleet
from tests.support.api import refused


def sales(*quantities):
    rows = "".join(f"insert into sales values ({qty});" for qty in quantities)
    return f"create table sales (qty integer); {rows}"


@pytest.fixture(
    params=[
        pytest.param("postgres", marks=pytest.mark.slow),
        pytest.param("mariadb", marks=pytest.mark.slow),
        "sqlite",
    ]
)
def fleet_of(request, headrace):
    if request.param == "sqlite":
        return partial(sqlite_fleet, headrace)
    return partial(server_fleet, headrace, request.getfixturevalue(request.param))


@pytest.fixture(scope="module")
def shops(headrace):
    fleet = sqlite_fleet(headrace, {"oslo": sales(1, 2), "rome": sales(3, 4), "lima": None})
    return fleet | {"query": "select qty from sales"}


def test_one_host_down_and_one_failing_do_not_fail_the_rest(headrace, fleet_of):
    setups = {"rome": sales(3), "down": None, "bare": "create table t (x int)", "oslo": sales(1, 2)}
    query = "select qty from sales where qty >= {{ least }} order by qty"
    source = fleet_of(setups) | {"query": query, "parameters": {"least": {"type": "integer"}}}

    run = headrace.admin.run(source, values={"least": 1})

    assert run["columns"] == [
        {"name": "_source", "type": "text"},
        {"name": "qty", "type": "integer"},
    ]
    assert run["rows"] == [["rome", 3], ["oslo", 1], ["oslo", 2]]
    assert (run["status"], run["complete"], run["error"]) == ("partial", False, None)
    assert run["incomplete_reasons"] == ["hosts_missing"]
    assert outcomes(run) == [
        ("rome", "answered", 1),
        ("down", "unreachable", 0),
        ("bare", "failed", 0),
        ("oslo", "answered", 2),
    ]
    assert "sales" in run["hosts"][2]["error"]["detail"]


def test_an_extra_column_is_kept_and_its_host_is_named(headrace, fleet_of):
    noted = "create table sales (qty integer, note text); insert into sales values (3, 'x')"
    fleet = fleet_of({"oslo": sales(1), "lima": sales(), "rome": noted})

    run = headrace.admin.run(fleet | {"query": "select * from sales"})

    assert run["rows"] == [["oslo", 1, None], ["rome", 3, "x"]]
    assert run["complete"]
    assert run["warnings"] == [
        "Column 'note' is missing on oslo, lima, whose rows have null. It is on rome."
    ]


@pytest.mark.slow
@pytest.mark.parametrize("server", ["postgres", "mariadb"])
def test_bigint_beside_int_loses_nothing_and_is_named(headrace, server, request):
    wide = "create table sales (qty bigint); insert into sales values (9007199254740995)"
    fleet = server_fleet(headrace, request.getfixturevalue(server), {"a": sales(1), "rome": wide})

    run = headrace.admin.run(fleet | {"query": "select qty from sales"})

    assert run["rows"] == [["a", 1], ["rome", "9007199254740995"]]
    [warning] = run["warnings"]
    assert "'qty'" in warning and "on rome" in warning


def test_a_host_that_fails_halfway_gives_no_rows(headrace, postgres):
    fleet = server_fleet(headrace, postgres, {"bad": sales(60_000), "good": sales(0)})
    query = "select 1 / (n - qty), repeat('x', 200) from sales, generate_series(1, 60000) n"

    run = headrace.admin.run(fleet | {"query": query}, limit=1)

    assert outcomes(run) == [("bad", "failed", 0), ("good", "answered", 60_000)]
    assert (run["row_count"], run["rows"][0][0]) == (60_000, "good")


def test_rows_follow_the_collection_and_not_the_order_of_answers(headrace, postgres):
    fleet = server_fleet(headrace, postgres, {"slow": sales(3), "quick": sales(0)})
    query = "select qty from sales, pg_sleep(qty / 10.0)"

    assert headrace.admin.run(fleet | {"query": query})["rows"] == [["slow", 3], ["quick", 0]]


@pytest.mark.slow
def test_a_thousand_hosts(headrace):
    labels = [f"shop-{n}" for n in range(1000)]
    source = sqlite_fleet(headrace, dict.fromkeys(labels, "")) | {"query": "select 1"}

    run = headrace.admin.run(source)

    assert run["complete"], {host["error"]["detail"] for host in run["hosts"] if host["error"]}
    assert run["rows"] == [[label, 1] for label in labels]


def test_the_querys_own_source_column_is_kept(headrace, shops):
    run = headrace.admin.run(shops | {"query": "select 7 as _source"}, only_hosts=["oslo"])

    assert [column["name"] for column in run["columns"]] == ["_source", "_source_1"]
    assert run["rows"] == [["oslo", 7]]


def test_without_a_collection_the_host_is_named_for_the_connection(headrace, shops):
    run = headrace.admin.run({"connection": shops["connection"], "query": shops["query"]})

    assert (run["status"], run["complete"], run["rows"]) == ("succeeded", True, [[1], [2]])
    assert outcomes(run) == [(shops["connection"], "answered", 2)]


def test_steps_see_all_hosts_together(headrace, shops):
    steps = {
        "filters": [{"exclude": {"column": "qty", "op": "eq", "value": 2}}],
        "summarise": "select sum(qty)::int as qty from data",
    }

    run = headrace.admin.run(shops | steps)

    assert (run["rows"], run["row_count"], run["rows_excluded"]) == ([[8]], 1, 1)
    assert [(step["rows_in"], step["rows_out"]) for step in run["steps"]] == [(4, 3), (3, 1)]
    assert run["incomplete_reasons"] == ["hosts_missing"]


def test_a_run_whose_step_failed_still_tells_what_was_fetched(headrace, shops):
    run = headrace.admin.run(shops | {"normalise": [{"op": "trim", "column": "sku"}]})

    assert (run["status"], run["columns"], run["rows"]) == ("failed", [], [])
    assert [column["name"] for column in run["fetched_columns"]] == ["_source", "qty"]
    assert [host["row_count"] for host in run["hosts"]] == [2, 2, 0]


def test_metrics_count_runs_and_hosts(headrace, shops):
    def counts():
        lines = headrace.admin.get("/metrics/query-runner").text.splitlines()
        return Counter(
            {line.split()[0]: float(line.split()[1]) for line in lines if "_total{" in line}
        )

    before = counts()
    headrace.admin.run(shops)

    added = counts() - before
    assert added['headrace_runs_total{status="partial"}'] == 1
    assert added['headrace_host_outcomes_total{outcome="unreachable"}'] == 1


def test_a_run_that_no_host_answers_has_failed(headrace, shops):
    run = headrace.admin.run(shops | {"query": "select nothing from sales"})
    alike = headrace.admin.run(shops | {"query": "select nothing"}, only_hosts=["oslo", "rome"])

    assert (run["status"], run["complete"]) == ("failed", False)
    assert run["error"]["code"] == "no_host_answered"
    assert alike["error"] == alike["hosts"][0]["error"]


def test_a_collection_that_matches_no_location_has_failed(headrace, shops, name):
    nowhere = {"locations": {"property": "db", "where": {"chain": name}}}

    run = headrace.admin.run(shops | {"collection": nowhere})

    assert (run["status"], run["complete"], run["error"]["code"]) == ("failed", False, "no_hosts")


def test_members_that_cannot_be_dialled_are_reported(headrace, shops, name):
    oslo = shops["collection"]["hosts"][0]["host"]
    for location, properties in {"a": {"db": oslo}, "b": {}, "c": {"db": "other.db"}}.items():
        properties |= {"chain": name, "shop": location}
        headrace.admin.save(f"locations/{name}-{location}", {"properties": properties})
    query = {"property": "db", "label_property": "shop", "where": {"chain": name}}

    run = headrace.admin.run(shops | {"collection": {"locations": query}})

    assert outcomes(run) == [("a", "answered", 2), ("b", "failed", 0), ("c", "failed", 0)]
    assert run["hosts"][2]["error"]["code"] == "host_not_allowed"


def test_only_hosts_is_complete_when_those_hosts_answer(headrace, shops):
    run = headrace.admin.run(shops, only_hosts=["rome"], require_complete=True)

    assert (run["rows"], run["request"]["only_hosts"]) == ([["rome", 3], ["rome", 4]], ["rome"])


def test_only_hosts_refuses_an_unknown_name(headrace, shops):
    reply = headrace.admin.post("/v1/runs", json={"source": shops, "only_hosts": ["rom"]})

    assert "rom. It has oslo, rome, lima" in refused(reply, 422)["detail"]


def test_require_complete_refuses_less_and_carries_the_run(headrace, shops):
    reply = headrace.admin.post("/v1/runs", json={"source": shops, "require_complete": True})

    problem = refused(reply, 424)
    assert problem["run"] == headrace.admin.read(f"runs/{problem['run']['id']}")
    assert problem["run"]["incomplete_reasons"] == ["hosts_missing"]


@pytest.mark.parametrize(("max_rows", "reasons"), [(3, ["truncated"]), (4, [])])
def test_max_rows_counts_all_hosts_together(headrace, shops, max_rows, reasons):
    run = headrace.admin.run(shops | {"max_rows": max_rows}, only_hosts=["oslo", "rome"])

    assert (run["status"], run["incomplete_reasons"]) == ("succeeded", reasons)
    assert run["row_count"] == sum(host["row_count"] for host in run["hosts"]) == max_rows
    assert sum(host["truncated"] for host in run["hosts"]) == len(reasons) == len(run["warnings"])
