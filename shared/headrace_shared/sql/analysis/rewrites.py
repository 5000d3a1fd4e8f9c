"""Copies of a DuckDB query with some expressions removed. Unparsable SQL is left unchanged."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError

from headrace_shared.sql.analysis.parsed import ParsedSql, column_path, qualifiers

MemberPath = tuple[str, ...]
"""A column and the members below it: `("shop", "id")` for `shop.id`."""

_NEEDS_ROWS = (exp.AggFunc, exp.Window, exp.Query)


def without_computations(sql: ParsedSql) -> str:
    """Replaces each scalar expression with one of its columns. Only valid on an empty table."""

    def simplified(node: exp.Expr) -> exp.Expr:
        column = node.find(exp.Column)
        if not column or not isinstance(node, exp.Func | exp.Binary) or node.find(*_NEEDS_ROWS):
            return node
        is_output = isinstance(node.parent, exp.Select) and node.arg_key == "expressions"
        return exp.alias_(column, node.sql("duckdb"), quoted=True) if is_output else column.copy()

    return sql.tree.transform(simplified).sql("duckdb") if sql.tree else sql.text


def without_other_members(
    sql: ParsedSql, member: MemberPath, members: Collection[MemberPath]
) -> ParsedSql:
    """Replaces with null each use of the member's column that cannot depend on that member."""
    parents = [member[:depth] for depth in range(1, len(member))]
    others = [path for path in members if path[:-1] in parents and path != member[: len(path)]]

    def blanked(node: exp.Expr, tables: Collection[str]) -> exp.Expr:
        if isinstance(node, exp.Is | exp.Count):  # these only test whether an object is present
            keys = _keys(node.this, tables)
            if any(len(keys) == len(path) and _starts_with(keys, path) for path in parents):
                return exp.null()
        keys = _keys(node, tables)
        return exp.null() if any(_starts_with(keys, path) for path in others) else node

    if sql.tree is None:
        return sql
    try:
        return ParsedSql(sql.tree.transform(blanked, qualifiers(sql.tree)).sql("duckdb"))
    except (SqlglotError, RecursionError):
        return sql


class _Key(NamedTuple):
    name: str
    is_case_sensitive: bool = False
    """True in a JSON path, and false for an SQL name."""

    def matches(self, name: str) -> bool:
        return name == self.name if self.is_case_sensitive else name.lower() == self.name.lower()


def _starts_with(keys: Sequence[_Key], path: MemberPath) -> bool:
    return len(keys) >= len(path) and all(map(_Key.matches, keys, path))


def _keys(node: exp.Expr | None, tables: Collection[str]) -> list[_Key]:
    """The column and the members that `node` selects. Empty if it does anything else."""
    match node:
        case exp.Column():
            return [_Key(name) for name in column_path(node, tables)]
        case exp.Paren():
            return _keys(node.this, tables)
        case (
            exp.Dot(expression=exp.Identifier() as key)
            | exp.StructExtract(expression=exp.Literal(is_string=True) as key)
            | exp.Bracket(expressions=[exp.Literal(is_string=True) as key])
        ):
            last = [_Key(key.name)]
        case (
            exp.JSONExtract(expression=exp.JSONPath(expressions=[_, *keys]))
            | exp.JSONExtractScalar(expression=exp.JSONPath(expressions=[_, *keys]))
        ) if all(isinstance(key, exp.JSONPathKey) and isinstance(key.this, str) for key in keys):
            last = [_Key(key.this, is_case_sensitive=True) for key in keys]
        case _:
            return []
    first = _keys(node.this, tables)
    return first and first + last
