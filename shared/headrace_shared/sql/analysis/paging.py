"""Whether an incremental source's limits keep the lowest values of its cursor.

Paging detects a truncated reply, but not always that lower values were left out: a reply with only
the highest rows looks like a table with no others. So every limit in the source, however large,
must be ordered by the cursor.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from re import Match
from typing import Any

import sqlglot
from sqlglot import TokenType, exp

from headrace_shared.models.pipelines import Cursor
from headrace_shared.models.sources.parameters import PLACEHOLDER
from headrace_shared.models.sources.source import Source
from headrace_shared.models.sources.steps import Rename
from headrace_shared.sql.analysis.input_columns import is_taken_from
from headrace_shared.sql.analysis.parsed import (
    ParsedSql,
    aggregates,
    as_count,
    column_names,
    cte_query,
    row_limit,
    selected_as,
)

PARAMETER = "headrace_cursor"
"""The column that stands for the cursor's parameter in a parsed query."""

_UNORDERED = "a limit that does not keep the cursor's lowest values"
_CUTS_ROWS = (exp.Limit, exp.Fetch, exp.Offset, exp.TableSample, exp.Qualify)
_DROPS_ROWS = ("where", "group", "having", "qualify", "distinct")


class CannotPage(ValueError):
    """The message gives the cause and the fix. Of the query, it quotes only the cursor's column."""


@dataclass(frozen=True)
class QueryOrder:
    by_cursor: bool = False
    """The rows are sorted by the cursor, so a limit drops none below the last row returned."""
    limit: int | None = None
    """A reply of this many rows is known to be full."""
    limit_is_unordered: bool = False
    """A full reply may lack any row, so only one with fewer rows can be used."""
    limit_is_unknown: bool = False
    """The query has a limit, but the row count cannot show that a reply reached it."""


def order_of(
    source: Source, connection_type: str, cursor: Cursor, values: Mapping[str, object]
) -> QueryOrder:
    """Raises `CannotPage`. A query that cannot be parsed counts as unordered."""
    column = _name_before_steps(source, cursor.column)
    sql = source.queries.get(connection_type, source.query)
    if isinstance(sql, dict):
        if connection_type == "mongodb":
            return _order_of_mongodb_query(sql, column, values)
        if connection_type != "kafka":
            return QueryOrder()
        sql = str(sql.get("sql"))
    tree = with_cursor_column(sql, connection_type, cursor, values).tree
    if not isinstance(tree, exp.Query):
        _check_keywords(sql, column)
        return QueryOrder()
    return _order_of_sql(tree, column)


def cursor_in_input(join: Source, name: str, cursor: Cursor) -> Cursor:
    """The cursor, as the input that takes it names its column. Raises `CannotPage`."""
    column = _name_before_steps(join, cursor.column)
    tree = ParsedSql.of_template(str(join.query)).tree
    if not isinstance(tree, exp.Query) or tree.find(*_CUTS_ROWS):
        raise CannotPage(
            "The join's `query` must be a `select` with no limit, offset, sample or `qualify`, as "
            "these can pass over rows. Move that part into an input."
        )
    in_input = _check_summary(tree, column, is_fleet=True)
    source = (join.inputs or {})[name]
    is_fleet = isinstance(source, Source) and source.collection is not None
    for needed in (column, "_source") if is_fleet else (column,):
        if not is_taken_from(tree, needed, name) or _lacks(source, in_input):
            raise CannotPage(
                f"The join's `query` must take '{needed}' from the input '{name}', as another "
                "input's values would move a cursor past rows. Select it before any `*`, and in "
                "each part of a union."
            )
    return cursor.model_copy(update={"column": in_input})


def _lacks(source: object, column: str) -> bool:
    """Whether its query lists its columns without this one, which is then another input's."""
    if not isinstance(source, Source) or source.normalise or source.summarise:
        return False
    tree = ParsedSql.of_template(str(source.query)).tree
    if not isinstance(tree, exp.Query) or tree.is_star:
        return False
    return all(tree.named_selects) and selected_as(tree, column) is None


def _name_before_steps(source: Source, column: str) -> str:
    if source.summarise and (summary := ParsedSql.of_template(source.summarise).tree):
        column = _check_summary(summary, column, is_fleet=bool(source.collection or source.inputs))
    for step in reversed(source.normalise):
        if isinstance(step, Rename) and step.to == column:
            column = step.column
    return column


def with_cursor_column(
    sql: str, connection_type: str, cursor: Cursor, values: Mapping[str, object]
) -> ParsedSql:
    """Replaces the cursor's placeholder with `PARAMETER`, and each other with a count or null."""

    def stand_in(placeholder: Match[str]) -> str:
        if placeholder[1] == cursor.parameter:
            return PARAMETER
        return str(as_count(values.get(placeholder[1])) or "null")

    sql = PLACEHOLDER.sub(stand_in, sql).replace(f"'{PARAMETER}'", PARAMETER)
    return ParsedSql(sql, connection_type)


