"""Which members of an object a query reads, so that a fault in one spares the others."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError

from headrace_shared.models.streams.columns import KeyPath, StreamColumn
from headrace_shared.sql.trees import table_names, tree_of

Names = tuple[str, ...]
"""The way to a member in SQL: `("shop", "id")`."""


@dataclass(frozen=True)
class Member:
    """A column, or a member of one at any depth."""

    names: Names
    keys: KeyPath
    is_object: bool


class _Step(NamedTuple):
    name: str
    has_case: bool = False
    """A key in a JSON path does, and a name in SQL does not."""

    def leads_to(self, name: str) -> bool:
        return name == self.name if self.has_case else name.lower() == self.name.lower()


def members_of(
    columns: Sequence[StreamColumn], names: Names = (), keys: KeyPath = ()
) -> Iterator[Member]:
    for column in columns:
        member = Member((*names, column.name), keys + column.keys, bool(column.fields))
        yield member
        yield from members_of(column.fields or [], member.names, member.keys)


def without_other_members(sql: str, faulty: Names, members: Collection[Member]) -> str:
    """With null for each use of the column that the faulty member cannot affect."""
    around = [faulty[:depth] for depth in range(1, len(faulty))]
    others = [each.names for each in members if each.names[:-1] in around]
    others = [names for names in others if names != faulty[: len(names)]]

    def blanked(node: exp.Expr, tables: Collection[str]) -> exp.Expr:
        if isinstance(node, exp.Is | exp.Count):  # these ask only whether an object is there
            steps = _steps(node.this, tables)
            if any(len(steps) == len(names) and _reaches(steps, names) for names in around):
                return exp.null()
        steps = _steps(node, tables)
        return exp.null() if any(_reaches(steps, names) for names in others) else node

    if (tree := tree_of(sql)) is None:
        return sql
    try:
        return tree.transform(blanked, table_names(tree)).sql("duckdb")
    except (SqlglotError, RecursionError):
        return sql


def _reaches(steps: Sequence[_Step], names: Names) -> bool:
    return len(steps) >= len(names) and all(map(_Step.leads_to, steps, names))


def _steps(node: exp.Expr | None, tables: Collection[str]) -> list[_Step]:
    """Empty unless it only goes from a column down through members that it names."""
    match node:
        case exp.Column(parts=parts):
            has_table = len(parts) > 1 and parts[0].name.lower() in tables
            return [_Step(part.name) for part in parts[has_table:]]
        case exp.Paren():
            return _steps(node.this, tables)
        case (
            exp.Dot(expression=exp.Identifier() as key)
            | exp.StructExtract(expression=exp.Literal(is_string=True) as key)
            | exp.Bracket(expressions=[exp.Literal(is_string=True) as key])
        ):
            last = [_Step(key.name)]
        case (
            exp.JSONExtract(expression=exp.JSONPath(expressions=[_, *keys]))
            | exp.JSONExtractScalar(expression=exp.JSONPath(expressions=[_, *keys]))
        ) if all(isinstance(key, exp.JSONPathKey) and isinstance(key.this, str) for key in keys):
            last = [_Step(key.this, has_case=True) for key in keys]
        case _:
            return []
    first = _steps(node.this, tables)
    return first and first + last
