"""Works out a query's `Plan`: its keys, and how the merge gets each column and sort key."""

import re
from collections.abc import Mapping
from typing import cast

from sqlglot import exp

from headrace_query_runner.fetch.combine.engines import CannotCombine, Engine
from headrace_query_runner.fetch.combine.planning import allow_list
from headrace_query_runner.fetch.combine.planning.keys import Keys
from headrace_query_runner.fetch.combine.planning.names import folded, output_name
from headrace_query_runner.fetch.combine.planning.partials import (
    FUNCTIONS,
    Partials,
    is_named,
    number_of,
)
from headrace_query_runner.fetch.combine.planning.plan import (
    ORDERING,
    Plan,
    SortKey,
)
from headrace_query_runner.fetch.combine.planning.query_text import (
    Fragment,
    QueryText,
    Span,
    quoted,
    unreadable,
)
from headrace_query_runner.fetch.union import SOURCE_COLUMN
from headrace_shared.sql.binding.statements import Value

MAX_QUERY_LENGTH = 20_000
"""It is parsed on the event loop."""


def plan_query(sql: object, engine: Engine, values: Mapping[str, Value]) -> Plan:
    """Raises `CannotCombine`."""
    if not isinstance(sql, str) or len(sql) > MAX_QUERY_LENGTH:
        advice = "Move parts of it into views, and give long lists as parameters."
        raise CannotCombine(f"more than {MAX_QUERY_LENGTH:,} characters of SQL", advice)
    text = QueryText(sql, engine, FUNCTIONS)
    allow_list.check_text(text)
    try:
        return _Planner(text, allow_list.check_tree(text, text.parse()), values).plan()
    except RecursionError:
        raise CannotCombine("SQL that is nested so deeply", "Simplify it.") from None


