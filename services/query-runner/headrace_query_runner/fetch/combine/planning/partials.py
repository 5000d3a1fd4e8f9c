"""Splits each aggregate into the partials that hosts compute, and that can be merged."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import cast, get_args

from sqlglot import exp

from headrace_query_runner.fetch.combine.engines import CannotCombine
from headrace_query_runner.fetch.combine.planning import allow_list
from headrace_query_runner.fetch.combine.planning.plan import (
    Aggregate,
    Function,
    Partial,
    Plan,
    Role,
)
from headrace_query_runner.fetch.combine.planning.query_text import (
    Call,
    Fragment,
    QueryText,
    quoted,
)
from headrace_query_runner.fetch.union import SOURCE_COLUMN
from headrace_shared.sql.binding.placeholders import value_named
from headrace_shared.sql.binding.statements import Value

MAX_PARTIALS = 200
MAX_VALUE_SETS = 20
"""Each makes the hosts read their tables once more."""
_SPLIT_IT = "Split the query, and join the sources."

FUNCTIONS: dict[str, Function] = {name: name for name in get_args(Function)} | {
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


class Partials:
    """Adds partials and aggregates to a plan."""

    def __init__(self, plan: Plan, text: QueryText, values: Mapping[str, Value]) -> None:
        self._plan, self._text, self._values = plan, text, values

    def aggregate(self, call: Call) -> str:
        """Gives its name in the plan."""
        text = self._text.text(call.span)
        function = (self._text.engine.family == "mysql" and _IN_MYSQL.get(call.name)) or FUNCTIONS[
            call.name
        ]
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
            or re.search(
                r"\border\s+by\b",
                "".join(self._text.outline[each.start : each.end] for each in call.arguments),
            )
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
        if (
            argument
            and function == "count"
            and is_distinct
            and is_named(argument.node, SOURCE_COLUMN)
        ):
            return {"key": SOURCE_COLUMN, "count": self.partial("count", None, condition).name}
        if argument is None and (function != "count" or is_distinct):
            raise CannotCombine(f"`{function}` of `*`", "Name a column.")
        if is_distinct or function.startswith("percentile"):
            value = self.partial("value", argument, condition)
            value.is_matched = True
            value.is_ordered |= not is_distinct
            if is_distinct:
                return {"value": value.name}
            return {"value": value.name, "rows": self.partial("rows").name}
        roles: tuple[Role, ...] = (cast(Role, function),)
        if function == "avg":
            roles = _MEAN
        elif function.startswith(("var", "stddev")):
            roles = (*_MEAN, "var_pop")
        partials = {role: self.partial(role, argument, condition) for role in roles}
        for role, partial in partials.items():
            partial.is_ordered |= role in ("min", "max")
        return {role: partial.name for role, partial in partials.items()}

    def partial(
        self, role: Role, argument: Fragment | None = None, condition: Fragment | None = None
    ) -> Partial:
        """Adds it, unless the hosts already compute the same."""
        others = self._plan.with_role(role)
        for other in others:
            pairs = ((other.argument, argument), (other.condition, condition))
            if role != "star" and all((a and a.text) == (b and b.text) for a, b in pairs):
                return other
        if len(self._plan.partials) == MAX_PARTIALS:
            raise CannotCombine(f"more than {MAX_PARTIALS} columns from each host", _SPLIT_IT)
        if role == "value" and len(others) == MAX_VALUE_SETS:
            construct = f"distinct values and percentiles of more than {MAX_VALUE_SETS} expressions"
            raise CannotCombine(construct, _SPLIT_IT)
        for fragment in filter(None, (argument, condition)):
            allow_list.check_row_level(fragment.node, self._text)
        partial = Partial(f"_{role}{len(others) + 1}", role, argument, condition)
        self._plan.partials[partial.name] = partial
        return partial

    def _fraction(self, node: exp.Expr) -> float:
        number = number_of(node, self._values)
        if number is None or not 0 <= number <= 1:
            raise CannotCombine("this percentile", "Give one fraction from 0 to 1, or a parameter.")
        return float(number)


def number_of(node: exp.Expr, values: Mapping[str, Value]) -> Decimal | None:
    """The value of a literal or a parameter."""
    if isinstance(node, exp.Placeholder):
        value = value_named(node.name, values, "query").value
        return Decimal(str(value)) if type(value) in (int, float, Decimal) else None
    return Decimal(node.name) if isinstance(node, exp.Literal) and node.is_number else None


def is_named(node: exp.Expr, name: str) -> bool:
    return isinstance(node, exp.Column) and node.name.lower() == name.lower()
