"""The steps give the database's own answer, or the run is not complete.

Both sides answer in ids and counts where they can, so that no value has to be converted here.
"""

import copy
import functools
from decimal import Decimal
from random import Random

import pytest

from tests.query_runner.differential_columns import MARIADB, POSTGRES
from tests.query_runner.drivers.asking import Asker

pytestmark = pytest.mark.slow

SEED = 15
DRAWN_VALUES = 8
COLUMNS = {"postgres": POSTGRES, "mariadb": MARIADB}
SETUP = {"postgres": "create type mood as enum ('sad', 'ok', 'happy')", "mariadb": "select 1"}
OPERATORS = {"eq": "=", "ne": "<>", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


class Table:
    """One column `c`, with every value twice and some nulls, in a drawn order."""

    def __init__(self, db, database, server, column):
        self.db, self.database, self.column = db, database, column
        self.may_be_incomplete = column.may_be_incomplete
        self.name = f"t{COLUMNS[server].index(column)}"
        random = self.random("values")
        drawn = [column.draw(random) for _ in range(DRAWN_VALUES if column.draw else 0)]
        self.values = [*column.edges, *drawn, None] * 2
        random.shuffle(self.values)
        rows = ", ".join(
            f"({id}, {self._literal(value, server)})" for id, value in enumerate(self.values)
        )
        database.execute(
            f"create table {self.name} (id int primary key, c {column.type} null);"
            f"insert into {self.name} values {rows}"
        )

    def random(self, purpose):
        return Random(f"{SEED} {self.column.type} {purpose}")

    def _literal(self, value, server):
        if value is None or self.column.type.startswith("bit"):
            return value or "null"
        escaped = value.replace("\\", "\\\\") if server == "mariadb" else value
        return "'" + escaped.replace("'", "''") + "'"

    def stored(self, value):
        return f"(select c from {self.name} where id = {self.values.index(value)})"

    def compare(self, sql, **steps):
        """`sql` is over `data`. Without `steps`, it is also the `summarise`."""
        expected = self.database.execute(sql.replace("from data", f"from {self.name}"))
        run = self.db.run(
            f"select id, c from {self.name} order by id", **steps or {"summarise": sql}
        )
        if not run["complete"]:
            assert self.may_be_incomplete, (steps or sql, run["error"], run["warnings"])
            return
        answer = [row[:1] if steps else row for row in run["rows"]]
        assert numbers(answer) == numbers(expected), (steps or sql, self.values)

    def compare_filter(self, op, value, condition, kind="keep"):
        where = condition if kind == "keep" else f"({condition}) is not true"
        self.compare(
            f"select id from data where {where} order by id",
            filters=[{kind: {"column": "c", "op": op, "value": value}}],
        )


def numbers(rows):
    """PostgreSQL's money comes from its client as text with a symbol."""
    return [[Decimal(str(cell).replace("$", "").replace(",", "")) for cell in row] for row in rows]


@pytest.fixture(scope="module")
def tables(headrace, postgres, mariadb):
    places = {}
    for name, server in [("postgres", postgres), ("mariadb", mariadb)]:
        database = server.create_database(SETUP[name])
        places[name] = Asker(headrace, database.connection()), database

    @functools.cache
    def table(server, position):
        return Table(*places[server], server, COLUMNS[server][position])

    return table


@pytest.fixture
def table(request, tables):
    return copy.copy(tables(*request.param))


def every_column(aspect, only=lambda column: True):
    cases = [
        pytest.param(
            (server, position),
            id=f"{server} {column.type}",
            marks=[pytest.mark.xfail(reason=gap, strict=True, raises=AssertionError)]
            if (gap := column.gaps.get(aspect))
            else [],
        )
        for server, columns in COLUMNS.items()
        for position, column in enumerate(columns)
        if only(column)
    ]
    return pytest.mark.parametrize("table", cases, indirect=True)


def test_most_columns_must_give_complete_runs():
    columns = [*POSTGRES, *MARIADB]
    excused = [
        each for each in columns if each.may_be_incomplete or each.has_own_order or each.gaps
    ]
    assert len(excused) <= len(columns) / 3


@every_column("equality")
def test_equality(table):
    random = table.random("equality")
    op, value = random.choice(["eq", "ne"]), random.choice(table.column.edges)
    condition = f"c {OPERATORS[op]} {table.stored(value)}"
    table.compare_filter(op, value, condition, random.choice(["keep", "exclude"]))

    edges = table.column.edges
    some = random.sample(edges, len(edges) // 2 + 1)
    table.compare_filter("in", some, " or ".join(f"c = {table.stored(each)}" for each in some))
    table.compare("select min(id), count(*), count(c) from data group by c order by 1")


@every_column("order")
def test_order(table):
    table.may_be_incomplete |= table.column.has_own_order
    random = table.random("order")
    present = [value for value in table.values if value is not None]
    op, value = random.choice(["lt", "le", "gt", "ge"]), random.choice(table.column.edges)
    table.compare_filter(op, value, f"c {OPERATORS[op]} {table.stored(value)}")
    low, high = random.sample(present, 2)
    between = f"c between {table.stored(low)} and {table.stored(high)}"
    table.compare_filter("between", [low, high], between, random.choice(["keep", "exclude"]))

    # The `sort` step puts nulls last in both directions, and the database is told to.
    descending = random.random() < 0.5
    table.compare(
        f"select id from data order by c is null, c {'desc' * descending}, id",
        normalise=[{"op": "sort", "columns": [{"column": "c", "descending": descending}]}],
    )
    if table.column.type not in ("boolean", "uuid"):  # PostgreSQL has no `max` for these
        ends = "c = (select min(c) from data) or c = (select max(c) from data)"
        table.compare(f"select id from data where {ends} order by id")


@every_column("sums", only=lambda column: column.is_summed)
def test_sums(table):
    table.compare("select id % 3, sum(c), count(distinct c) from data group by id % 3 order by 1")
