"""Checksums must give exactly what fetching every row gives, within and across engines."""

from itertools import combinations_with_replacement

import pytest

from tests.query_runner.checks.checksums import planted
from tests.query_runner.checks.checksums.both_methods import by_both_methods, compared, counts
from tests.query_runner.combine.shards import save_database

pytestmark = pytest.mark.slow

TABLES = planted.tables(seed=1)
PAIRS = list(combinations_with_replacement(planted.FAMILIES, 2))
RING = [("postgres", "mariadb"), ("mysql", "duckdb"), ("duckdb", "postgres")]


@pytest.fixture(scope="module")
def save(headrace, postgres, mariadb, mysql):
    servers = {"postgres": postgres, "mariadb": mariadb, "mysql": mysql, "duckdb": "duckdb"}
    return lambda engine, sql: save_database(headrace, servers[engine], sql)


@pytest.fixture(scope="module")
def sources(save):
    names = {engine: save(engine, planted.setup_sql(engine, TABLES)) for engine in planted.FAMILIES}

    def of(engines, tables=("one", "other")):
        return {
            f"s{n}": {"connection": names[engine], "query": f"select * from {table} -- all"}
            for n, (engine, table) in enumerate(zip(engines, tables, strict=True))
        }

    return of


@pytest.mark.parametrize("engines", PAIRS, ids="-".join)
def test_every_planted_difference_is_found_and_little_else_is_fetched(headrace, sources, engines):
    run = by_both_methods(headrace.admin, sources(engines), keys=["id"])
    assert counts(run) == planted.EXPECTED
    assert run["comparison"]["columns"] == list(planted.TYPES)[1:]
    assert run["comparison"]["rows_fetched"] <= 2 * sum(planted.EXPECTED.values()) + 8


@pytest.mark.parametrize("engines", RING, ids="-".join)
@pytest.mark.parametrize("key", list(planted.TYPES)[1:])
def test_a_key_may_have_any_type(headrace, sources, engines, key):
    values = [{"column": "id", "aggregate": "sum"}]
    run = by_both_methods(headrace.admin, sources(engines), keys=[key], values=values)
    assert run["comparison"]["verdict"] == "mismatch"


@pytest.mark.parametrize("engines", [("postgres", "postgres"), *RING], ids="-".join)
@pytest.mark.parametrize(
    "compare",
    [
        {"keys": ["code", "day"]},
        {"keys": ["id"], "values": []},
        {"keys": ["id"], "values": [{"column": "amount", "tolerance": 0.001}]},
        {"keys": [], "values": [{"column": "name", "aggregate": "distinct"}]},
    ],
    ids=["two keys", "keys alone", "tolerance", "no keys"],
)
def test_other_comparisons(headrace, sources, engines, compare):
    assert by_both_methods(headrace.admin, sources(engines), **compare)["complete"]


def test_equal_tables_on_four_engines_match_with_almost_nothing_fetched(headrace, sources):
    four = sources(planted.FAMILIES, ["same"] * 4)
    for keys in (["id"], ["code", "sent", "amount"]):
        comparison = compared(headrace.admin, four, keys=keys, method="checksums")["comparison"]
        assert (comparison["verdict"], comparison["matched"]) == ("match", len(TABLES["same"]))
        assert comparison["rows_fetched"] <= 4 * 3  # the bucket that gives `amount` its scale


@pytest.mark.parametrize("engines", RING, ids="-".join)
def test_instants_are_compared_whatever_the_time_zone(headrace, sources, engines):
    run = by_both_methods(
        headrace.admin, sources(engines), {"time_zone": "Europe/Oslo"}, keys=["id"]
    )
    assert counts(run) == planted.EXPECTED


@pytest.mark.parametrize("engine", planted.FAMILIES)
def test_a_key_is_computed_only_for_the_rows_that_the_query_keeps(headrace, save, engine):
    """The key is also named as an output of the checksum queries might be."""
    connection = save(
        engine,
        "create table notes (ref varchar(9), kind int); create table kinds (id int, is_sale int); "
        "insert into notes values ('1', 1), ('x', 2), ('2', 1), ('2', 1); "
        "insert into kinds values (1, 1), (2, 0)",
    )
    query = (
        "select cast(ref as decimal(9)) as bucket from notes "
        "left join kinds on id = kind and is_sale = 0 where id is null"
    )
    sources = {name: {"connection": connection, "query": query} for name in "ab"}
    run = by_both_methods(headrace.admin, sources, keys=["bucket"])
    assert (run["complete"], counts(run)) == (True, {"duplicate_keys": 1})


def cases(*rows):
    return [pytest.param(*row, id=f"{row[0]} {row[1]}") for row in rows]


