"""Works out a query's `Plan`: its keys, and the partials that each aggregate is merged from."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import cast, get_args

from sqlglot import exp

from headrace_query_runner.fetch.combine.engines import CannotCombine, Engine
from headrace_query_runner.fetch.combine.planning import allow_list
from headrace_query_runner.fetch.combine.planning.allow_list import SOURCE
from headrace_query_runner.fetch.combine.planning.plan import (
    Aggregate,
    Function,
    Partial,
    Plan,
    Role,
    SortKey,
)
from headrace_query_runner.fetch.combine.planning.query_text import (
    Call,
    Fragment,
    QueryText,
    Span,
    quoted,
    unreadable,
)
from headrace_query_runner.query.placeholders import value_named
from headrace_query_runner.query.statements import Value

MAX_QUERY_LENGTH = 20_000
"""It is parsed on the event loop."""

_FUNCTIONS: dict[str, Function] = {name: name for name in get_args(Function)} | {
    "every": "bool_and",
    "variance": "var_samp",
    "stddev": "stddev_samp",
    "std": "stddev_pop",
    "median": "percentile_cont",
    "quantile_cont": "percentile_cont",
    "quantile_disc": "percentile_disc",
}
_IN_MYSQL: dict[str, Function] = {"variance": "var_pop", "stddev": "stddev_pop"}
_MEAN: tuple[Role, ...] = ("sum", "count", "avg")


def plan_query(sql: object, engine: Engine, values: Mapping[str, Value]) -> Plan:
    """Raises `CannotCombine`."""
    if not isinstance(sql, str) or len(sql) > MAX_QUERY_LENGTH:
        advice = "Move parts of it into views, and give long lists as parameters."
        raise CannotCombine(f"more than {MAX_QUERY_LENGTH:,} characters of SQL", advice)
    text = QueryText(sql, engine, _FUNCTIONS)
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

    def plan(self) -> Plan:
        plan, clauses = self._plan, self._tree.args
        plan.keys = list(dict.fromkeys(map(self._key, self._grouped_by())))
        plan.outputs = [
            (self._output_name(node, item), self._merged(item))
            for node, item in zip(self._tree.expressions, self._selected, strict=True)
        ]
        if self._aggregates and clauses.get("distinct"):
            plan.is_distinct = True
            for _, node in plan.outputs:
                self._mark_compared(node, by_order=False)
        if having := clauses.get("having"):
            plan.having = self._over_groups(having.this, sees_aliases=True)
        if order := clauses.get("order"):
            plan.order = [self._sort_key(*each) for each in self._items("order", order.expressions)]
        plan.limit = self._row_count(clauses.get("limit"))
        plan.offset = self._row_count(clauses.get("offset")) or 0
        if plan.keys == [SOURCE]:  # a host with no rows must not become a group
            self._partial("rows")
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
            return [each for each in self._selected if not _has_aggregate(each.node)]
        keys = []
        for item, node in self._items("group", group.expressions):
            selected = self._at_position(node) or self._aliased(node)
            if selected and isinstance(node, exp.Column):
                # Every engine prefers a table's column to an alias here.
                if any(_is_named(each, node.name) for each in selected.node.find_all(exp.Column)):
                    selected = None
                else:
                    self._plan.aliases_used.add(node.name.lower())
            keys.append(selected or Fragment(self._text.text(item), node))
        return keys

    def _key(self, key: Fragment) -> str:
        if _is_named(key.node, SOURCE):
            return SOURCE
        self._refuse_star(key)
        if isinstance(key.node, exp.Tuple):
            raise CannotCombine(f"`group by {key.text}`", "Remove the brackets.")
        partial = self._partial("key", key)
        partial.is_matched = True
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
        if not isinstance(node, exp.Column) or node.table:
            return None
        for selected, item in zip(self._tree.expressions, self._selected, strict=True):
            alias = selected.args["alias"] if isinstance(selected, exp.Alias) else None
            if alias and self._folded(alias) == self._folded(node.this):
                return item
        return None

    def _sort_key(self, item: Span, ordered: exp.Expr) -> SortKey:
        span, is_descending = self._text.without_direction(item)
        node = ordered.this
        if isinstance(node, exp.Var):
            raise CannotCombine("`order by all`", "Name the columns.")
        if selected := self._at_position(node) or self._aliased(node):
            merged = self._merged(selected)
        elif _has_aggregate(node):
            merged = self._over_groups(node, sees_aliases=True)
        elif alias := next(filter(self._redefines, node.find_all(exp.Column)), None):
            if not self._plan.is_grouped:
                raise _ambiguous(alias.name)
            merged = self._over_groups(node, sees_aliases=True)
        else:
            merged = self._merged(Fragment(self._text.text(span), node))
        self._mark_compared(merged, by_order=True)
        return SortKey(merged, is_descending, bool(ordered.args.get("nulls_first")))

    def _redefines(self, column: exp.Column) -> bool:
        """Whether it names an alias for something other than that column."""
        aliased = self._aliased(column)
        return aliased is not None and not _is_named(aliased.node, column.name)

    def _mark_compared(self, node: exp.Expr, *, by_order: bool) -> None:
        for column in node.find_all(exp.Column):
            if partial := self._plan.partials.get(column.name):
                partial.is_ordered |= by_order
                partial.is_matched |= self._plan.is_grouped

    def _merged(self, item: Fragment) -> exp.Expr:
        """How the merge gets a selected item or a sort key."""
        node = item.node
        if _is_named(node, SOURCE):
            return self._over_groups(node) if self._plan.is_grouped else exp.column(SOURCE)
        if not self._plan.is_grouped:
            if node.is_star and any((node.find(exp.Star) or node).args.values()):
                raise CannotCombine(quoted(item.text), "Name the columns.")
            return exp.column(self._partial("star" if node.is_star else "column", item).name)
        self._refuse_star(item)
        merged = self._over_groups(node)
        is_constant = isinstance(merged, exp.Literal | exp.Null | exp.Placeholder)
        if isinstance(merged, exp.Column) or is_constant or _has_aggregate(node):
            return merged
        if self._plan.keys in ([], [SOURCE]) or any(_is_named(c, SOURCE) for c in merged.walk()):
            return merged
        return exp.column(self._partial("column", item).name)  # hosts know their own functions

    def _over_groups(self, tree: exp.Expr, *, sees_aliases: bool = False) -> exp.Expr:
        """The tree in terms of keys and aggregates."""

        def replaced(node: exp.Expr) -> exp.Expr:
            if isinstance(node, exp.AnonymousAggFunc):
                return exp.column(self._aggregate(self._text.calls[int(node.name)]))
            key = self._as_key(node)
            if sees_aliases and isinstance(node, exp.Column) and self._redefines(node):
                if key:
                    raise _ambiguous(node.name)
                if self._family == "sqlite":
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

        return tree.transform(replaced)

    def _as_key(self, node: exp.Expr) -> str | None:
        if _is_named(node, SOURCE):
            return SOURCE if SOURCE in self._plan.keys else None
        if isinstance(node, exp.Literal):
            return None
        keys = self._plan.with_role("key")
        return next(
            (k.name for k in keys if k.argument and self._same(k.argument.node, node)), None
        )

    def _same(self, first: exp.Expr, second: exp.Expr) -> bool:
        """`s.sku` is the same as `SKU`, but not as `p.sku`."""
        first, second = first.unnest(), second.unnest()
        if type(first) is not type(second):
            return False
        tables = zip(first.find_all(exp.Column), second.find_all(exp.Column), strict=False)
        if any(a.table and b.table and a.table.lower() != b.table.lower() for a, b in tables):
            return False

        def unqualified(node: exp.Expr) -> exp.Expr:
            is_column = isinstance(node, exp.Column) and not node.is_star
            return exp.column(self._folded(node.this), quoted=True) if is_column else node

        return first.transform(unqualified) == second.transform(unqualified)

    def _folded(self, name: exp.Expr) -> str:
        keeps_case = self._family == "postgres" and name.args.get("quoted")
        return name.name if keeps_case else name.name.lower()

    def _aggregate(self, call: Call) -> str:
        text = self._text.text(call.span)
        function = (self._family == "mysql" and _IN_MYSQL.get(call.name)) or _FUNCTIONS[call.name]
        arguments, fraction, is_descending = call.arguments, 0.5, False
        if call.ordered_by and call.name.startswith("percentile"):
            sorted_by, is_descending = self._text.without_direction(call.ordered_by)
            arguments = [*self._text.items(sorted_by), *arguments]
        takes_fraction = call.name.startswith(("percentile", "quantile"))
        ignores_distinct = function in ("min", "max", "bool_and", "bool_or")
        is_distinct = call.is_distinct and not ignores_distinct
        if (
            len(arguments) != 1 + takes_fraction
            or bool(call.ordered_by) != call.name.startswith("percentile")
            or (is_distinct and function not in ("count", "sum", "avg"))
            or re.search(r"\border\s+by\b", "".join(map(self._outline, call.arguments)))
        ):
            raise CannotCombine(f"this form of aggregate: {quoted(text)}", "Use its plain form.")
        if takes_fraction:
            fraction = self._fraction(self._text.parse(arguments[1]))
        is_star = self._text.text(arguments[0]) == "*"
        argument = None if is_star else self._text.fragment(arguments[0])
        condition = self._text.fragment(call.condition) if call.condition else None
        partials = self._partials_of(function, argument, condition, is_distinct=is_distinct)
        aggregate = Aggregate(function, text, partials, fraction, is_descending)
        known = self._plan.aggregates
        same = (name for name, each in known.items() if each.text == text)
        name = next(same, f"_aggregate{len(known) + 1}")
        known[name] = aggregate
        return name

    def _partials_of(
        self,
        function: Function,
        argument: Fragment | None,
        condition: Fragment | None,
        *,
        is_distinct: bool,
    ) -> dict[Role, str]:
        if argument and function == "count" and is_distinct and _is_named(argument.node, SOURCE):
            return {"key": SOURCE, "count": self._partial("count", None, condition).name}
        if argument is None and (function != "count" or is_distinct):
            raise CannotCombine(f"`{function}` of `*`", "Name a column.")
        if is_distinct or function.startswith("percentile"):
            value = self._partial("value", argument, condition)
            value.is_matched = True
            value.is_ordered |= not is_distinct
            if is_distinct:
                return {"value": value.name}
            return {"value": value.name, "rows": self._partial("rows").name}
        roles: tuple[Role, ...] = (cast(Role, function),)
        if function == "avg":
            roles = _MEAN
        elif function.startswith(("var", "stddev")):
            roles = (*_MEAN, "var_pop")
        partials = {role: self._partial(role, argument, condition) for role in roles}
        for role, partial in partials.items():
            partial.is_ordered |= role in ("min", "max")
        return {role: partial.name for role, partial in partials.items()}

    def _partial(
        self, role: Role, argument: Fragment | None = None, condition: Fragment | None = None
    ) -> Partial:
        """Adds it, unless the hosts already compute the same."""
        for fragment in filter(None, (argument, condition)):
            allow_list.check_row_level(fragment.node, self._text)
        others = self._plan.with_role(role)
        for other in others:
            pairs = ((other.argument, argument), (other.condition, condition))
            if role != "star" and all((a and a.text) == (b and b.text) for a, b in pairs):
                return other
        partial = Partial(f"_{role}{len(others) + 1}", role, argument, condition)
        self._plan.partials[partial.name] = partial
        return partial

    def _fraction(self, node: exp.Expr) -> float:
        number = self._number(node)
        if number is None or not 0 <= number <= 1:
            raise CannotCombine("this percentile", "Give one fraction from 0 to 1, or a parameter.")
        return float(number)

    def _row_count(self, clause: exp.Expr | None) -> int | None:
        if clause is None:
            return None
        options = clause.args.get("limit_options")
        if options and (options.args.get("percent") or options.args.get("with_ties")):
            raise CannotCombine("a limit with ties or in percent", "Give a number of rows.")
        node = clause.args.get("count") if isinstance(clause, exp.Fetch) else clause.expression
        number = self._number(node) if node else 1
        if number is None or number % 1 or not 0 <= number < 10**15:
            raise CannotCombine(f"this `{clause.key}`", "Give a whole number, or a parameter.")
        return int(number)

    def _number(self, node: exp.Expr) -> Decimal | None:
        if isinstance(node, exp.Placeholder):
            value = value_named(node.name, self._values, "query").value
            return Decimal(str(value)) if type(value) in (int, float, Decimal) else None
        return Decimal(node.name) if isinstance(node, exp.Literal) and node.is_number else None

    def _refuse_star(self, item: Fragment) -> None:
        if item.node.is_star:
            raise CannotCombine("`*` with `distinct` or aggregates", "Name the columns.")

    def _output_name(self, selected: exp.Expr, item: Fragment) -> str:
        """The name that the engine itself would give the column."""
        node = selected.args["alias"] if isinstance(selected, exp.Alias) else selected
        if self._family != "postgres":
            if isinstance(node, exp.Identifier | exp.Column):
                return node.name
            is_count = self._family == "duckdb" and item.text.lower() == "count(*)"
            return "count_star()" if is_count else item.text
        while isinstance(node, exp.Cast | exp.Paren | exp.Collate | exp.Case):
            node = node.args.get("default" if isinstance(node, exp.Case) else "this") or exp.Null()
        if isinstance(node, exp.Identifier | exp.Column):
            return self._folded(node.this if isinstance(node, exp.Column) else node)
        if isinstance(node, exp.AnonymousAggFunc):
            return self._text.calls[int(node.name)].name
        word = re.match(r"(?:cast\b|[\s(])*(\w+)", item.text.lower())
        is_call = isinstance(node, exp.Func) and not isinstance(node, exp.Binary)
        return word[1] if word and (is_call or word[1] == "case") else "?column?"


def _has_aggregate(node: exp.Expr) -> bool:
    return node.find(exp.AnonymousAggFunc) is not None


def _is_named(node: exp.Expr, name: str) -> bool:
    return isinstance(node, exp.Column) and node.name.lower() == name.lower()


def _ambiguous(name: str) -> CannotCombine:
    return CannotCombine(
        f"`{name}`, which may mean an alias or a table's column",
        "Write the expression in its place, or choose another alias.",
    )
