"""Where a `summarise` treats figures that each host worked out alone as if they were the fleet's.

SQL that cannot be parsed gives no finding.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from sqlglot import exp

from headrace_shared.models.sources.parameters import PLACEHOLDER
from headrace_shared.models.sources.source import Source
from headrace_shared.models.sources.steps import Derive, Rename
from headrace_shared.sql.analysis.parsed import (
    ParsedSql,
    aggregates,
    query_behind,
    row_limit,
    selected_as,
    sort_keys,
    sources_of,
)

_PERCENTILES = (exp.Median, exp.PercentileCont, exp.PercentileDisc, exp.Quantile, exp.Mode)
_SPREADS = (exp.Variance, exp.VariancePop, exp.Stddev, exp.StddevPop, exp.StddevSamp)
_RANKS = (exp.RowNumber, exp.Rank, exp.DenseRank)


class _Kind(Enum):
    HOST = "label"
    AVERAGE = "average"
    DISTINCT = "distinct count"
    PERCENTILE = "median or percentile"
    SPREAD = "variance or deviation"


# The least or the greatest of any figure, and the average of distinct counts, are fair questions.
_MISUSES: dict[_Kind, tuple[type[exp.Expr], ...]] = {
    _Kind.AVERAGE: (exp.Avg, exp.Sum),
    _Kind.DISTINCT: (exp.Sum,),
    _Kind.PERCENTILE: (exp.Avg, exp.Sum, *_PERCENTILES),
    _Kind.SPREAD: (exp.Avg, exp.Sum, *_SPREADS),
}


class _SortKey(NamedTuple):
    column: str | None
    is_descending: bool


def misused_host_figures(
    source: Source, connection_type: str, fetched: Sequence[str], values: Mapping[str, object]
) -> list[str]:
    """Each finding continues the sentence "`summarise` …". `fetched` names the query's columns."""
    sql = source.queries.get(connection_type, source.query)
    if not (source.summarise and isinstance(sql, str)):
        return []
    query = _parsed(sql, connection_type, values)
    summary = _parsed(source.summarise, "duckdb", values)
    if not (isinstance(query, exp.Select) and summary):
        return []
    try:
        hosts = _HostQuery(query, source, fetched)
        return list(dict.fromkeys(_findings(hosts, summary, is_filtered=bool(source.filters))))
    except RecursionError:
        return []


def _parsed(sql: str, connection_type: str, values: Mapping[str, object]) -> exp.Expr | None:
    """Whole numbers are filled in, since they may be limits."""
    numbers = {name: str(value) for name, value in values.items() if type(value) is int}
    text = PLACEHOLDER.sub(lambda found: numbers.get(found[1], "null"), sql)
    return ParsedSql(text, connection_type).tree


class _Lineage:
    """What kind of figure an expression holds, through aliases, subqueries and CTEs."""

    def __init__(self, stored: Mapping[str, _Kind], *, on_hosts: bool) -> None:
        """`stored` is for the columns of tables. Only hosts' aggregates make new figures."""
        self._stored = stored
        self._on_hosts = on_hosts
        self._known: dict[tuple[int, str], _Kind | None] = {}

    def kind_of(self, node: exp.Expr) -> _Kind | None:
        if isinstance(node, exp.Column):
            return self.kind_below(node.parent_select, node.name)
        if self._on_hosts and (own := _kind_of_call(node)):
            return own
        if isinstance(node, exp.Count | exp.Predicate | exp.Where | exp.Query):
            return None
        parts = [node.this] if isinstance(node, exp.Window) else node.iter_expressions()
        kinds = (kind for kind in map(self.kind_of, parts) if kind not in (None, _Kind.HOST))
        kind = next(kinds, None)
        is_weighted = isinstance(node, exp.Mul) and all(
            side.find(exp.Column, exp.AggFunc) for side in (node.left, node.right)
        )
        return None if is_weighted and kind in (_Kind.AVERAGE, _Kind.SPREAD) else kind

    def kind_below(self, select: exp.Select | None, name: str) -> _Kind | None:
        """Of a column of what the select reads."""
        key = id(select), name.lower()
        if key not in self._known:
            sources = list(_sources(select)) if select else []
            kinds = (self._kind_in(each, name) for each in sources or [None])
            self._known[key] = next(filter(None, kinds), None)
        return self._known[key]

    def _kind_in(self, source: exp.Select | None, name: str) -> _Kind | None:
        if source is None:
            return self._stored.get(name.lower())
        if selected := selected_as(source, name):
            return self.kind_of(selected)
        return self.kind_below(source, name) if source.is_star else None

    def has_host(self, keys: Sequence[exp.Expr], select: exp.Select) -> bool:
        """Whether one of these keys or outputs of the select is the host's label."""
        if any(key.is_star for key in keys):
            labels = (name for name, kind in self._stored.items() if kind is _Kind.HOST)
            return any(self.kind_below(select, name) is _Kind.HOST for name in labels)
        return any(self.kind_of(_named_by(key, select)) is _Kind.HOST for key in keys)