@pytest.mark.parametrize(
    ("engine", "kind", "value", "other_engine", "other_kind", "other_value"),
    cases(
        ("postgres", "numeric(9, 2)", "'NaN'", "postgres", "numeric", "'NaN'"),
        ("postgres", "numeric", "1e40", "mariadb", "decimal(60)", "1e40"),
        ("postgres", "numeric", "1.50000", "duckdb", "decimal(9, 1)", "1.5"),
        ("postgres", "bigint", str(2**53 + 1), "duckdb", "double", str(2**53 + 1)),
        ("postgres", "bigint", "7", "mysql", "double", "7"),
        ("postgres", "real", "0.1", "duckdb", "double", "0.10000000149011612"),
        ("postgres", "real", "0.1", "mariadb", "double", "0.1"),
        ("postgres", "float8", "'NaN'", "duckdb", "double", "'NaN'"),
        ("postgres", "float8", "'-0'", "duckdb", "double", "0"),
        ("postgres", "money", "'1.50'", "mysql", "decimal(9, 2) zerofill", "1.5"),
        ("postgres", "money", "'1.50'", "mysql", "decimal(9, 4)", "1.5"),
        ("postgres", "char(5)", "'a'", "mariadb", "char(3)", "'a '"),
        ("postgres", "inet", "'10.0.0.1'", "duckdb", "varchar", "'10.0.0.1/32'"),
        ("postgres", "inet", "'10.0.0.1'", "mariadb", "enum('10.0.0.1')", "'10.0.0.1'"),
        ("postgres", "interval", "'1 day'", "duckdb", "interval", "'1 day'"),
        ("postgres", "jsonb", "'1'", "mariadb", "text", "'1'"),
        ("postgres", "jsonb", "'{}'", "postgres", "int[]", "'{}'"),
        ("postgres", "int[]", "'{1}'", "duckdb", "int[]", "[1]"),
        ("postgres", "text", "'1'", "mariadb", "int", "1"),
        ("postgres", "date", "'infinity'", "duckdb", "timestamp", "'infinity'"),
        ("postgres", "timestamptz", "'-infinity'", "duckdb", "timestamptz", "'-infinity'"),
        ("postgres", "date", "'12000-01-01'", "duckdb", "date", "'12000-01-01'"),
        ("postgres", "time", "'24:00'", "mariadb", "time", "'24:00'"),
        ("mariadb", "date", "'0000-00-00'", "mariadb", "datetime", "'0000-00-00'"),
        ("mariadb", "timestamp null", "0", "mariadb", "timestamp null", "0"),
        ("mariadb", "bigint unsigned", str(2**63), "duckdb", "ubigint", str(2**63)),
        ("mariadb", "year", "2026", "postgres", "oid", "2026"),
        ("duckdb", "timestamp_ns", "'2026-01-01 00:00:00.000000001'", "duckdb", "timestamp_ns",
         "'2026-01-01 00:00:00.000000001'"),
        ("duckdb", "interval", "'1 day'", "duckdb", "varchar", "'1 day'"),
    ),
)  # fmt: skip
def test_an_odd_value_in_a_row_that_looks_equal(
    headrace, odd_tables, engine, kind, value, other_engine, other_kind, other_value
):
    """Another row is missing, so the verdict and the types both show."""
    sources = {
        "a": odd_tables(engine, kind, f"(1, {value}), (2, null)"),
        "b": odd_tables(other_engine, other_kind, f"(1, {other_value})"),
    }
    assert by_both_methods(headrace.admin, sources, keys=["id"])["comparison"]["verdict"] != "match"


@pytest.mark.parametrize("engine", ["postgres", "mysql", "duckdb"])
def test_json_documents_are_compared_by_value(headrace, odd_tables, engine):
    pairs = [
        ('{"a": 1}', '{"a": 1}'),
        ('{"a": [1.50, 1e2, -0], "é": null}', '{"é":null,"a":[1.5,100,0]}'),
        ("[1, 2]", "[2, 1]"),
        ("1", '"1"'),
        ("9007199254740993", "9007199254740992"),
        ('{"a": null}', "{}"),
    ]
    one, other = (", ".join(f"({n}, '{p[at]}')" for n, p in enumerate(pairs)) for at in (0, 1))
    sources = {
        "a": odd_tables("postgres", "jsonb", f"{one}, (6, 'null'), (7, null)"),
        "b": odd_tables(engine, "json", f"{other}, (6, null), (7, null)"),
    }
    run = by_both_methods(headrace.admin, sources, keys=["id"])
    assert (run["complete"], [row[0] for row in run["rows"]]) == (True, [2, 3, 4, 5, 6])
    assert run["comparison"]["rows_fetched"] <= 12


@pytest.fixture(scope="module")
def odd_tables(save):
    def table(engine, kind, rows):
        sql = f"create table t (id int, v {kind}); insert into t values {rows}"
        return {"connection": save(engine, sql), "query": "select * from t"}

    return table
