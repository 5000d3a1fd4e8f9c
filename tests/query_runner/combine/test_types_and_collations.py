"""The traps in which the engines' types and collations differ from DuckDB's."""

import random

import pytest

from tests.query_runner.combine.shards import fleet_of, save_database
from tests.support.api import refused

pytestmark = pytest.mark.slow


def table(column, *values):
    return f"create table t (v {column}); insert into t values ({'), ('.join(values)})"


def rows(headrace, fleet, query, **fields):
    run = headrace.admin.run(fleet | {"query": query} | fields)
    assert run["complete"], run
    return run["rows"]


def refusal(headrace, fleet, query, **fields):
    reply = headrace.admin.post("/v1/runs", json={"source": fleet | {"query": query} | fields})
    problem = refused(reply, 422)
    assert problem["code"] == "cannot_combine"
    return problem["detail"]


def test_decimals_keep_every_digit(headrace, postgres, mariadb):
    big = table("decimal(30, 2)", "12345678901234567890.01")
    fleet = fleet_of(headrace, (mariadb, big), (postgres, table("decimal(9, 2)", "0.01", "0.02")))

    assert rows(headrace, fleet, "select sum(v), avg(v) from t") == [
        ["12345678901234567890.04", "4115226300411522630.0133333333333333"]
    ]
    assert "38 digits" in refusal(headrace, fleet, "select avg(v) * sum(v) from t")


def test_sqlites_floats_meet_the_decimals_that_they_stand_for(headrace, postgres):
    setup = table("decimal(9, 2)", "1.10", "0.10", "0.20")
    fleet = fleet_of(headrace, ("sqlite", setup), (postgres, setup))

    assert rows(headrace, fleet, "select count(distinct v * 3), sum(v) from t") == [[3, "2.80"]]


def test_numbers_that_a_float_would_blur(headrace, postgres):
    setup = """create table t as select 1e17::int8 + n % 3 as v, 0.1::real as r, 'nan'::numeric as x
        from generate_series(1, 3000) n"""
    fleet = fleet_of(headrace, (postgres, setup), (postgres, f"{setup} where n < 4"))

    [[variance, mean]] = rows(headrace, fleet, "select var_pop(v), avg(r) from t")

    assert variance == pytest.approx(2 / 3)
    assert mean == pytest.approx(0.10000000149011612, rel=1e-12)
    assert "NaN" in refusal(headrace, fleet, "select sum(x) from t")


def test_mariadb_groups_and_sorts_by_its_collation(headrace, mariadb):
    fleet = fleet_of(
        headrace,
        (mariadb, table("text collate utf8mb4_general_ci", "'a'", "'B'", "'Ж'")),
        (mariadb, table("text collate utf8mb4_general_ci", "'Á '", "'ж'")),
    )

    assert rows(headrace, fleet, "select count(*) from t group by v order by v") == [[2], [1], [2]]
    assert rows(headrace, fleet, "select count(distinct v), max(v) from t where v < 'c'") == [
        [2, "B"]
    ]


def test_in_a_mixed_fleet_the_sources_connection_decides(headrace, postgres, mariadb):
    members = [
        (mariadb, table("varchar(9)", "'a'", "'A'", "'a '")),
        (postgres, table("text", "'a'")),
    ]
    exact, folding = fleet_of(headrace, *members), fleet_of(headrace, *members[::-1])
    grouped = "select v, count(*) from t group by v"

    assert rows(headrace, exact, grouped) == [["A", 1], ["a", 2], ["a ", 1]]
    assert rows(headrace, exact, "select count(*) from t where \"v\" = 'a'") == [[2]]
    assert "sort it differently" in refusal(headrace, exact, "select min(v) from t")
    assert "ignore case" in refusal(headrace, folding, grouped)