class _Planner:
    def __init__(self, text: QueryText, tree: exp.Select, values: Mapping[str, Value]) -> None:
        self._text, self._tree, self._values = text, tree, values
        self._family = text.engine.family
        self._clauses = text.clauses(tree)
        allow_list.check_functions(text, tree, self._clauses)
        for name in ("with_", "from_", "joins", "where"):
            clause = tree.args.get(name) or []
            for node in clause if isinstance(clause, list) else [clause]:
                allow_list.check_row_level(node, text)
        self._selected = [
            Fragment(text.text(text.without_alias(item)), node.this)
            if isinstance(node, exp.Alias)
            else Fragment(text.text(item), node)
            for item, node in self._items("expressions", tree.expressions)
        ]
        self._aggregates = bool(text.calls or tree.args.get("group") or tree.args.get("having"))
        self._plan = Plan(
            text.engine,
            tree,
            with_clause=text.text(self._clauses["with_"]),
            tables=text.text(self._clauses["from_"]),
            is_grouped=self._aggregates or bool(tree.args.get("distinct")),
        )
        pairs = list(zip(tree.expressions, self._selected, strict=True))
        self._names = [output_name(node, item, text) for node, item in pairs]
        self._aliases = {
            self._folded(node.args["alias"]): item
            for node, item in reversed(pairs)
            if isinstance(node, exp.Alias)
        }
        self._keys, self._partials = Keys(self._folded), Partials(self._plan, text, values)

    def plan(self) -> Plan:
        plan, clauses = self._plan, self._tree.args
        plan.keys = list(dict.fromkeys(map(self._key, self._grouped_by())))
        plan.outputs = list(zip(self._names, map(self._merged, self._selected), strict=True))
        if self._aggregates and clauses.get("distinct"):
            plan.is_distinct = True
            for _, node in plan.outputs:
                self._mark_compared(node, by_order=False)
        if having := clauses.get("having"):
            plan.having = self._over_groups(having.this, "having")
        if order := clauses.get("order"):
            plan.order = [self._sort_key(*each) for each in self._items("order", order.expressions)]
        plan.limit = self._row_count(clauses.get("limit"))
        plan.offset = self._row_count(clauses.get("offset")) or 0
        if plan.keys == [SOURCE_COLUMN]:  # a host with no rows must not become a group
            self._partials.partial("rows")
        return plan

    def _items(self, clause: str, nodes: list[exp.Expr]) -> list[tuple[Span, exp.Expr]]:
        items = self._text.items(self._clauses[clause])
        has_prefix_alias = any(re.match(r'\s*[\w"]+\s*:(?!:)', self._outline(i)) for i in items)
        if len(items) != len(nodes) or has_prefix_alias:
            raise unreadable(self._text.text(self._clauses[clause]))
        return list(zip(items, nodes, strict=True))

    def _outline(self, span: Span) -> str:
        return self._text.outline[span.start : span.end]

    def _grouped_by(self) -> list[Fragment]:
        group = self._tree.args.get("group")
        if not group:
            return self._selected if self._plan.is_grouped and not self._aggregates else []
        if self._outline(self._clauses["group"]).strip() == "all":
            items = (each for each in self._selected if not _has_aggregate(each.node))
            return [each for each in items if each.node.find(exp.Column)]
        keys = []
        for item, node in self._items("group", group.expressions):
            selected = self._at_position(node.unnest()) or self._aliased(node)
            if selected and isinstance(node, exp.Column):
                # Every engine prefers a table's column to an alias here.
                if any(is_named(each, node.name) for each in selected.node.find_all(exp.Column)):
                    selected = None
                else:
                    self._plan.aliases_used.add(node.name.lower())
            keys.append(selected or Fragment(self._text.text(item), node))
        return keys

    def _key(self, key: Fragment) -> str:
        if is_named(key.node, SOURCE_COLUMN):
            self._keys.add(SOURCE_COLUMN, key.node)
            return SOURCE_COLUMN
        self._refuse_star(key)
        if isinstance(key.node, exp.Tuple):
            raise CannotCombine(f"`group by {key.text}`", "Remove the brackets.")
        partial = self._partials.partial("key", key)
        partial.is_matched = True
        self._keys.add(partial.name, key.node)
        return partial.name

    def _at_position(self, node: exp.Expr) -> Fragment | None:
        if not (isinstance(node, exp.Literal) and node.is_int):
            return None
        position = int(node.name)
        before = self._selected[:position]
        if not 0 < position <= len(self._selected) or any(each.node.is_star for each in before):
            raise CannotCombine(f"the position {position}", "Name the column instead.")
        return self._selected[position - 1]

    def _aliased(self, node: exp.Expr) -> Fragment | None:
        is_bare = isinstance(node, exp.Column) and not node.table
        return self._aliases.get(self._folded(node.this)) if is_bare else None

    def _output_named(self, node: exp.Expr) -> Fragment | None:
        """PostgreSQL also sorts by the names that it gives by itself, such as `count`."""
        if self._family != "postgres" or not isinstance(node, exp.Column) or node.table:
            return self._aliased(node)
        name = self._folded(node.this)
        return self._selected[self._names.index(name)] if name in self._names else None

    def _sort_key(self, item: Span, ordered: exp.Expr) -> SortKey:
        span, is_descending = self._text.without_direction(item)
        node = ordered.this.unnest()
        if isinstance(node, exp.Var):
            raise CannotCombine("`order by all`", "Name the columns.")
        if selected := self._at_position(node) or self._output_named(node):
            merged = self._merged(selected)
        elif _has_aggregate(node):
            merged = self._over_groups(node, "order")
        elif alias := next(filter(self._redefines, node.find_all(exp.Column)), None):
            if not self._plan.is_grouped:
                raise _ambiguous(alias.name)
            merged = self._over_groups(node, "order")
        else:
            merged = self._merged(Fragment(self._text.text(span), node))
        self._mark_compared(merged, by_order=True)
        return SortKey(merged, is_descending, bool(ordered.args.get("nulls_first")))

    def _redefines(self, column: exp.Column) -> bool:
        """Whether it names an alias for something other than that column."""
        aliased = self._aliased(column)
        return aliased is not None and not is_named(aliased.node, column.name)

    def _mark_compared(self, node: exp.Expr, *, by_order: bool) -> None:
        for column in node.find_all(exp.Column):
            if partial := self._plan.partials.get(column.name):
                partial.is_ordered |= by_order
                partial.is_matched |= self._plan.is_grouped

    def _merged(self, item: Fragment) -> exp.Expr:
        """How the merge gets a selected item or a sort key."""
        node = item.node
        if is_named(node, SOURCE_COLUMN):
            return self._over_groups(node) if self._plan.is_grouped else exp.column(SOURCE_COLUMN)
        if not self._plan.is_grouped:
            if node.is_star and any((node.find(exp.Star) or node).args.values()):
                raise CannotCombine(quoted(item.text), "Name the columns.")
            return exp.column(
                self._partials.partial("star" if node.is_star else "column", item).name
            )
        self._refuse_star(item)
        merged = self._over_groups(node)
        is_constant = isinstance(merged, exp.Literal | exp.Null | exp.Placeholder)
        if isinstance(merged, exp.Column) or is_constant or _has_aggregate(node):
            return merged
        if self._plan.keys in ([], [SOURCE_COLUMN]) or any(
            is_named(c, SOURCE_COLUMN) for c in merged.walk()
        ):
            return merged
        return exp.column(
            self._partials.partial("column", item).name
        )  # hosts know their own functions

    def _over_groups(self, tree: exp.Expr, clause: str = "select") -> exp.Expr:
        """The tree in terms of keys and aggregates."""
        tree = tree.copy()
        keys = self._keys.within(tree)

        def replaced(node: exp.Expr) -> exp.Expr:
            if isinstance(node, exp.AnonymousAggFunc):
                return exp.column(self._partials.aggregate(self._text.calls[int(node.name)]))
            key = keys.get(id(node))
            if clause != "select" and isinstance(node, exp.Column) and self._redefines(node):
                if key:
                    raise _ambiguous(node.name)
                if clause == "order" or self._family == "sqlite":  # a table's column comes first
                    self._plan.aliases_used.add(node.name.lower())
                return self._merged(cast(Fragment, self._aliased(node)))
            if key:
                return exp.column(key)
            if isinstance(node, exp.Column):
                raise CannotCombine(
                    f"the column {quoted(node.sql(self._family))}",
                    "It is neither grouped by nor inside an aggregate. Add it to `group by`.",
                )
            return node

        merged = tree.transform(replaced, copy=False)
        for comparison in merged.find_all(*ORDERING):
            self._mark_compared(comparison, by_order=True)
        return merged

    def _folded(self, name: exp.Expr) -> str:
        return folded(name, self._family)

    def _row_count(self, clause: exp.Expr | None) -> int | None:
        if clause is None:
            return None
        options = clause.args.get("limit_options")
        if options and (options.args.get("percent") or options.args.get("with_ties")):
            raise CannotCombine("a limit with ties or in percent", "Give a number of rows.")
        node = clause.args.get("count") if isinstance(clause, exp.Fetch) else clause.expression
        given = self._values.get(node.name) if isinstance(node, exp.Placeholder) else None
        if (given and given.value is None) or (node and node.sql().lower() in ("null", "all")):
            return None
        number = number_of(node, self._values) if node else 1
        if number is None or number % 1 or not 0 <= number < 10**15:
            raise CannotCombine(f"this `{clause.key}`", "Give a whole number, or a parameter.")
        return int(number)

    def _refuse_star(self, item: Fragment) -> None:
        if item.node.is_star:
            raise CannotCombine("`*` with `distinct` or aggregates", "Name the columns.")


def _has_aggregate(node: exp.Expr) -> bool:
    return node.find(exp.AnonymousAggFunc) is not None


def _ambiguous(name: str) -> CannotCombine:
    return CannotCombine(
        f"`{name}`, which may mean an alias or a table's column",
        "Write the expression in its place, or choose another alias.",
    )
