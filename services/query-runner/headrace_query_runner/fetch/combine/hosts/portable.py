"""Rewrites a query's fragments for members of another engine, where that keeps their meaning."""

import re
from collections.abc import Mapping

from sqlglot import exp

from headrace_query_runner.fetch.combine.engines import CannotCombine, Engine
from headrace_query_runner.fetch.combine.planning.plan import ORDERING
from headrace_query_runner.fetch.combine.planning.query_text import as_written, quoted
from headrace_shared.sql.binding.statements import Value

MATCHING = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In, exp.Nullif, exp.Like)
_SAME_EVERYWHERE = {
    *MATCHING,
    *ORDERING,
    *(exp.Column, exp.Identifier, exp.Star, exp.Literal, exp.Null, exp.Boolean, exp.Placeholder),
    *(exp.Paren, exp.Alias, exp.And, exp.Or, exp.Not, exp.Is, exp.Case, exp.If, exp.Coalesce),
    *(exp.Add, exp.Sub, exp.Mul, exp.Neg, exp.Abs),
    *(exp.With, exp.CTE, exp.Select, exp.Union, exp.Subquery, exp.TableAlias),
    *(exp.From, exp.Join, exp.Table, exp.Where),
}
# SQLite has no dates, changes only the case of ASCII letters, and ignores case in `like`.
_SAME_EXCEPT_IN_SQLITE = (exp.Lower, exp.Upper, exp.Like, exp.Extract, exp.Cast, exp.DataType)
# MariaDB and MySQL each read only their own comment.
_EXACT_COLLATION = "/*M! utf8mb4_nopad_bin */ /*!80017 utf8mb4_0900_bin */"
_DATE_PARTS = {"YEAR", "QUARTER", "MONTH", "DAY", "HOUR", "MINUTE"}
_DATE_OR_NUMBER = re.compile(r"[-+.\d]+(?: [\d:.]+)?")


class Translator:
    def __init__(
        self, written_for: Engine, engine: Engine, connection_type: str, values: Mapping[str, Value]
    ) -> None:
        self._from, self._to = written_for, engine
        self._connection_type = connection_type
        self._values = values

    def sql(self, tree: exp.Expr) -> str:
        """Raises `CannotCombine`."""
        for node in tree.walk() if self._from.family != self._to.family else ():
            if not self._means_the_same(node):
                construct = node.parent if self._is_text(node) and node.parent else node
                raise other_meaning(construct, self._from, self._connection_type)
        tree = exp.Paren(this=tree.copy())  # so that even its root can be replaced
        for node in list(tree.find_all(exp.Literal, exp.Placeholder)):
            node.replace(self._constant(node))
        return str(tree.this.sql(self._to.family))

    def _means_the_same(self, node: exp.Expr) -> bool:
        if isinstance(node, _SAME_EXCEPT_IN_SQLITE):
            return "sqlite" not in (self._from.family, self._to.family) and _is_plain(node)
        if isinstance(node, exp.Var):
            return node.name.upper() in _DATE_PARTS
        if isinstance(node, exp.Join) and node.side == "FULL":
            return self._to.family != "mysql"
        if self._is_text(node):
            compared = _comparison_of(node)
            if isinstance(compared, ORDERING) or (node.is_string and "\\" in node.name):
                return False
            return compared is None or self._from.family != "mysql"  # which would ignore case
        return type(node) in _SAME_EVERYWHERE

    def _is_text(self, node: exp.Expr) -> bool:
        if isinstance(node, exp.Placeholder) and (value := self._values.get(node.name)):
            items = value.value if isinstance(value.value, tuple) else [value.value]
            texts = [item for item in items if isinstance(item, str)]
        else:
            texts = [node.name] if node.is_string else []
        return not all(map(_DATE_OR_NUMBER.fullmatch, texts))

    def _constant(self, node: exp.Expr) -> exp.Expr:
        constant = as_written(node.copy())
        if not (
            self._to.family == "mysql" != self._from.family
            and self._is_text(node)
            and _comparison_of(node)
        ):
            return constant
        # After a list this follows its last item, which decides the collation of all.
        return exp.Collate(this=constant, expression=exp.Var(this=_EXACT_COLLATION))


def other_meaning(node: exp.Expr, written_for: Engine, connection_type: str) -> CannotCombine:
    sql = node.transform(as_written).sql(written_for.family)
    return CannotCombine(
        f"{quoted(sql)} on a fleet of several engines",
        f"It may mean something else on {connection_type}. Give those members SQL of their own in "
        f"`queries.{connection_type}`.",
    )


def _comparison_of(constant: exp.Expr) -> exp.Expr | None:
    node = constant
    while isinstance(node.parent, exp.Paren | exp.Lower | exp.Upper | exp.Coalesce):
        node = node.parent
    is_case_label = isinstance(node.parent, exp.If) and node.arg_key == "this"
    return node.parent if is_case_label or isinstance(node.parent, MATCHING + ORDERING) else None


def _is_plain(node: exp.Expr) -> bool:
    target = node.to if isinstance(node, exp.Cast) else node
    return not isinstance(target, exp.DataType) or target.is_type("date")
