import duckdb
import pytest

from headrace_shared.core.notices import Code, Notice
from headrace_shared.sql.analysis.column_uses import ColumnUse, column_uses, notices_after_sql
from headrace_shared.sql.analysis.parsed import ParsedSql

UNUSED, RETURNED = ColumnUse(), ColumnUse(("x",))
READ, EQUATED, ORDERED = (ColumnUse((), *[True] * count) for count in (1, 2, 3))
QUERIES = {
    "select count(*), sum(y) from data": UNUSED,
    "select y as x from data": UNUSED,
    "select * exclude (x) from data": UNUSED,
    "with t as (select * from data where y > 1) select sum(y) from t": UNUSED,
    "select y from (select x, y from data)": UNUSED,
    "select * from data where y > 1 order by y": RETURNED,
    "from data": RETURNED,
    "select d.X from data d": RETURNED,
    "select x as z, y from data order by 2": ColumnUse(("z",)),
    "select count(x) from data": READ,
    "select sum(x::double) from data where x is not null": READ,
    "select y from data where x > '5'": ORDERED,
    "select x, y from data order by 1": ORDERED,
    "select * from data order by all": ORDERED,
    "select x, count(*) from data group by all": EQUATED,
    "select x as z from data order by z": ORDERED,
    "select x as z from data where z > '5'": ORDERED,
    "select max(z) from (select x as z from data)": ORDERED,
    "select max(z) from (select * rename (x as z) from data)": ORDERED,
    "select max(a) from data t(a, b)": ORDERED,
    "select count(*) from (select distinct * from data)": EQUATED,
    "select count(*) from (from data union from data)": ORDERED,
    "select count(*) from data a join data b using (x)": EQUATED,
    "select x, sum(y) from data where x <> 'a' group by 1 order by 2": EQUATED,
    "select x, sum(y) from data group by 1 order by 1": ORDERED,
    "select distinct * from data order by 1": ORDERED,
    "select count(*) from data a natural join data b": ORDERED,
    "select count(distinct data) from data": ORDERED,
    "select max(columns('^[a-x]')) from data": ORDERED,
    "select max(#1) from data": ORDERED,
    "select count(*) from data where '9' in (select * exclude (y) from data)": ORDERED,
    "select * exclude (x) replace (x as y) from data": ORDERED,
    "select max(distinct x) from data": ORDERED,
    "select coalesce(x, 'none') as z from data order by z": ORDERED,
    "select * from (select x as z from data) order by 1": ORDERED,
    "select arg_max(y, x) from data": ORDERED,
    "select arg_max(x, y) from data": EQUATED,
    "select x as z, count(*) from data group by z": EQUATED,
    "select coalesce(x, 'none'), sum(y) over (partition by x) from data": EQUATED,
    "select max(x ->> 'a') from data": EQUATED,
    "select x::double as x from data order by x": READ,
    "select sum(y) as x from data order by x": UNUSED,
    "summarize data": ORDERED,
}


@pytest.mark.parametrize(("sql", "use"), QUERIES.items())
def test_how_a_query_uses_a_column(sql, use):
    assert column_uses(ParsedSql(sql), ["x"]) == {"x": use}


@pytest.mark.parametrize("sql", [sql for sql, use in QUERIES.items() if use == UNUSED])
def test_a_column_that_is_not_used_has_no_effect_on_the_result(sql):
    def result(rows):
        with duckdb.connect() as database:
            database.execute(f"create table data as from (values {rows}) t(x, y)")
            return database.execute(sql).fetchall()

    assert result("('9', 1), ('10', 2)") == result("(null, 1), (null, 2)")


def test_a_member_of_an_object_reads_its_column():
    assert column_uses(ParsedSql("select max(shop.id) from events"), ["shop", "other"]) == {
        "shop": ORDERED,
        "other": UNUSED,
    }


def test_a_notice_follows_its_column_and_worsens_when_it_is_read():
    absent = Notice(Code.COLUMN_ABSENT, "It is missing.", "x")
    general = Notice(Code.MORE_ROWS, "There are more.")

    def after(sql):
        return [
            (each.code, each.column)
            for each in notices_after_sql([absent, general], ParsedSql(sql))
        ][:-1]

    assert after("select y from data") == []
    assert after("select x as z from data") == [(Code.COLUMN_ABSENT, "z")]
    assert after("select sum(x) from data") == [(Code.ABSENT_COLUMN_READ, None)]