class _HostQuery:
    """The hosts' query, with its columns under the names that they have after `normalise`."""

    def __init__(self, query: exp.Select, source: Source, fetched: Sequence[str]) -> None:
        lineage = _Lineage({}, on_hosts=True)
        if not query.is_star and len(fetched) == len(query.selects):
            outputs = dict(zip(fetched, (each.unalias() for each in query.selects), strict=True))
        else:
            outputs = {name: each for name in fetched if (each := selected_as(query, name))}
        kinds = {
            name.lower(): lineage.kind_of(outputs[name])
            if name in outputs
            else lineage.kind_below(query, name)
            for name in fetched
        }
        self.kinds = {name: kind for name, kind in kinds.items() if kind} | {"_source": _Kind.HOST}
        self._names = {name.lower(): name.lower() for name in fetched}
        self._outputs = outputs
        self.levels = list(_levels(query))
        for step in source.normalise:
            if isinstance(step, Rename):
                self._rename(step.column.lower(), step.to.lower())
            elif isinstance(step, Derive):
                self._derive(step.column.lower(), step.expression)

    def _rename(self, old: str, new: str) -> None:
        self.kinds = {new if name == old else name: kind for name, kind in self.kinds.items()}
        self._names = {first: new if last == old else last for first, last in self._names.items()}

    def _derive(self, name: str, expression: str) -> None:
        tree = ParsedSql.of_template(f"select (\n{expression}\n)").tree
        lineage = _Lineage(dict(self.kinds), on_hosts=False)
        self.kinds.pop(name, None)
        if isinstance(tree, exp.Select) and (kind := lineage.kind_of(tree.selects[0].unnest())):
            self.kinds[name] = kind

    def order_of(self, level: exp.Select) -> list[_SortKey]:
        def name_of(key: exp.Expr) -> str | None:
            value = _named_by(key, level)
            names = (name for name, output in self._outputs.items() if output == value)
            return self._names.get(next(names, key.name).lower())

        return [_SortKey(name_of(key), _is_descending(key)) for key in sort_keys(level)]


@dataclass(frozen=True)
class _Ranking:
    """A select or a window that puts rows of all hosts in one order."""

    order: list[_SortKey]
    length: int | None
    shows_host: bool
    is_filtered: bool


def _findings(hosts: _HostQuery, summary: exp.Expr, *, is_filtered: bool) -> Iterator[str]:
    lineage = _Lineage(hosts.kinds, on_hosts=False)
    selects = [each for each in summary.find_all(exp.Select) if not _is_one_host(each, lineage)]
    calls = [
        call
        for select in selects
        for call in aggregates(select, select)
        if not isinstance(call, _RANKS) and not lineage.has_host(_groups_of(call, select), select)
    ]
    for call in calls:
        kind = lineage.kind_of(_argument_of(call))
        if kind and isinstance(call, _MISUSES.get(kind, ())):
            verb = {exp.Avg: "averages", exp.Sum: "adds up"}.get(type(call), "aggregates")
            yield f"{verb} each host's own {kind.value}"
    regroups = any(not _window_of(call) for call in calls)
    if regroups and any(map(_drops_groups, hosts.levels)):
        yield "totals groups that each host's `having` has already thinned"
    rankings = [each for s in selects for each in _rankings(s, lineage, is_filtered=is_filtered)]
    limited = next((level for level in hosts.levels if level.args.get("limit")), None)
    if limited and _misreads_top_lists(hosts, limited, rankings, regroups=regroups):
        yield "ranks or totals each host's own top list, which leaves out what fell just below it"


def _misreads_top_lists(
    hosts: _HostQuery, limited: exp.Select, rankings: Sequence[_Ranking], *, regroups: bool
) -> bool:
    levels = hosts.levels[hosts.levels.index(limited) :]
    is_grouped = any(level.args.get("group") for level in levels)
    order, length = hosts.order_of(limited), row_limit(limited)
    keys = [_named_by(key, limited) for key in sort_keys(limited)]
    groups = [_named_by(key, level) for level in levels for key in _group_keys(level)]
    is_by_total = is_grouped and not (keys and keys[0] in groups)

    def is_right(ranking: _Ranking) -> bool:
        if length == 1 and ranking.shows_host:  # it ranks the hosts
            return True
        pairs = list(zip(order, ranking.order, strict=False))  # either may go on to break ties
        is_same = pairs and all(own.column and own == other for own, other in pairs)
        fits = length and ranking.length and ranking.length <= length and not ranking.is_filtered
        is_of_rows = not is_by_total or ranking.shows_host
        return bool(is_same and fits and is_of_rows and (is_grouped or not regroups))

    return (regroups and is_by_total and length != 1) or not all(map(is_right, rankings))


