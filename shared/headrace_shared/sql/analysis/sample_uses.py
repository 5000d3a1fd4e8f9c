"""The uses of a stream's sampled rows that give a figure which is not that of all its events."""

import enum
from collections.abc import Iterator

from sqlglot import exp

from headrace_shared.sql.analysis.parsed import (
    ParsedSql,
    column_names,
    query_behind,
    sources_of,
)

ESTIMATORS = ("estimate", "margin")

_TOTALS = frozenset({"count", "count_if", "count_star", "sum", "fsum", "histogram"})
_AVERAGES = frozenset(
    {"avg", "favg", "mean", "mode", "corr", "approx_top_k"}
    | {"median", "quantile", "approx_quantile", "percentile_cont", "percentile_disc"}
    | {"stddev", "stddev_pop", "stddev_samp", "variance", "variance_pop"}
)
_AGGREGATES = _TOTALS | _AVERAGES | set(ESTIMATORS)


class SampleUse(enum.Flag):
    NONE = 0
    PLAIN_TOTAL = enum.auto()
    PLAIN_TOTAL_OF_A_KEY = enum.auto()
    PLAIN_AVERAGE = enum.auto()
    ESTIMATE_OF_A_KEY = enum.auto()
    ESTIMATE_OF_PICKED_ROWS = enum.auto()
    """Whether a row counts depends on which others were kept, so its weight no longer holds."""


def sample_uses(sql: ParsedSql) -> SampleUse:
    if sql.tree is None:
        return SampleUse.NONE
    weighted, whole = (_names_made_from(each, sql.tree) for each in ("_weight", "_whole"))
    readings, uses = dict[int, _Reading](), SampleUse.NONE
    for call in sql.tree.find_all(exp.AggFunc, exp.Anonymous):
        query = call.find_ancestor(exp.Select, exp.Pivot)
        if query and _name_of(call) in _AGGREGATES:
            if id(query) not in readings:
                readings[id(query)] = _Reading(query, weighted, whole)
            uses |= readings[id(query)].use_in(call)
    return uses


class _Reading:
    """How the rows of `events` reach one query's aggregates."""

    def __init__(self, query: exp.Expr, weighted: set[str], whole: set[str]) -> None:
        """The sets have the columns that are made from `_weight`, and from `_whole`."""
        path = [each for each in _queries_under(query) if _reads_events(each)]
        conditions = [condition for each in path for condition in _row_conditions(each)]
        self._weighted, self._whole = weighted, whole
        self._reads_events = bool(path)
        self._has_groups = _has_groups(query)
        self._is_per_key = _groups_by_key(query) or any(map(_singles_out_keys, conditions))
        self._is_picked = (
            any(whole & column_names(each) for each in conditions)
            or any(_compares_rows(each) for each in path if each is not query)
            or any(map(_matches_events_with_events, path))
        )

    def use_in(self, call: exp.Func) -> SampleUse:
        name, clauses = _name_of(call), _with_filter_and_window(call)
        is_per_key = self._is_per_key or _singles_out_keys(clauses)
        if name in ESTIMATORS:
            if not self._reads_events or self._is_picked or self._whole & column_names(clauses):
                return SampleUse.ESTIMATE_OF_PICKED_ROWS
            return SampleUse.ESTIMATE_OF_A_KEY if is_per_key else SampleUse.NONE
        reads_groups = self._has_groups and isinstance(clauses, exp.Window)
        if not self._reads_events or reads_groups or self._weighted & column_names(call):
            return SampleUse.NONE
        if name in _AVERAGES:  # one key's rows have about the same weight
            return SampleUse.NONE if is_per_key else SampleUse.PLAIN_AVERAGE
        if isinstance(call.this, exp.Distinct):
            return SampleUse.NONE
        return SampleUse.PLAIN_TOTAL_OF_A_KEY if is_per_key else SampleUse.PLAIN_TOTAL


def _with_filter_and_window(call: exp.Expr) -> exp.Expr:
    while isinstance(call.parent, exp.Filter | exp.Window) and call.arg_key == "this":
        call = call.parent
    return call


def _name_of(call: exp.Func) -> str:
    return (call.name if isinstance(call, exp.Anonymous) else call.sql_name()).lower()


