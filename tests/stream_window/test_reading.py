"""Which tables a query reads."""

import pytest

from headrace_shared.sql.analysis.columns import tables_read
from headrace_shared.sql.analysis.parsed import ParsedSql


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select sum(events) from totals where minute > $1", {"totals"}),
        ('with hour as (from "Totals") select events from hour', {"totals"}),
        ("select (select count(*) from events) from totals", {"events", "totals"}),
        ("with events as (select * from events) from events, totals", {"events", "totals"}),
        ("with totals as (select count(*) from events) from totals", {"events"}),
        ("select count(*) as totals from events", {"events"}),
        ("select 1 as totals", set()),
        ("with Hour as (from totals) from hour", {"totals"}),
        ("with recursive n as (from totals union all from n) from n", {"totals"}),
        (
            "with recursive events as (from events union from totals) from events",
            {"events", "totals"},
        ),
        ("with events as (from totals union all from events) from events", {"events", "totals"}),
        ("with recursive events as (select 1 union by name from events) from events", {"events"}),
        ("select * from totals, query_table('events')", None),
        ("select * from totals, lateral query('from events')", None),
        ("select * from _kept", None),
        ("select from totals (", None),
    ],
)
def test_a_table_is_spared_only_if_the_sql_surely_does_not_read_it(sql, expected):
    assert tables_read(ParsedSql(sql), ["events", "totals"]) == expected