def _order_of_sql(tree: exp.Query, column: str) -> QueryOrder:
    by_cursor, own_limit = _is_ordered_by(tree, column), row_limit(tree)
    # A fixed limit on the whole result can be compared with the number of rows returned.
    is_countable = own_limit is not None and not _skips_rows(tree) and not any(_ranks(tree))
    limits = []
    for level in _levels(tree, column):
        aggregates_new_rows = _aggregates_cursor(level) and _filters_by_parameter(level.query)
        if aggregates_new_rows and not _gives_only_latest_values(level):
            raise _aggregated_cursor_error(column)
        if not (level.query is tree and is_countable) and (cause := _unsafe_limit(level)):
            raise _unsafe_limit_error(cause, column)
        if level.query.args.get("limit"):
            is_joined = level.query is not tree and tree.find(exp.Join)
            limits.append(None if is_joined else row_limit(level.query))
    limit = min(filter(None, limits), default=None)
    return QueryOrder(by_cursor, limit, is_countable and not by_cursor, None in limits)


def _check_summary(tree: exp.Expr, column: str, *, is_fleet: bool) -> str:
    """Returns the cursor's name in `data`."""
    name = column
    for level in _levels(tree, column):
        if _aggregates_cursor(level):
            raise _aggregated_cursor_error(column)
        is_shared_by_hosts = is_fleet and level.query.args.get("limit")
        if is_shared_by_hosts or _unsafe_limit(level):
            raise CannotPage(
                "A limit in `summarise` can pass over rows. Move it to the end of the query, "
                f"after `order by {column}`."
            )
        name = _name_below(level.query, level.column)
    return name


@dataclass(frozen=True)
class _Level:
    query: exp.Query
    column: str
    """The cursor's name in its result."""
    is_filtered: bool
    """A query around it drops some of its rows, or adds those of another."""


def _levels(query: exp.Expr, column: str, *, is_filtered: bool = False) -> Iterator[_Level]:
    """The queries that the new rows pass through, outermost first. Lookups are left out."""
    if not isinstance(query, exp.Query):
        return
    yield _Level(query, column, is_filtered)
    name = _name_below(query, column)
    drops_rows = isinstance(query, exp.SetOperation) or any(map(query.args.get, _DROPS_ROWS))
    joins = query.args.get("joins", [])
    for inner, is_first in _inner_queries(query):
        gives_new_rows = _takes_parameter(inner) or (is_first and row_limit(inner.unnest()) != 1)
        if gives_new_rows and not _is_lookup(inner, query, column):
            # A page that is dropped whole would look like the end of the rows.
            is_joined = any(join.side != "LEFT" or not is_first for join in joins)
            is_dropped = is_joined or (drops_rows and is_first)
            yield from _levels(inner, name, is_filtered=is_filtered or is_dropped)


def _is_lookup(inner: exp.Query, query: exp.Query, column: str) -> bool:
    """Whether `inner` only adds columns, other than the cursor, to each row of `query`."""
    if not isinstance(query, exp.Select):
        return False
    cursor = selected_as(query, column)
    if isinstance(inner.parent, exp.Lateral):
        if isinstance(cursor, exp.Column) and cursor.table:
            return cursor.table.lower() != inner.parent.alias.lower()
        is_plain = cursor is None or isinstance(cursor, exp.Column)
        return is_plain and not (inner.is_star or selected_as(inner, _name_below(query, column)))
    others = (each for each in query.selects if each.unalias() is not cursor)
    return any(node is inner for each in others for node in each.walk())


def _inner_queries(query: exp.Query) -> Iterator[tuple[exp.Query, bool]]:
    """The queries one level down, each with whether `query` selects from it directly."""
    start = query.args.get("from_")

    def is_inner(node: exp.Expr) -> bool:
        return node is not query and isinstance(node, exp.Query | exp.With)

    for node in query.walk(prune=is_inner):
        inner = cte_query(node) if isinstance(node, exp.Table) else node
        if inner is not query and isinstance(inner, exp.Query):
            is_operand = node.parent is query and node.arg_key in ("this", "expression")
            yield inner, is_operand or (start is not None and node.parent is start)


def _takes_parameter(node: exp.Expr) -> bool:
    ctes = filter(None, map(cte_query, node.find_all(exp.Table)))
    return PARAMETER in column_names(node) or any(map(_takes_parameter, ctes))


def _filters_by_parameter(query: exp.Query) -> bool:
    """Whether the cursor's parameter filters the rows before they are grouped."""
    clauses = [query.args.get("from_"), query.args.get("where"), *query.args.get("joins", [])]
    return any(map(_takes_parameter, filter(None, clauses)))


def _name_below(query: exp.Query, column: str) -> str:
    selected = selected_as(query, column) if isinstance(query, exp.Select) else None
    return selected.name if isinstance(selected, exp.Column) else column


