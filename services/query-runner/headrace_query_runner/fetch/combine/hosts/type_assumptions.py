"""The types that columns must not have, if a translated query is to keep its meaning.

`a - b` is the same everywhere for numbers, but not for dates. Only a host knows which they are.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date

from sqlglot import exp

from headrace_query_runner.fetch.combine.hosts.portable import MATCHING
from headrace_query_runner.fetch.combine.planning.plan import ORDERING
from headrace_shared.sql.binding.statements import Value

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
ISO_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?")
_TIMESTAMPS = frozenset({"timestamp", "timestamptz"})
_TEMPORAL = _TIMESTAMPS | {"date", "time"}
_NO_NUMBERS = _TEMPORAL | {"text", "boolean", "binary", "json"}
_PASS_ON = (exp.Paren, exp.Coalesce, exp.Nullif, exp.Case, exp.If, exp.Lower, exp.Upper)


@dataclass(frozen=True)
class Assumption:
    operation: exp.Expr
    operand: exp.Expr
    is_not: frozenset[str]


def assumptions_of(
    tree: exp.Expr, values: Mapping[str, Value], *, has_sqlite: bool
) -> Iterator[Assumption]:
    for node in tree.find_all(exp.Add, exp.Sub, exp.Case, *MATCHING, *ORDERING):
        if isinstance(node, exp.Case):
            operands = [node.this, *(each.this for each in node.args["ifs"])] if node.this else []
        else:
            operands = list(node.iter_expressions())
        constants = [each for operand in operands for each in _constants(operand.unnest(), values)]
        if isinstance(node, exp.Add | exp.Sub):
            is_not = _NO_NUMBERS
        elif constants:
            is_not = frozenset().union(*(_misread(c, node, has_sqlite) for c in constants))
        else:  # each engine would use its own collation, which only a join may
            is_not = frozenset() if _is_join(node) else frozenset({"text"})
        leaves = (leaf for operand in operands for leaf in _leaves(operand))
        for leaf in leaves if is_not else ():
            is_constant = isinstance(leaf, exp.Literal | exp.Placeholder | exp.Cast)
            is_checked = is_not is _NO_NUMBERS and is_constant and not leaf.is_number
            if isinstance(leaf, exp.Column) or is_checked:
                yield Assumption(node, leaf, is_not)


def _constants(node: exp.Expr, values: Mapping[str, Value]) -> list[object]:
    if isinstance(node, exp.Cast):
        node = node.this
    if isinstance(node, exp.Placeholder):
        value = values[node.name].value if node.name in values else None
        return list(value[:1000]) if isinstance(value, tuple) else [value]
    return [node.to_py()] if isinstance(node, exp.Literal | exp.Boolean | exp.Null) else []


def _misread(constant: object, comparison: exp.Expr, has_sqlite: bool) -> frozenset[str]:
    """The types that engines compare with this constant in different ways."""
    if not isinstance(constant, str | date):
        return frozenset()
    if ISO_TIMESTAMP.match(str(constant)):
        return frozenset({"date"})
    if not ISO_DATE.fullmatch(str(constant)):
        return _TEMPORAL if re.match(r"\d", str(constant)) else frozenset()
    # SQLite compares them as text, in which midnight comes after its date.
    is_from_or_before = isinstance(comparison, exp.GTE | exp.LT) and comparison.this.find(
        exp.Column
    )
    return _TIMESTAMPS if has_sqlite and not is_from_or_before else frozenset()


def _is_join(node: exp.Expr) -> bool:
    if not isinstance(node, exp.EQ):
        return False
    tables = {column.table for column in node.find_all(exp.Column)}
    return len(tables) > 1 or isinstance(node.find_ancestor(exp.Join, exp.Select), exp.Join)


def _leaves(operand: exp.Expr) -> Iterator[exp.Expr]:
    """Looks through whatever passes a value on with its type."""

    def is_condition(node: exp.Expr) -> bool:
        return isinstance(node.parent, exp.If | exp.Case) and node.arg_key == "this"

    def stops(node: exp.Expr) -> bool:
        return not isinstance(node, _PASS_ON) or (node is not operand and is_condition(node))

    nodes = operand.walk(prune=stops)
    return (node for node in nodes if node is operand or not is_condition(node))