def test_sql_that_differs_between_engines_needs_a_query_for_each(headrace, postgres, mariadb):
    setup = table("date", "'2026-01-31'", "'2026-02-01'")
    fleet = fleet_of(headrace, (mariadb, setup), (postgres, setup))
    query = "select date_trunc('month', v)::date, count(*) from t group by 1"
    own = "select date_sub(v, interval day(v) - 1 day), count(*) from t group by 1"

    assert "`queries.mysql`" in refusal(headrace, fleet, query)
    assert "`queries.mysql`" in refusal(headrace, fleet, "select max(v + 1) from t")
    assert rows(headrace, fleet, query, queries={"mysql": own}) == [
        ["2026-01-01", 2],
        ["2026-02-01", 2],
    ]
    assert "shapes" in refusal(headrace, fleet, query, queries={"mysql": f"{own} limit 1"})


@pytest.mark.parametrize("provider", ["libc", "icu"])
def test_text_sorts_as_postgres_sorts_it_in_english(headrace, postgres, provider):
    locale = postgres.add_locale("en_US", "LC_COLLATE") if provider == "libc" else "en-US"
    options = f"lc_collate = '{locale}', lc_ctype = 'C'" if provider == "libc" else "locale = 'en'"
    generator = random.Random(5)
    letters = "aAbcCeéÉèhHlnñoöøsßzZ019 -_.,/&$"
    texts = [f"'{''.join(generator.choices(letters, k=4))}x{n}'" for n in range(400)]

    def setup(*values):
        collation = f"create collation english (provider = {provider}, {options});"
        return collation + table("text collate english", *values)

    fleet = fleet_of(headrace, (postgres, setup(*texts[:150])), (postgres, setup(*texts[150:])))
    whole = {"connection": save_database(headrace, postgres, setup(*texts))}
    for query in ("select v from t group by v order by v", "select min(v), max(v) from t"):
        assert rows(headrace, fleet, query) == rows(headrace, whole, query)

    odd = fleet_of(headrace, (postgres, setup("'a-b'", "'a b'", "'Łódź'")))
    assert "outside Latin-1" in refusal(headrace, odd, "select v from t order by v")
    assert rows(headrace, odd, 'select v from t order by v collate "C" limit 1') == [["a b"]]
    if provider == "libc":
        assert "punctuation" in refusal(
            headrace, odd, "select min(v) from t where v < 'b' group by v"
        )


@pytest.mark.parametrize(
    ("engine", "before", "column", "can_group"),
    [
        ("postgres", "", 'text collate "sv-x-icu"', True),
        ("postgres", "create type size as enum ('s', 'l');", "size", True),
        ("postgres", "create extension citext;", "citext", False),
        (
            "postgres",
            "create collation c "
            "(provider = icu, locale = 'und-u-ks-level1', deterministic = false);",
            "text collate c",
            False,
        ),
        ("mariadb", "", "enum('s', 'l')", True),
        ("duckdb", "", "enum('s', 'l')", True),
        ("duckdb", "", "text collate nocase", False),
    ],
)
def test_text_with_rules_of_its_own(headrace, request, engine, before, column, can_group):
    engine = engine if engine == "duckdb" else request.getfixturevalue(engine)
    fleet = fleet_of(headrace, (engine, before + table(column, "'s'", "'l'")))
    counting = "select count(distinct v), count(distinct length(concat(v))) from t"

    assert "`v`" in refusal(headrace, fleet, "select v from t group by v order by v")
    if can_group:
        assert rows(headrace, fleet, counting) == [[2, 1]]
    else:
        assert "collation" in refusal(headrace, fleet, counting)


@pytest.mark.parametrize(("column", "value"), [("interval", "'1 day'"), ("jsonb", "'1.0'")])
def test_values_whose_text_does_not_show_equality(headrace, postgres, column, value):
    fleet = fleet_of(headrace, (postgres, table(column, value)))

    assert "cannot compare" in refusal(headrace, fleet, "select distinct v from t")
    assert rows(headrace, fleet, "select count(v) from t") == [[1]]
