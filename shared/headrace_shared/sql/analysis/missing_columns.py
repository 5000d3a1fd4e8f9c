"""What a query expects of a table that has no rows, and so no known columns or types."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from sqlglot import exp

from headrace_shared.sql.analysis.parsed import (
    ParsedSql,
    column_names,
    column_path,
    qualifiers,
    query_behind,
    sources_of,
)

_TIME_FUNCTIONS = (
    *("year", "quarter", "month", "week", "day", "hour", "minute", "second"),
    *("date", "time", "epoch", "extract", "age"),
)


class Expected(NamedTuple):
    columns: list[str]
    objects: list[str]
    """The columns used as objects, like `shop` in `shop.id`."""


def columns_expected(
    sql: ParsedSql, unknown: Collection[str], known: Mapping[str, Collection[str]]
) -> dict[str, Expected]:
    """For each `unknown` table, the columns that the query names and no `known` table supplies."""
    expected = {name.lower(): Expected([], []) for name in unknown}
    has = {(table.lower(), name.lower()) for table, names in known.items() for name in names}
    if tree := sql.tree:
        qualifying = qualifiers(tree)
        aliases = {
            each.alias.lower()
            for each in tree.find_all(exp.Alias)
            if each.alias.lower() not in column_names(each)
        }
        for column in (each for each in tree.find_all(exp.Column) if not each.is_star):
            name, *members = column_path(column, qualifying)
            qualifier = column.parts[0].name if len(column.parts) > len(members) + 1 else None
            tables = list(_tables_behind(column.parent_select, qualifier))
            is_alias = not qualifier and name.lower() in aliases
            if is_alias or any((table, name.lower()) in has for table in tables):
                continue
            if own := next((expected[table] for table in tables if table in expected), None):
                (own.objects if members else own.columns).append(name)
        for join in tree.find_all(exp.Join):
            for table in expected.keys() & _tables_behind(join.parent_select):
                expected[table].columns.extend(key.name for key in join.args.get("using") or ())
    return {name: expected[name.lower()] for name in unknown}


def _tables_behind(select: exp.Expr | None, qualifier: str | None = None) -> Iterator[str]:
    """The stored tables whose columns a select can name, in lower case."""
    if not isinstance(select, exp.Select):
        return
    for source in sources_of(select):
        if qualifier and source.alias_or_name.lower() != qualifier.lower():
            continue
        query = query_behind(source)
        if query is None:
            yield source.name.lower()
        elif isinstance(query, exp.Select) and query.is_star:
            yield from _tables_behind(query)


def columns_used_as_times(sql: ParsedSql) -> set[str]:
    """The columns, in lower case, that are given to a date function or added to an interval."""
    columns = sql.tree.find_all(exp.Column) if sql.tree else ()
    return {column.name.lower() for column in columns if _takes_a_time(column.parent)}


def _takes_a_time(node: exp.Expr | None) -> bool:
    while isinstance(node, exp.Paren | exp.Min | exp.Max):
        node = node.parent
    if isinstance(node, exp.Add | exp.Sub):
        return any(isinstance(side, exp.Interval) for side in (node.left, node.right))
    if not isinstance(node, exp.Func):
        return False
    name = node.name if isinstance(node, exp.Anonymous) else node.sql_name()
    return name.lower().startswith(_TIME_FUNCTIONS)
