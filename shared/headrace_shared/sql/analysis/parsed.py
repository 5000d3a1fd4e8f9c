"""The one place that parses SQL, and the terms for its tree that all the questions share."""

from collections.abc import Collection, Iterator

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.simplify import simplify

from headrace_shared.models.sources.parameters import PLACEHOLDER

# Connection types whose dialect has another name in sqlglot.
_DIALECTS = {
    "sqlserver": "tsql",
    **dict.fromkeys(("mariadb", "tidb"), "mysql"),
    **dict.fromkeys(("timescaledb", "greenplum", "yugabytedb", "cockroachdb"), "postgres"),
    **dict.fromkeys(("csv", "excel", "json", "parquet", "kafka"), "duckdb"),
}


class ParsedSql:
    """SQL that is parsed once, on first use. Ask about long SQL outside the event loop."""

    _tree: exp.Expr | None

    def __init__(self, text: str, connection_type: str = "duckdb") -> None:
        self.text = text
        self._dialect = _DIALECTS.get(connection_type, connection_type)

    @classmethod
    def of_template(cls, text: str) -> "ParsedSql":
        """For DuckDB SQL whose `{{ name }}` placeholders are not bound. Each is read as null."""
        return cls(PLACEHOLDER.sub("null", text))

    @property
    def tree(self) -> exp.Expr | None:
        """None if the SQL cannot be parsed. All questions share the tree, so never modify it."""
        # Before Python 3.12, `cached_property` would make all threads parse under one lock.
        if not hasattr(self, "_tree"):
            dialect = self._dialect if sqlglot.Dialect.get(self._dialect) else ""
            try:
                self._tree = sqlglot.parse_one(self.text, dialect=dialect)
            except (SqlglotError, RecursionError):
                self._tree = None
        return self._tree


def aggregates(node: exp.Expr, select: exp.Expr) -> Iterator[exp.AggFunc]:
    """The aggregate calls in `node` that belong to `select`, and not to one of its subqueries."""
    return (call for call in node.find_all(exp.AggFunc) if call.parent_select is select)


def selected_as(query: exp.Query, name: str) -> exp.Expr | None:
    """The expression that the query returns under this name."""
    named = (each for each in query.selects if each.alias_or_name.lower() == name.lower())
    return next((each.unalias() for each in named), None)


def sort_keys(node: exp.Expr) -> list[exp.Expr]:
    """The expressions in the `order by` of a query or a window."""
    order = node.args.get("order")
    return [key.this for key in order.expressions] if order else []


def row_limit(query: exp.Expr) -> int | None:
    """None unless the query has a limit that is a fixed number of rows."""
    clause = query.args.get("limit")  # LIMIT, TOP or FETCH FIRST
    count = clause and (clause.args.get("expression") or clause.args.get("count"))
    options = clause and clause.args.get("limit_options")
    if not count or (options and (options.args.get("percent") or options.args.get("with_ties"))):
        return None
    count = simplify(count.transform(lambda node: node.this if type(node) is exp.Cast else node))
    return as_count(count.unnest().sql())


def as_count(value: object) -> int | None:
    text = str(value)
    return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else None


def column_names(node: exp.Expr) -> set[str]:
    """The columns that `node` mentions, in lower case."""
    return {column.name.lower() for column in node.find_all(exp.Column)}


def qualifiers(tree: exp.Expr) -> set[str]:
    """The table names and aliases that can qualify a column, in lower case."""
    return {node.alias_or_name.lower() for node in tree.find_all(exp.Table, exp.Subquery)}


def column_path(column: exp.Column, tables: Collection[str]) -> list[str]:
    """The column and its members, without a qualifier: `events.shop.id` gives `shop` and `id`."""
    names = [part.name for part in column.parts]
    return names[1:] if len(names) > 1 and names[0].lower() in tables else names


def sources_of(select: exp.Select) -> list[exp.Expr]:
    """The tables and subqueries in its `from` and its joins."""
    clauses = filter(None, [select.args.get("from_"), *select.args.get("joins", ())])
    return [clause.this for clause in clauses]


def query_behind(source: exp.Expr) -> exp.Expr | None:
    """What one of `sources_of` stands for. None for a stored table or a table function."""
    return cte_query(source) if isinstance(source, exp.Table) else source.unnest()


def cte_query(table: exp.Table) -> exp.Expr | None:
    """The query of the CTE that `table` names. Only earlier CTEs count, so there are no cycles."""
    node: exp.Expr = table
    while node.parent and not table.db:
        if isinstance(node.parent, exp.With):
            visible = node.parent.expressions[: node.index]
        else:
            clause = node.parent.args.get("with_")
            visible = clause.expressions if clause and clause is not node else []
        for cte in visible:
            if cte.alias.lower() == table.name.lower():
                query: exp.Expr = cte.this
                return query
        node = node.parent
    return None


def stored_tables(tree: exp.Expr, *, only_unqualified: bool = False) -> set[str]:
    """The tables read that are not CTEs, in lower case. A table function has the empty name."""
    tables = (each for each in tree.find_all(exp.Table) if not (only_unqualified and each.db))
    return {each.name.lower() for each in tables if not (cte_query(each) or _is_recursion(each))}


def _is_recursion(table: exp.Table) -> bool:
    """Only the last operand of a recursive CTE's union can refer to that CTE."""
    node: exp.Expr = table
    while node.parent and not table.db:
        union, cte = node.parent, node.parent.parent
        if (
            isinstance(union, exp.Union)
            and not union.args.get("by_name")  # DuckDB never treats this as recursive
            and node is union.expression
            and isinstance(cte, exp.CTE)
            and cte.alias.lower() == table.name.lower()
        ):
            return bool(cte.parent and cte.parent.args.get("recursive"))
        node = node.parent
    return False
