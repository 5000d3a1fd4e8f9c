"""What a combined run returns and records, on SQLite files."""

import sqlite3
from contextlib import closing

import pytest

from tests.query_runner.fleets import ended, outcomes, sqlite_fleet, start
from tests.support.api import refused, succeeded

SALES = "create table sales (sku text, customer integer, amount real, day date);"
SHOPS = {
    "oslo": f"""{SALES} insert into sales values
        ('tea', 1, 10, '2026-01-01'), ('tea', 2, 10, '2026-01-01'), ('tea', 1, 10, '2026-01-02'),
        ('jam', 3, 25, '2026-01-02')""",
    "bergen": f"""{SALES} insert into sales values
        ('oat', 1, 40, '2026-01-01'), ('jam', 3, 25, null)""",
    "voss": SALES,
}


@pytest.fixture(scope="module")
def shops(headrace):
    return sqlite_fleet(headrace, SHOPS) | {"combine": True}


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("select avg(amount), count(distinct customer) from sales", [[20, 3]]),
        # No shop's best seller is the fleet's.
        ("select sku, sum(amount) from sales group by 1 order by 2 desc limit 1", [["jam", 50]]),
        ("select sku from sales group by sku having count(*) = 2", [["jam"]]),
        ("select count(*), sum(amount), max(day) from sales where 0", [[0, None, None]]),
        ("select _source, count(*) from sales group by 1", [["bergen", 2], ["oslo", 4]]),
        ("select count(distinct _source) from sales where sku = 'jam'", [[2]]),
        ("select distinct count(*) > 1 from sales group by sku order by 1", [[0], [1]]),
        ("select upper(sku), count(*) from sales group by sku limit 1", [["JAM", 2]]),
        ("select sku from sales group by all having sku in ('tea', 'nut')", [["tea"]]),
        ("select median(amount), var_pop(amount), every(amount > 9) from sales", [[17.5, 125, 1]]),
        ("select sum(customer) / count(*), 1.0 * sum(amount) / count(*) from sales", [[1, 20]]),
        ("select count(distinct sku), count(distinct day), count(*) from sales", [[3, 2, 6]]),
        ("with t (s) as (select sku from sales) select min(s) from t; -- max(s)", [["jam"]]),
        ("select 'sum(x), -- from' as \"a, {b}\", count(*) from sales", [["sum(x), -- from", 6]]),
        (
            "select _source, *, amount * 2 from sales order by amount desc, day limit 1 offset 1",
            [["bergen", "jam", 3, 25, None, 50]],
        ),
        ("select _source from sales order by 1 limit 3", [["bergen"], ["bergen"], ["oslo"]]),
    ],
)
def test_the_answer_is_that_of_one_database(headrace, shops, query, rows):
    run = headrace.admin.run(shops | {"query": query})

    assert (run["rows"], run["complete"], run["warnings"]) == (rows, True, [])


def test_only_groups_are_fetched_and_the_request_shows_both_queries(headrace, shops):
    query = "select sku, avg(amount) as mean from sales group by sku"

    run = headrace.admin.run(shops | {"query": query})

    assert [column["name"] for column in run["columns"]] == ["sku", "mean"]
    assert [count for _, _, count in outcomes(run)] == [2, 2, 0]
    assert run["request"]["query"].startswith("select sku as _key1, sum(amount) as _sum1, count(")
    assert "sum(_sum1)" in run["request"]["merge"]
    assert headrace.admin.read(f"runs/{run['id']}")["request"] == run["request"]


def test_parameters_and_steps_work_as_ever(headrace, shops):
    source = shops | {
        "query": """select sku, sum(amount) * {{ rate }} as total from sales
            where sku in ({{ skus }}) group by sku having sku <> '{{ odd }}'
            order by total desc limit {{ n }}""",
        "parameters": {
            "rate": {"type": "float"},
            "skus": {"list": True},
            "odd": {},
            "n": {"type": "integer"},
        },
        "normalise": [{"op": "upper", "column": "sku"}],
        "filters": [{"exclude": {"column": "sku", "op": "eq", "value": "OAT"}}],
        "summarise": "select string_agg(sku), sum(total) from data",
    }
    values = {"rate": 0.5, "skus": ["tea", "jam", "oat"], "odd": "'); --", "n": 2}

    assert headrace.admin.run(source, values=values)["rows"] == [["JAM", 25]]


