"""Which tables and columns a query names, and what it computes from them."""

from collections.abc import Collection, Iterable

from sqlglot import exp

from headrace_shared.sql.analysis.parsed import (
    ParsedSql,
    column_names,
    column_path,
    qualifiers,
    stored_tables,
)

_COMPUTES_NOTHING = (exp.Select, exp.Alias, exp.Ordered, exp.Group, exp.Count, exp.Is)


def tables_read(sql: ParsedSql, known: Collection[str]) -> set[str] | None:
    """None if it may read any table: it cannot be parsed, say, or calls a table function."""
    if not isinstance(sql.tree, exp.Query) or sql.tree.find(exp.Lateral):
        return None
    tables = stored_tables(sql.tree)
    return tables if tables <= set(known) else None


def read_unqualified(sql: ParsedSql, tables: Collection[str]) -> set[str]:
    """Those of `tables` that it may read without naming their schema."""
    if not isinstance(sql.tree, exp.Query):
        return set(tables)
    read = stored_tables(sql.tree, only_unqualified=True)
    return {table for table in tables if table.lower() in read}


def named_columns(sql: ParsedSql) -> tuple[list[str], list[str]]:
    """The names used as plain columns, and those used as objects, like `shop` in `shop.id`."""
    if sql.tree is None:
        return [], []
    tables = qualifiers(sql.tree)
    paths = [column_path(c, tables) for c in sql.tree.find_all(exp.Column) if not c.is_star]
    return [p[0] for p in paths if len(p) == 1], [p[0] for p in paths if len(p) > 1]


def divided_columns(sql: ParsedSql) -> set[str]:
    """The columns in an average or a division, in lower case."""
    columns = sql.tree.find_all(exp.Column) if sql.tree else ()
    return {column.name.lower() for column in columns if column.find_ancestor(exp.Avg, exp.Div)}


def computes_from(sql: ParsedSql, columns: Iterable[str]) -> bool:
    """Whether it does more with one of the columns than return, order, group or count it."""
    if not (names := {name.lower() for name in columns}):
        return False
    if sql.tree is None:
        return True
    for alias in reversed(list(sql.tree.find_all(exp.Alias))):
        if names & column_names(alias):
            names.add(alias.alias.lower())
    used = (column for column in sql.tree.find_all(exp.Column) if column.name.lower() in names)
    return any(map(_is_computed_from, used))


def _is_computed_from(node: exp.Expr) -> bool:
    while isinstance(node.parent, exp.Min | exp.Max | exp.Distinct):
        node = node.parent
    return not isinstance(node.parent, _COMPUTES_NOTHING)


def ordered_without_cast(sql: ParsedSql, references: Collection[str]) -> list[str]:
    """The references (`shop.id`) that `min`, `max` or `order by` take, or take a member of."""
    if sql.tree is None:
        return []
    aliases = {alias.alias.lower(): alias.this for alias in sql.tree.find_all(exp.Alias)}
    paths = []
    for node in sql.tree.find_all(exp.Min, exp.Max, exp.Ordered):
        key, select = node.this, node.parent_select
        if select and key.is_int and 0 < int(key.name) <= len(select.selects):
            key = select.selects[int(key.name) - 1].unalias()
        elif isinstance(key, exp.Column) and not key.table:
            key = aliases.get(key.name.lower(), key)
        while isinstance(key, exp.Paren | exp.Dot | exp.Bracket | exp.JSONExtract):
            key = key.this
        if isinstance(key, exp.Column):
            names = [f"{part.name.lower()}." for part in key.parts]
            paths += ["".join(names), "".join(names[1:])]  # the first part may be a table
    return [each for each in references if any(p.startswith(f"{each.lower()}.") for p in paths)]