def _names_made_from(column: str, tree: exp.Expr) -> set[str]:
    names = {column}
    for alias in reversed(list(tree.find_all(exp.Alias))):
        if names & column_names(alias):
            names.add(alias.alias.lower())
    return names


def _queries_under(query: exp.Expr, *, through_groups: bool = False) -> Iterator[exp.Expr]:
    """The query, and the subqueries and tables whose rows it reads."""
    pending, seen = [query], set[int]()
    while pending:
        each = pending.pop()
        if id(each) in seen or not (each is query or through_groups or not _has_groups(each)):
            continue
        seen.add(id(each))
        yield each
        if isinstance(each, exp.SetOperation):
            pending += [each.this.unnest(), each.expression.unnest()]
        elif isinstance(each, exp.Select):
            pending += sources_of(each)
        elif isinstance(each, exp.Pivot):
            pending += filter(None, [each.this or each.parent])
        elif isinstance(each, exp.Table | exp.Subquery):
            pending += filter(None, [query_behind(each)])
            pending += [join.this for join in each.args.get("joins") or ()]


def _reads_events(query: exp.Expr, *, through_groups: bool = False) -> bool:
    return any(
        isinstance(each, exp.Table) and each.name.lower() == "events" and not query_behind(each)
        for each in _queries_under(query, through_groups=through_groups)
    )


def _has_groups(query: exp.Expr) -> bool:
    """Whether its rows are groups, and no longer the rows that it reads."""
    distinct = query.args.get("distinct") if isinstance(query, exp.Select) else None
    is_distinct = bool(distinct and not distinct.args.get("on"))
    return is_distinct or bool(query.args.get("group")) or _has_aggregates(query)


def _has_aggregates(query: exp.Expr) -> bool:
    return isinstance(query, exp.Select) and any(
        call.parent_select is query
        and not isinstance(call.find_ancestor(exp.Window, exp.Select), exp.Window)
        and (isinstance(call, exp.AggFunc) or _name_of(call) in _AGGREGATES)
        for call in query.find_all(exp.AggFunc, exp.Anonymous)
    )


def _row_conditions(query: exp.Expr) -> list[exp.Expr]:
    ons = (join.args.get("on") for join in query.args.get("joins") or ())
    return list(filter(None, [query.args.get("where"), *ons]))


def _is_key(node: exp.Expr) -> bool:
    node = node.unalias()
    return isinstance(node, exp.Column) and node.name.lower() == "_key"


def _groups_by_key(query: exp.Expr) -> bool:
    """A query can only return `_key` itself if it groups by it, under whatever name or number."""
    if not (group := query.args.get("group")):
        return False
    return any(map(_is_key, [*query.expressions, *group.find_all(exp.Column)]))


def _singles_out_keys(node: exp.Expr) -> bool:
    """As `_key = 'a'` does, or `partition by _key`."""
    return any(
        any(map(_is_key, each.args.get("partition_by") or ()))
        if isinstance(each, exp.Window)
        else any(map(_is_key, each.iter_expressions()))
        and not isinstance(each.parent, exp.Not)
        and any(not column_names(operand) for operand in each.iter_expressions())
        for each in node.find_all(exp.Window, exp.EQ, exp.In)
    )


def _compares_rows(query: exp.Expr) -> bool:
    """Whether a row's place among the others can decide its values, or whether it is passed on."""
    if isinstance(query, exp.Except | exp.Intersect):
        return True
    has_window = any(each.parent_select is query for each in query.find_all(exp.Window))
    is_distinct_on = isinstance(query, exp.Select) and bool(query.args.get("distinct"))
    return has_window or is_distinct_on or any(map(query.args.get, ("limit", "offset", "sample")))


def _matches_events_with_events(query: exp.Expr) -> bool:
    """A match needs both rows to be in the sample. One overall figure, such as a total, is fine."""
    if not isinstance(query, exp.Select):
        return False
    tests = (each for clause in _row_conditions(query) for each in clause.find_all(exp.Select))
    inputs = [*(query_behind(each) or each for each in sources_of(query)), *tests]
    with_rows = (each for each in inputs if each.args.get("group") or not _has_aggregates(each))
    return sum(_reads_events(each, through_groups=True) for each in with_rows) > 1