def _rankings(select: exp.Select, lineage: _Lineage, *, is_filtered: bool) -> Iterator[_Ranking]:
    shows_host = lineage.has_host(select.selects, select)
    is_filtered = is_filtered or bool(select.args.get("where") or select.args.get("having"))

    def order_of(node: exp.Expr) -> list[_SortKey]:
        named = ((_named_by(key, select), key) for key in sort_keys(node))
        return [
            _SortKey(value.name.lower() if type(value) is exp.Column else None, _is_descending(key))
            for value, key in named
        ]

    if (keys := sort_keys(select)) and not lineage.has_host(keys[:1], select):
        length, offset = row_limit(select), select.args.get("offset")
        if length and offset:
            length = length + offset.expression.to_py() if offset.expression.is_int else None
        # With no limit, rows beside their hosts are a listing, and totals have no top to miss.
        if select.args.get("limit") or not (shows_host or select.args.get("group")):
            yield _Ranking(order_of(select), length, shows_host, is_filtered)
    for window in select.find_all(exp.Window):
        is_rank = window.parent_select is select and isinstance(window.this, _RANKS)
        if is_rank and sort_keys(window) and not window.args.get("partition_by"):
            yield _Ranking(order_of(window), _qualified_to(select), shows_host, is_filtered)


def _qualified_to(select: exp.Select) -> int | None:
    """The 10 of `qualify rank() over (…) <= 10`."""
    match select.args.get("qualify"):
        case exp.Qualify(this=exp.LTE(expression=bound) | exp.EQ(expression=bound)) if bound.is_int:
            return int(bound.name)
    return None


def _kind_of_call(node: exp.Expr) -> _Kind | None:
    if isinstance(node, exp.Avg) or (isinstance(node, exp.Div) and node.right.find(exp.AggFunc)):
        return _Kind.AVERAGE
    is_distinct = isinstance(node, exp.Count | exp.Sum) and isinstance(node.this, exp.Distinct)
    if is_distinct or isinstance(node, exp.ApproxDistinct):
        return _Kind.DISTINCT
    if isinstance(node, _PERCENTILES):
        return _Kind.PERCENTILE
    is_mysql_spread = isinstance(node, exp.Anonymous) and node.name.lower() == "std"
    return _Kind.SPREAD if is_mysql_spread or isinstance(node, _SPREADS) else None


def _sources(select: exp.Select) -> Iterator[exp.Select | None]:
    """The selects that it reads from, with None for a table or anything else."""
    for query in map(query_behind, sources_of(select)):
        yield query if isinstance(query, exp.Select) else None


def _levels(select: exp.Select | None) -> Iterator[exp.Select]:
    """The select, the one in its `from`, and so on. Joined lookups are left out."""
    while select:
        yield select
        select = next(_sources(select), None)


def _named_by(key: exp.Expr, select: exp.Select) -> exp.Expr:
    """The output that a position or an alias stands for, or else the key itself."""
    if key.is_int and 0 < int(key.name) <= len(select.selects):
        return select.selects[int(key.name) - 1].unalias()
    is_bare = isinstance(key, exp.Column) and not key.table
    return (is_bare and selected_as(select, key.name)) or key.unalias()


def _group_keys(select: exp.Select) -> list[exp.Expr]:
    group = select.args.get("group")
    return [] if not group else select.selects if group.args.get("all") else group.expressions


def _window_of(call: exp.Expr) -> exp.Window | None:
    while isinstance(call.parent, exp.Filter | exp.WithinGroup):
        call = call.parent
    return call.parent if isinstance(call.parent, exp.Window) and call.arg_key == "this" else None


def _groups_of(call: exp.Expr, select: exp.Select) -> list[exp.Expr]:
    window = _window_of(call)
    return list(window.args.get("partition_by") or ()) if window else _group_keys(select)


def _argument_of(call: exp.Expr) -> exp.Expr:
    return call.parent.expression if isinstance(call.parent, exp.WithinGroup) else call


def _is_descending(key: exp.Expr) -> bool:
    return bool(key.parent and key.parent.args.get("desc"))


def _is_one_host(select: exp.Select, lineage: _Lineage) -> bool:
    match select.args.get("where"):
        case exp.Where(this=condition):
            parts = condition.flatten() if isinstance(condition, exp.And) else [condition]
            equalities = (each for each in parts if isinstance(each, exp.EQ))
            return any(
                lineage.kind_of(each.left) is _Kind.HOST and not each.right.find(exp.Column)
                for each in equalities
            )
    return False


def _drops_groups(select: exp.Select) -> bool:
    match select.args.get("having"):
        case None | exp.Having(this=exp.GT(this=exp.Count(), expression=exp.Literal(this="0"))):
            return False
        case having:
            named = (_named_by(column, select) for column in having.find_all(exp.Column))
            return any(each.find(exp.AggFunc) for each in (having, *named))
