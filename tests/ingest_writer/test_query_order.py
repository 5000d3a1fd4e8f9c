"""What a source is taken to promise about a result that was cut short."""

import pytest

from headrace_shared.models.pipelines import Cursor
from headrace_shared.models.sources.source import Source
from headrace_shared.sql.analysis.paging import CannotPage, QueryOrder, order_of

NEW = "from t where id > {{ after }}"
WITH_NEW = f"with n as (select * {NEW})"
PAGE = f"select id {NEW} order by id limit 9"


def order(query, dialect="postgres", **fields):
    source = Source(connection="db", query=query, **fields)
    cursor = Cursor(column="id", parameter="after")
    return order_of(source, dialect, cursor, {"page": "100", "vars.page": 7})


@pytest.mark.parametrize(
    ("dialect", "sql", "promised"),
    [
        ("postgres", f"select id {NEW}", ()),
        ("postgres", f"select * {NEW} order by t.id limit 5", (True, 5)),
        ("postgres", f"select t.id {NEW} order by id limit {{{{ page }}}}::int", (True, 100)),
        ("postgres", f"select id {NEW} order by id limit 2 * {{{{ vars.page }}}}", (True, 14)),
        (
            "postgres",
            f"select id {NEW} order by id limit (select size from s)",
            (True, None, False, True),
        ),
        ("postgres", f"select id, (select x from u limit 1) {NEW} order by 1", (True, None)),
        ("postgres", "with s as (select * from u limit 1) select id from s, t", ()),
        ("sqlserver", f"select top 10 [id] {NEW} order by [id]", (True, 10)),
        ("mariadb", f"select `id` {NEW} order by `id` limit 10", (True, 10)),
        ("postgres", f"select * from ({PAGE}) x", (False, 9)),
        (
            "postgres",
            f"with p as ({PAGE}) select * from p left join u using (id)",
            (False, None, False, True),
        ),
        ("postgres", f"select n as id from (select n {NEW} order by n limit 9) x", (False, 9)),
        ("postgres", "select max(n) as id from t group by sku having max(n) > {{ after }}", ()),
        ("postgres", f"select sku, max(id) as id {NEW} group by sku", ()),
        ("postgres", f"{WITH_NEW} select id, (select x from n where k = u.k limit 1) from u", ()),
        ("postgres", f"{WITH_NEW} select u.id from u, lateral (select * from n limit 1) x", ()),
        ("sqlserver", f"select u.* from u outer apply (select top 1 x {NEW}) y", ()),
        ("duckdb", f"select id {NEW} qualify row_number() over (order by id) < 9", ()),
        ("duckdb", f"select id {NEW} qualify row_number() over (partition by sku) = 1", ()),
        ("postgres", f"with recursive r as (select id {NEW} union select * from r) from r", ()),
        # These serve for as long as fewer rows come.
        ("postgres", f"select id {NEW} order by id desc limit 5", (False, 5, True)),
        ("postgres", "select a.id from a, b order by b.id limit 5", (False, 5, True)),
        ("postgres", f"select id {NEW} limit 10 * 10", (False, 100, True)),
        ("sqlserver", f"select top (10) id {NEW}", (False, 10, True)),
        ("db2", f"select id {NEW} fetch first 10 rows only", (False, 10, True)),
    ],
)
def test_a_limit_is_found_in_each_dialect_and_at_any_depth(dialect, sql, promised):
    assert order(sql, dialect) == QueryOrder(*promised)


@pytest.mark.parametrize(
    ("dialect", "sql", "cause"),
    [
        ("postgres", f"select * from (select id {NEW} limit 9) x order by id", "lowest"),
        ("postgres", f"(select id {NEW} limit 9)", "lowest"),
        ("postgres", f"select id {NEW} order by id desc limit (select 9)", "lowest"),
        ("sqlserver", f"select top 10 percent id {NEW}", "lowest"),
        ("db2", f"select id {NEW} limit 10 with ur )", "lowest"),
        (
            "postgres",
            f"with n as (select id {NEW}), p as (select * from n limit 9) select id from u, p",
            "lowest",
        ),
        (
            "postgres",
            f"select * from (select id, rank() over (order by id desc) r {NEW}) x where r < 9",
            "lowest",
        ),
        ("postgres", f"select * from t where id in (select id {NEW} limit 9)", "lowest"),
        ("postgres", f"{PAGE} offset 9", "offset"),
        ("duckdb", f"select id {NEW} using sample 9", "sample"),
        ("postgres", f"select * from ({PAGE}) x where ok", "filtered"),
        ("postgres", f"select id, count(*) from ({PAGE}) x group by id", "grouped"),
        ("postgres", f"({PAGE}) union all select id {NEW}", "combined"),
        (
            "postgres",
            "select * from (select id from t order by id limit 9) x where id > {{ after }}",
            "filtered",
        ),
        ("postgres", f"with p as ({PAGE}) select * from p join u using (id)", "inner-joined"),
        ("postgres", f"with p as ({PAGE}) select * from u join p using (id)", "inner-joined"),
        ("postgres", f"select x.id from shops, lateral ({PAGE}) x order by id", "each row"),
        ("postgres", f"select * from shops join lateral ({PAGE}) x on true", "each row"),
        ("postgres", f"select max(id) as id, count(*) {NEW}", "count twice"),
        ("postgres", f"select sku, max(id) as id, max(price) {NEW} group by sku", "count twice"),
        ("postgres", f"select sku, min(id) as id {NEW} group by sku", "count twice"),
    ],
)
def test_sql_that_could_pass_over_rows_is_refused(dialect, sql, cause):
    with pytest.raises(CannotPage, match=cause):
        order(sql, dialect)


def test_the_cursor_is_followed_through_the_steps():
    renamed = [{"op": "rename", "column": "n", "to": "id"}]
    assert order("select n from t order by n", normalise=renamed).by_cursor
    with pytest.raises(CannotPage, match="count twice"):
        order(PAGE, summarise="select max(id) as id, count(*) from data")
    with pytest.raises(CannotPage, match="summarise"):
        order(PAGE, summarise="from data order by id limit 9", collection={"hosts": ["a"]})


def test_a_limit_in_mongodb_must_follow_a_sort_by_the_cursor():
    assert order({"sort": {"id": 1}, "limit": "{{ page }}"}, "mongodb") == QueryOrder(True, 100)
    for query in {"sort": {"id": -1}, "limit": 9}, {"pipeline": [{"$limit": 9}], "sort": {"id": 1}}:
        with pytest.raises(CannotPage):
            order(query, "mongodb")
