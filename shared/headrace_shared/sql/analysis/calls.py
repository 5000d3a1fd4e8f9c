"""Where a DuckDB query calls functions that sqlglot does not know, so that a call can be edited."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlglot
from sqlglot import TokenType, exp

from headrace_shared.sql.analysis.parsed import ParsedSql


@dataclass(frozen=True)
class Call:
    name: str
    argument_count: int
    takes_a_constant: bool
    is_windowed: bool
    closed_at: int
    """The position of its closing parenthesis."""
    condition_at: int | None
    """Where the condition of its `filter` starts."""


def calls_of(sql: ParsedSql, names: Collection[str]) -> list[Call]:
    """`names` are in lower case. SQL that cannot be parsed has no calls."""
    nodes = sql.tree.find_all(exp.Anonymous) if sql.tree else ()
    by_start = {n.meta["start"]: n for n in nodes if n.name.lower() in names and "start" in n.meta}
    tokens = sqlglot.tokenize(sql.text, "duckdb") if by_start else []
    calls, opened_by = [], list[exp.Anonymous | None]()
    for number, token in enumerate(tokens):
        if token.token_type == TokenType.L_PAREN:
            opened_by.append(by_start.get(tokens[number - 1].start))
        elif token.token_type == TokenType.R_PAREN and (node := opened_by.pop()):
            whole, condition_at = node.parent if isinstance(node.parent, exp.Filter) else node, None
            if whole is not node:  # `filter (` and an optional `where` follow
                has_where = tokens[number + 3].token_type == TokenType.WHERE
                condition_at = tokens[number + 2 + has_where].end + 1
            calls.append(
                Call(
                    name=node.name.lower(),
                    argument_count=sum(not each.is_star for each in node.expressions),
                    takes_a_constant=all(each.is_number for each in node.expressions),
                    is_windowed=isinstance(whole.parent, exp.Window) and whole.arg_key == "this",
                    closed_at=token.start,
                    condition_at=condition_at,
                )
            )
    return calls
