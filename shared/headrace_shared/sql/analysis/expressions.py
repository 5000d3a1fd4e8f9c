"""A `derive` expression that is computed for one message at a time."""

import re

from sqlglot import exp

from headrace_shared.sql.analysis.parsed import ParsedSql

_TABLE = "data"
_FIRST_ARGUMENT = re.compile(r'\(\s*"?([\w.]+)"?\s*,')
_ONE_AT_A_TIME = "and a pipeline sees one message at a time"
_REFUSED: dict[type[exp.Expr] | tuple[type[exp.Expr], ...], str] = {
    exp.Window: f"A window function reads other rows, {_ONE_AT_A_TIME}",
    (exp.Select, exp.Pivot): f"A subquery can read other rows, {_ONE_AT_A_TIME}",
    exp.AggFunc: f"An aggregate reads other rows, {_ONE_AT_A_TIME}",
    (exp.Explode, exp.Unnest): "`unnest` gives several rows, and a message is one row",
    (exp.Star, exp.Columns, exp.PositionalColumn): "Messages differ in their fields, so name each",
}
# DuckDB's `try` refuses volatile functions. These have the same types, and fail as they do.
_FAILING = "case when cast('x' as integer) = 0 then null end"
_STEADY = {"error": _FAILING, "rand": "0.5::double", "random": "0.5::double"} | dict.fromkeys(
    ("uuid", "uuidv4", "uuidv7"), "'00000000-0000-7000-8000-000000000000'::uuid"
)


class RowExpression:
    def __init__(self, text: str) -> None:
        self.text = text
        tree = ParsedSql.of_template(f"select (\n{text}\n)").tree
        clauses = [name for name, clause in tree.args.items() if clause] if tree else []
        is_one = tree and clauses == ["expressions"] and len(tree.expressions) == 1
        self._tree: exp.Expr | None = tree.expressions[0] if tree and is_one else None

    def problem(self) -> str | None:
        """Why it cannot be computed from one message. Ask this first."""
        if self._tree is None:
            return "It cannot be read as one SQL expression"
        for node in self._tree.walk():
            for kinds, problem in _REFUSED.items():
                if isinstance(node, kinds):
                    return problem
        if _TABLE in map(str.lower, self.objects()):
            return (
                f"`{_TABLE}.x` could be the field x, or a member of the field `{_TABLE}`. Write x, "
                f'or "{_TABLE}.x" in double quotes'
            )
        return None

    def fields(self) -> set[str]:
        """The names of the fields that it reads."""
        assert self._tree
        names = [each.parts[0] for each in self._tree.find_all(exp.Column)]
        names += [each.this for each in self._tree.find_all(exp.Dot)]  # as in `name.upper()`
        # The parser takes `doc -> 'key'` for a lambda, when it is a function's argument.
        for each in self._tree.find_all(exp.Lambda):
            if not _is_function_of_items(each):
                names += each.expressions
        found = {n.name for n in names if isinstance(n, exp.Identifier) and not _is_variable(n)}
        return found | self._fields_as_units()

    def _fields_as_units(self) -> set[str]:
        """The parser gives `date_trunc(unit, x)` as it gives `date_trunc('unit', x)`."""
        assert self._tree
        units = [each.args.get("unit") for each in self._tree.find_all(exp.Func)]
        names = {unit.name.lower() for unit in units if isinstance(unit, exp.Var)}
        return {name for name in _FIRST_ARGUMENT.findall(self.text) if name.lower() in names}

    def objects(self) -> set[str]:
        """The names whose members it reads, like `shop` in `shop.id`."""
        assert self._tree
        return {each.parts[0].name for each in self._tree.find_all(exp.Column) if each.table}

    def failure_test(self) -> str:
        """An expression that is true for the rows on which this one fails."""
        assert self._tree
        steady = self._tree.transform(_steady)
        text = self.text if steady == self._tree else steady.sql("duckdb")
        return f"try((\n{text}\n) is null) is null"


def _is_function_of_items(node: exp.Lambda) -> bool:
    """Otherwise it is JSON's arrow: its body does not use its parameter."""
    parameters = {each.name.lower() for each in node.expressions}
    used = {each.name.lower() for each in node.this.find_all(exp.Identifier)}
    return bool(node.args.get("colon") or parameters & used)


def _is_variable(name: exp.Identifier) -> bool:
    """Whether a lambda or a list comprehension around it gives the name a value."""
    node: exp.Expr = name
    while parent := node.parent:
        if isinstance(parent, exp.Lambda) and node.arg_key == "this":
            variables = parent.expressions if _is_function_of_items(parent) else []
        elif isinstance(parent, exp.Comprehension) and node.arg_key != "iterator":
            variables = list(filter(None, [parent.expression, parent.args.get("position")]))
        else:
            variables = []
        if any(each.name.lower() == name.name.lower() for each in variables):
            return True
        node = parent
    return False


def _steady(node: exp.Expr) -> exp.Expr:
    if isinstance(node, exp.Func):
        name = node.name if isinstance(node, exp.Anonymous) else node.sql_name()
        if replacement := _STEADY.get(name.lower()):
            return exp.maybe_parse(f"({replacement})", dialect="duckdb")
    return node
