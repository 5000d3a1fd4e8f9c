"""Which of a stream's tables a query reads, and which of its json values it orders."""

from collections.abc import Collection

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from headrace_shared.sql.trees import tree_of


def tables_read(sql: str, known: Collection[str]) -> set[str] | None:
    """None when in doubt, as for SQL that cannot be parsed or that calls a table function."""
    parsed = tree_of(sql)
    if not isinstance(parsed, exp.Query) or parsed.find(exp.Lateral):
        return None
    try:
        own = {
            id(table)
            for scope in traverse_scope(parsed)
            for table in scope.tables
            if not table.db and isinstance(scope.cte_sources.get(table.name), Scope)
        }
    except (SqlglotError, RecursionError):
        return None
    tables = {each.name.lower() for each in parsed.find_all(exp.Table) if id(each) not in own}
    return tables if tables <= set(known) else None


def ordered_as_they_are(sql: str, references: Collection[str]) -> list[str]:
    """Those that `min`, `max` or `order by` take, or take a part of, with no cast."""
    if (parsed := tree_of(sql)) is None:
        return []
    aliases = {alias.alias.lower(): alias.this for alias in parsed.find_all(exp.Alias)}
    paths = []
    for node in parsed.find_all(exp.Min, exp.Max, exp.Ordered):
        key, select = node.this, node.parent_select
        if select and key.is_int and 0 < int(key.name) <= len(select.selects):
            key = select.selects[int(key.name) - 1].unalias()
        elif isinstance(key, exp.Column) and not key.table:
            key = aliases.get(key.name.lower(), key)
        while isinstance(key, exp.Paren | exp.Dot | exp.Bracket | exp.JSONExtract):
            key = key.this
        if isinstance(key, exp.Column):
            names = [f"{part.name.lower()}." for part in key.parts]
            paths += ["".join(names), "".join(names[1:])]  # the first may be a table's
    return [each for each in references if any(p.startswith(f"{each.lower()}.") for p in paths)]
