"""SQL as sqlglot's tree, for code that has a safe answer when it cannot be parsed."""

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from headrace_shared.models.sources.parameters import PLACEHOLDER


def tree_of(sql: str, dialect: str = "duckdb") -> exp.Expr | None:
    try:
        return sqlglot.parse_one(sql, dialect=dialect)
    except (SqlglotError, RecursionError):
        return None


def tree_of_step(sql: str) -> exp.Expr | None:
    return tree_of(PLACEHOLDER.sub("null", sql))


def table_names(tree: exp.Expr) -> set[str]:
    """What may stand before a column's name, in lower case."""
    return {node.alias_or_name.lower() for node in tree.find_all(exp.Table, exp.Subquery)}