def _aggregates_cursor(level: _Level) -> bool:
    selected = isinstance(level.query, exp.Select) and selected_as(level.query, level.column)
    return any(aggregates(selected, level.query)) if selected else False


def _gives_only_latest_values(level: _Level) -> bool:
    """As in `select sku, max(at) … group by sku`, whose rows are the same from any start."""
    query, selected = level.query, selected_as(level.query, level.column)
    is_only_max = isinstance(selected, exp.Max) and set(aggregates(query, query)) <= {selected}
    return is_only_max and bool(query.args.get("group"))


def _aggregated_cursor_error(column: str) -> CannotPage:
    return CannotPage(
        f"'{column}' is an aggregate of the rows after the cursor, and rows that are read again "
        "would count twice. Group by the cursor's column, or compare the aggregate in `having`."
    )


def _unsafe_limit(level: _Level) -> str | None:
    """Describes what in this query can skip rows, if anything can."""
    query = level.query
    if _skips_rows(query):
        return "an offset or a sample"
    limits: list[exp.Expr] = [*_ranks(query), *[query] * bool(query.args.get("limit"))]
    if not all(_is_ordered_by(query, level.column, each) for each in limits):
        return _UNORDERED
    if limits and query.find_ancestor(exp.Lateral):
        return "a limit for each row of another table"
    if limits and level.is_filtered:
        return "a limit whose rows are then filtered, grouped, combined or inner-joined"
    return None


def _unsafe_limit_error(cause: str, column: str) -> CannotPage:
    return CannotPage(
        f"The query has {cause}, so it can pass over rows. End the outermost query with "
        f"`order by {column}`, and put no more than a limit after that."
    )


def _skips_rows(query: exp.Query) -> bool:
    offset, start = query.args.get("offset"), query.args.get("from_")
    has_offset = offset and offset.expression != exp.Literal.number(0)
    return bool(has_offset or query.args.get("sample") or (start and start.this.args.get("sample")))


def _ranks(query: exp.Query) -> Iterator[exp.Window]:
    """Unpartitioned rankings that act as a limit, as in `qualify row_number() … <= 10`."""
    conditions = list(query.root().find_all(exp.Where, exp.Qualify))
    compared = {column.name for each in conditions for column in each.find_all(exp.Column)}
    for window in query.find_all(exp.Window):
        is_rank = isinstance(window.this, exp.RowNumber | exp.Rank | exp.DenseRank)
        if is_rank and window.parent_select is query and not window.args.get("partition_by"):
            alias = window.parent.alias if window.parent else ""
            if window.find_ancestor(exp.Qualify) or alias in compared:
                yield window


def _is_ordered_by(query: exp.Query, column: str, ordered: exp.Expr | None = None) -> bool:
    order = (ordered or query).args.get("order")
    if order is None or order.expressions[0].args.get("desc"):
        return False
    first = order.expressions[0].this
    has_its_name = isinstance(first, exp.Column) and first.name.lower() == column.lower()
    for position, selected in enumerate(query.selects, start=1):
        if selected.alias_or_name.lower() == column.lower():
            # `b.id` is not the result's `id` when that is `a.id`.
            is_plain = isinstance(selected, exp.Column) and not selected.table
            is_named = has_its_name and (is_plain or not first.table)
            return is_named or first in (selected.unalias(), exp.Literal.number(position))
    return has_its_name


def _check_keywords(sql: str, column: str) -> None:
    """For SQL that sqlglot cannot parse: each limit must follow an ascending order."""
    try:
        tokens = sqlglot.tokenize(PLACEHOLDER.sub("null", sql))
    except sqlglot.errors.TokenError:
        return
    kinds = {token.token_type for token in tokens}
    is_cut = kinds & {TokenType.LIMIT, TokenType.FETCH, TokenType.TOP}
    if is_cut and (TokenType.ORDER_BY not in kinds or TokenType.DESC in kinds):
        raise _unsafe_limit_error(_UNORDERED, column)


def _order_of_mongodb_query(
    query: Mapping[str, Any], column: str, values: Mapping[str, object]
) -> QueryOrder:
    """The runner has already validated the query. `sort` and `limit` act as its last stages."""
    last = [{f"${name}": query[name]} for name in ("sort", "limit") if query.get(name)]
    order = QueryOrder()
    for stage in [*query.get("pipeline", []), *last]:
        if "$limit" not in stage:
            first_key = next(iter(stage.get("$sort", {}).items()), None)
            order = replace(order, by_cursor=first_key == (column, 1))
        elif order.by_cursor:
            named = PLACEHOLDER.fullmatch(str(stage["$limit"]))
            order = replace(
                order, limit=as_count(values.get(named[1]) if named else stage["$limit"])
            )
        else:
            raise CannotPage(f"The query's limit can pass over rows. Sort by '{column}' before it.")
    return order
