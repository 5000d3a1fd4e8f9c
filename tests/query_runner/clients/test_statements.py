"""What each entry would send, and what it refuses. Nothing is dialled."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
import sqlglot

from headrace_shared.core.errors import Invalid
from headrace_shared.sql.binding.statements import Value
from tests.query_runner.clients.asking import DRIVERS, connection_from
from tests.query_runner.clients.entries import entry

TEXT = "x' or '1'='1\\"
VALUES = [
    Value("text", TEXT),
    Value("integer", 2**40),
    Value("float", 2.5),
    Value("decimal", Decimal("2.50")),
    Value("boolean", True),
    Value("date", date(2026, 1, 31)),
    Value("timestamp", datetime(2026, 1, 31, 12)),
    Value("timestamp", datetime(2026, 1, 31, 12, tzinfo=UTC)),
]
SQLGLOT_NAMES = {"sqlserver": "tsql", "vertica": "postgres", "db2": None}


def prepared(kind, query, **values):
    return DRIVERS[kind](None).prepare(connection_from(entry(kind, 1)), query, values)


def parse(kind, sql):
    return sqlglot.parse_one(sql, dialect=SQLGLOT_NAMES.get(kind, kind))


@pytest.mark.parametrize("kind", DRIVERS)
def test_values_stay_out_of_the_text_and_the_text_parses(kind):
    for value in [*VALUES, *(Value(each.type, None) for each in VALUES)]:
        statement = prepared(kind, "select a from t where a = {{ v }} -- {{ w }}", v=value)
        assert statement.values == (value,)
        assert TEXT not in statement.query
        assert parse(kind, statement.query).find(sqlglot.exp.Placeholder, sqlglot.exp.Parameter)
    nothing = prepared(kind, "select a from t where a in ({{ v }})", v=Value("integer", ()))
    assert parse(kind, nothing.query).find(sqlglot.exp.In).args["query"]


# BigQuery lists its tables through its API, which test_bigquery.py covers.
@pytest.mark.parametrize("kind", [kind for kind in DRIVERS if kind != "bigquery"])
def test_the_list_of_tables_is_a_read_that_parses(kind):
    query = prepared(kind, DRIVERS[kind].client.columns_query).query
    assert len(parse(kind, query.replace("current schema", "current_schema")).selects) == 3


@pytest.mark.parametrize("kind", DRIVERS)
def test_an_instant_parses_in_a_named_zone(kind):
    connection = connection_from(entry(kind, 1) | {"time_zone": "Asia/Tokyo"})
    query = "select a from t where a in ({{ v }})"
    sent = DRIVERS[kind](None).prepare(connection, query, {"v": VALUES[-1]}).query
    assert parse(kind, sent).find(sqlglot.exp.Placeholder, sqlglot.exp.Parameter)


@pytest.mark.parametrize(
    ("kind", "query"),
    [
        *((kind, write) for kind in DRIVERS for write in ("delete from t", "select 1; drop t")),
        ("sqlserver", "select 1 drop table t"),
        ("sqlserver", "select 1delete from t"),
        ("sqlserver", "select * into copy from t"),
        ("sqlserver", "select 1 as [a]]'] exec('x') --'"),
        ("sqlserver", "with a as (select 1 as x) update t set x = 1"),
        ("oracle", "select q'[']' from dual; delete from t --'"),
        ("db2", "select * from old table (delete from t)"),
        ("snowflake", "select 1 ->> drop table t"),
        ("snowflake", "with p as procedure() returns int as $$ x $$ call p()"),
        ("snowflake", "select 1 // '\n; drop table t --'"),
        ("bigquery", "select '''a'b'''; drop table t --'"),
        ("databricks", "with a as (select r'\\') insert overwrite t select * from a --'"),
        ("athena", "explain analyze insert into t values (1)"),
        ("athena", "select * from table(system.query(query => 'drop table t'))"),
        ("exasol", "select * into table copy from t"),
        ("vertica", "select * into table copy from t"),
    ],
)
def test_a_write_is_refused(kind, query):
    with pytest.raises(Invalid) as refusal:
        prepared(kind, query)
    assert refusal.value.code == "not_read_only"


@pytest.mark.parametrize(
    ("kind", "query"),
    [
        *((kind, "select 'delete; it', updated, t1.into_x from t1") for kind in DRIVERS),
        ("sqlserver", "select top 5 [update], N'it''s' from t with (nolock)"),
        ("oracle", "select q'{it's; fine}', json_object('a':b) from dual"),
        ("snowflake", "select insert(a, 1, 2, 'x'), v:name::string, $$it's;$$ from t"),
        ("bigquery", 'select """a;"b""", @@time_zone from `a.b`'),
        ("databricks", "select raw:owner.name, a::int, 'it\\'s;' from t"),
        ("clickhouse", "select a > 1 ? 'x\\';' : 'y', {'k': 1} from t"),
    ],
)
def test_a_read_is_sent_as_typed(kind, query):
    assert prepared(kind, query).query == query