def test_a_missing_host_makes_it_partial_and_a_retry_completes_it(headrace):
    fleet = sqlite_fleet(headrace, {"oslo": SHOPS["oslo"], "bergen": None})
    query = "select count(distinct sku), avg(amount) from sales"

    first = headrace.admin.run(fleet | {"combine": True, "query": query})
    path = headrace.files_dir / fleet["collection"]["hosts"][1]["host"]
    with closing(sqlite3.connect(path)) as file:
        file.executescript(SHOPS["bergen"])
    second = succeeded(headrace.admin.post(f"/v1/runs/{first['id']}/retry"))

    assert (first["rows"], first["incomplete_reasons"]) == ([[2, 13.75]], ["hosts_missing"])
    assert (second["rows"], second["complete"]) == ([[3, 20]], True)
    assert second["hosts"][0]["kept_from"] == first["id"]


@pytest.mark.parametrize(
    "query", ["select sku, count(*) from sales group by 1", "select sku from sales order by 1"]
)
def test_it_fails_rather_than_merge_only_some_rows(headrace, shops, query):
    run = headrace.admin.run(shops | {"query": query, "max_rows": 3})

    assert (run["status"], run["error"]["code"]) == ("failed", "input_truncated")


def test_plain_rows_in_no_order_are_truncated_as_ever(headrace, shops):
    run = headrace.admin.run(shops | {"query": "select sku from sales", "max_rows": 3})

    assert (run["row_count"], run["incomplete_reasons"]) == (3, ["truncated"])


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("select total(amount) from sales", "the function `total`"),
        ("select sku from sales where mine(amount)", "the function `mine`"),
        ('select "count"(amount) from sales', "the function"),
        ("select main.sum(amount) from sales", "the function `sum`"),
        ("select random() from sales", "the function `random`"),
        ("select sum(amount) over () from sales", "a window function"),
        ("select max(n) from (select count(*) n from sales)", "`count(*)` inside a subquery"),
        ("select count(*) from (select * from sales limit 1)", "`limit` inside a subquery"),
        ("select count(*) from (select distinct sku from sales)", "`distinct` inside a subquery"),
        ("with t as (select sku from sales group by 1) select * from t", "`group by` inside"),
        ("select * from sales where amount > (select avg(amount) from sales)", "`avg(amount)`"),
        ("select * from sales where sku in (select sku from sales)", "subquery in an expression"),
        ("select sku from sales union select sku from sales", "`union` at the top"),
        ("select * from (select sku from sales union select sku from sales)", "without `all`"),
        ("select count(*) from (select sku from sales union all select 'x')", "from no table"),
        ("select count(*)", "from no table"),
        ("select sku, max(amount) from sales", "the column `sku`"),
        ("select customer as sku, count(*) from sales group by sku", "both an alias"),
        ("select lower(sku) as sku, count(*) from sales group by 1 having sku > 'a'", "`sku`"),
        ("select count(*) from sales where _source = 'oslo'", "`_source` in a condition"),
        ("select sum(count(*)) from sales", "the function `count`"),
        ("select sum(amount) / count(*) from sales", "may be between integers"),
        ("select length(max(sku)) from sales", "LENGTH(max(sku))"),
        ("select sku from sales group by rollup (sku)", "`rollup`"),
        ("select sku from sales limit (1 + 1)", "this `limit`"),
        ("select sku from sales where", "cannot parse"),
        ("select count(*) from (sales right join json_each('[1]') on 1)", "from no table"),
        pytest.param(
            f"select {', '.join(f'count(distinct amount + {n})' for n in range(21))} from sales",
            "more than 20",
            id="many distinct values",
        ),
        ("select (sku from sales", "brackets"),
        pytest.param(f"select 1 from sales where sku = '{'x' * 20_000}'", "20,000", id="long"),
    ],
)
def test_what_cannot_be_shown_to_be_right_is_refused_by_name(headrace, shops, query, named):
    reply = headrace.admin.post("/v1/runs", json={"source": shops | {"query": query}})

    problem = refused(reply, 422)
    assert problem["code"] == "cannot_combine"
    assert named in problem["detail"]


def test_a_refusal_that_needs_the_hosts_fails_a_background_run(headrace):
    fleet = sqlite_fleet(
        headrace, {"a": "create table t (v text collate nocase); insert into t values ('a')"}
    )

    run_id = start(headrace.admin, fleet | {"combine": True, "query": "select distinct v from t"})

    error = ended(headrace.admin, run_id)["error"]
    assert error["code"] == "cannot_combine"
    assert "the collation of `v`. On a," in error["detail"]


def test_another_engine_is_refused(headrace, name):
    headrace.admin.save(f"connections/{name}", {"type": "csv", "path": "prices.csv"})
    source = {"connection": name, "query": "select count(*) from data", "combine": True}

    problem = refused(headrace.admin.post("/v1/runs", json={"source": source}), 422)

    assert "a csv connection" in problem["detail"]
