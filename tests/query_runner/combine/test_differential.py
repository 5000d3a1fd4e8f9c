"""A combined query gives the answer of one database that holds all the rows, or is refused."""

import math
import os
import unicodedata
from decimal import Decimal

import pytest

from tests.query_runner.combine.random_queries import PARAMETERS, Queries
from tests.query_runner.combine.shards import sharded_and_whole

pytestmark = pytest.mark.slow

SEED = int(os.environ.get("COMBINE_SEED", "1"))
QUERIES = int(os.environ.get("COMBINE_QUERIES", "44"))
NUMBERS = ("integer", "decimal", "float")


def compare(headrace, engines, dialect, *, least_answered, count=QUERIES, **options):
    fleet, whole = sharded_and_whole(headrace, engines, SEED, **options)
    queries, answered = Queries(f"{SEED} {dialect} {len(engines)} {options}", dialect), 0
    for _ in range(count):
        source = {"query": queries.next(), "parameters": PARAMETERS}
        reply = headrace.admin.post("/v1/runs", json={"source": fleet | source})
        if reply.status_code == 422 and reply.json()["code"] == "cannot_combine":
            continue
        combined, expected = reply.json(), headrace.admin.run(whole | source)
        assert expected["complete"], (source["query"], expected)
        assert combined.get("complete"), (source["query"], combined)
        assert is_the_same(combined, expected, dialect), (source["query"], combined, expected)
        answered += 1
    assert answered >= least_answered * count


def is_the_same(combined, expected, dialect):
    kinds = [column["type"] for column in expected["columns"]]
    return len(combined["rows"]) == len(expected["rows"]) and all(
        is_equal(ours, theirs, kind, dialect)
        for rows in zip(combined["rows"], expected["rows"], strict=True)
        for ours, theirs, kind in zip(*rows, kinds, strict=True)
    )


def is_equal(ours, theirs, kind, dialect):
    if ours is None or theirs is None:
        return ours is theirs
    if kind == "text" and dialect == "mysql":  # any spelling may stand for its group
        return folded(ours) == folded(theirs)
    if kind not in NUMBERS:
        return ours == theirs
    if kind == "float" or isinstance(ours, float):
        rounded = 1e-4 if dialect == "mysql" else 1e-9  # it prints a variance with few digits
        return math.isclose(float(ours), float(theirs), rel_tol=1e-12, abs_tol=rounded)
    if dialect == "mysql" and len(str(theirs).partition(".")[2]) > 6:
        return abs(Decimal(ours) - Decimal(theirs)) < 1e-4  # its plan decides when it rounds
    # PostgreSQL chooses a quotient's digits for each value. Sums and counts have no such slack.
    theirs = Decimal(str(theirs))
    last_digit = Decimal(1).scaleb(theirs.as_tuple().exponent)
    is_quotient = Decimal(str(ours)).as_tuple().exponent <= -16
    slack = max(last_digit, abs(theirs) * Decimal("1e-15"), Decimal("1e-14")) if is_quotient else 0
    return abs(Decimal(str(ours)) - theirs) <= slack


def folded(text):
    return unicodedata.normalize("NFD", text).encode("ascii", "ignore").lower().rstrip()


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_on_files(headrace, engine):
    compare(headrace, [engine] * 4, engine, least_answered=0.8, count=QUERIES // 2)


@pytest.mark.parametrize("text", ["varchar(20)", 'text collate "en-x-icu"'])
def test_on_postgres(headrace, postgres, text):
    compare(headrace, [postgres] * 5, "postgres", least_answered=0.95, text=text)


@pytest.mark.parametrize("server", ["mariadb", "mysql"])
def test_on_the_mysql_family(headrace, request, server):
    compare(headrace, [request.getfixturevalue(server)] * 5, "mysql", least_answered=0.95)


def test_on_every_engine_by_the_rules_of_postgres(headrace, postgres, mariadb):
    engines = ["sqlite", mariadb, "duckdb", "sqlite", mariadb, postgres]
    compare(headrace, engines, "postgres", least_answered=0.4)


def test_on_mariadb_and_postgres_by_the_rules_of_each(headrace, postgres, mariadb):
    compare(headrace, [postgres, mariadb, mariadb, postgres], "postgres", least_answered=0.6)
    compare(headrace, [mariadb, postgres, postgres, mariadb], "mysql", least_answered=0.25)
