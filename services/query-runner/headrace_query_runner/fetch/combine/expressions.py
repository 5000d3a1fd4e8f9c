"""An expression over keys and aggregates as DuckDB SQL, with the arithmetic of the query's engine.

DuckDB would divide integers and decimals as floats, and round where `case` mixes two scales.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal

from sqlglot import exp

from headrace_query_runner.fetch.combine.engines import CannotCombine, Engine
from headrace_query_runner.query.placeholders import value_named
from headrace_query_runner.query.statements import Value
from headrace_shared.models.results import NUMBERS, ColumnType
from headrace_shared.rows import DECIMAL_DIGITS

QUOTIENT_SCALE = 16
MYSQL_EXTRA_SCALE = 4  # the default of div_precision_increment
_MAX_SQL_LENGTH = 200_000
_COMPARISONS: dict[type[exp.Expr], str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.NullSafeEQ: "is not distinct from",
    exp.NullSafeNEQ: "is distinct from",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.LT: "<",
    exp.LTE: "<=",
}
_TEMPORAL = ("date", "timestamp", "timestamptz")
_SQL_TYPES = {"integer": "hugeint", "float": "double"}


@dataclass(frozen=True)
class Term:
    sql: str
    kind: ColumnType | Literal["null"]
    scale: int = 0
    shown_scale: int | None = None
    """MySQL computes with more digits than it returns or compares."""
    is_loose: bool = False
    """The engine might hold it as an integer, so `/` might truncate."""
    is_exact: bool = True
    """For text: whether equal values are identical."""
    sort_key: str | None = None
    """For text whose collation is known."""

    def __post_init__(self) -> None:
        if len(self.sql) > _MAX_SQL_LENGTH:
            raise CannotCombine("an expression that is nested so deeply", "Simplify it.")
        if self.scale > DECIMAL_DIGITS - 2:
            raise too_many_digits()


def too_many_digits() -> CannotCombine:
    return CannotCombine(
        f"arithmetic that needs more than {DECIMAL_DIGITS} digits",
        "Round the averages and quotients in it, or cast them to floats.",
    )


class Unsupported(Exception):
    """An expression that the merge has no rule for."""


class Arithmetic:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._family = engine.family

    def returned(self, term: Term) -> Term:
        if term.kind == "boolean" and not self._engine.is_strict:
            return self.number(term)
        if term.shown_scale is None or term.kind != "decimal":
            return term
        return cast(replace(term, shown_scale=None), "decimal", term.shown_scale)

    def number(self, term: Term) -> Term:
        if term.kind == "null" or (term.kind == "boolean" and not self._engine.is_strict):
            return cast(term, "integer")
        if term.kind not in NUMBERS:
            raise Unsupported
        return term

    def condition(self, term: Term) -> str:
        return term.sql if term.kind == "boolean" else f"({self.number(term).sql} <> 0)"

    def alike(self, *terms: Term) -> list[Term]:
        """The terms in one type."""
        kinds = {term.kind for term in terms} - {"null"}
        if len(kinds) > 1 and kinds - {"text"} <= set(_TEMPORAL):
            return list(terms)  # DuckDB reads a literal as a date, as the engines do
        if len(kinds) <= 1 and not kinds & set(NUMBERS):
            return list(terms)
        numbers = list(map(self.number, terms))
        kind = max((term.kind for term in numbers), key=NUMBERS.index)
        scale, shown = max(term.scale for term in numbers), _shown_scale(max, *numbers)
        return [replace(cast(term, kind, scale), shown_scale=shown) for term in numbers]

    def one_of(self, sql: str, terms: Sequence[Term]) -> Term:
        """The result of SQL that returns one of these terms, which are alike."""
        kinds = [term.kind for term in terms if term.kind != "null"] or ["null"]
        return Term(
            sql,
            next((kind for kind in kinds if kind != "text"), kinds[0]),
            terms[0].scale,
            terms[0].shown_scale,
            is_loose=any(term.is_loose for term in terms) or self._family == "sqlite",
            is_exact=False,
        )

    def add(self, operator: str, left: Term, right: Term) -> Term:
        if operator == "-" and left.kind == right.kind == "date" and self._engine.is_strict:
            return Term(f"({left.sql} - {right.sql})", "integer")
        a, b = self.alike(self.number(left), self.number(right))
        is_loose = _is_loose(left, right)
        return Term(f"({a.sql} {operator} {b.sql})", a.kind, a.scale, a.shown_scale, is_loose)

    def multiply(self, left: Term, right: Term) -> Term:
        left, right = self.number(left), self.number(right)
        kind = max(left.kind, right.kind, key=NUMBERS.index)
        a, b = (cast(term, kind, term.scale) for term in (left, right))
        shown = _shown_scale(sum, a, b)
        return Term(f"({a.sql} * {b.sql})", kind, a.scale + b.scale, shown, _is_loose(left, right))

    def divide(self, left: Term, right: Term) -> Term:
        left, right = self.number(left), self._divisor(self.number(right))
        kinds = {left.kind, right.kind}
        truncates = self._family in ("postgres", "sqlite")
        if truncates and _is_loose(left, right) and kinds != {"integer"}:
            raise CannotCombine(
                "a division that may be between integers",
                "The database would then drop the remainder. Multiply one side by 1.0.",
            )
        if truncates and kinds == {"integer"}:
            return Term(f"({left.sql} // {right.sql})", "integer")
        if "float" in kinds or self._family in ("sqlite", "duckdb"):
            return Term(f"({cast(left, 'float').sql} / {cast(right, 'float').sql})", "float")
        return self.decimal_quotient(left, right)

    def decimal_quotient(self, left: Term, right: Term) -> Term:
        scale = max(QUOTIENT_SCALE, left.scale)
        # DuckDB checks the declared widths, so the dividend may not claim more than it can use.
        width = DECIMAL_DIGITS - scale + left.scale - right.scale
        if width <= left.scale:
            raise too_many_digits()
        divisor = cast(right, "decimal", right.scale).sql
        sql = f"decimal_division({left.sql}::decimal({width}, {left.scale}), {divisor}, {scale})"
        shown = _shown(left) + MYSQL_EXTRA_SCALE if self._family == "mysql" else None
        return Term(sql, "decimal", scale, shown)

    def remainder(self, left: Term, right: Term) -> Term:
        a, b = self.alike(self.number(left), self.number(right))
        if a.kind == "float":
            raise Unsupported
        return replace(a, sql=f"({a.sql} % {self._divisor(b).sql})")

    def round(self, term: Term, digits: int) -> Term:
        term = cast(self.number(term), "float") if self._family == "sqlite" else self.number(term)
        digits = max(digits, 0) if self._family == "sqlite" else digits
        if term.kind == "float":
            function = "round_even" if self._engine.rounds_floats_to_even else "round"
            return Term(f"{function}({term.sql}, {digits})", "float")
        rounded = Term(f"round({term.sql}, {digits})", term.kind, min(term.scale, max(digits, 0)))
        if self._family == "postgres" or (self._family == "mysql" and term.kind == "decimal"):
            return cast(rounded, "decimal", max(digits, 0))
        return rounded

    def _divisor(self, term: Term) -> Term:
        if not self._engine.is_strict:
            return replace(term, sql=f"nullif({term.sql}, 0)")
        if term.kind == "float" and self._family == "postgres":
            return replace(term, sql=f"if({term.sql} = 0, error('division by zero'), {term.sql})")
        return term


class Compiler:
    """`atom` gives the term for a key or an aggregate, by its name in the plan."""

    def __init__(
        self, engine: Engine, atom: Callable[[str], Term], values: Mapping[str, Value]
    ) -> None:
        self._engine, self._family = engine, engine.family
        self._atom, self._values = atom, values
        self.arithmetic = Arithmetic(engine)

    def term(self, node: exp.Expr) -> Term:
        """Raises `Unsupported` with the innermost node that has no rule."""
        try:
            return self._value(node) or self._calculation(node) or self._condition(node)
        except Unsupported as error:
            raise Unsupported(*(error.args or [node])) from None

    def _value(self, node: exp.Expr) -> Term | None:
        math = self.arithmetic
        match node:
            case exp.Column():
                return self._atom(node.name)
            case exp.Paren():
                return self.term(node.this)
            case exp.Null():
                return Term("null", "null")
            case exp.Boolean():
                return Term(str(node.this).lower(), "boolean")
            case exp.Literal() if node.is_string:
                return Term(exp.Literal.string(node.name).sql("duckdb"), "text")
            case exp.Literal():
                return self._number(node.name, is_float="e" in node.name.lower())
            case exp.Placeholder():
                return self._parameter(node.name)
            case exp.Cast():
                return self._cast(self.term(node.this), node.to)
            case exp.Coalesce():
                terms = math.alike(*map(self.term, [node.this, *node.expressions]))
                return math.one_of(f"coalesce({', '.join(each.sql for each in terms)})", terms)
            case exp.Nullif():
                equal = self._compared("=", node.this, node.expression)
                term = self.term(node.this)
                return replace(term, sql=f"if({equal}, null, {term.sql})", sort_key=None)
            case exp.If():
                return self._case(None, [node], node.args.get("false"))
            case exp.Case():
                return self._case(node.this, node.args["ifs"], node.args.get("default"))
            case exp.Greatest() | exp.Least():
                terms = math.alike(*map(self.term, [node.this, *node.expressions]))
                if any(term.kind == "text" for term in terms):
                    raise Unsupported
                sql = f"{node.key}({', '.join(term.sql for term in terms)})"
                any_null = " or ".join(f"{term.sql} is null" for term in terms)
                return math.one_of(
                    sql if self._engine.is_strict else f"if({any_null}, null, {sql})", terms
                )
        return None

    def _calculation(self, node: exp.Expr) -> Term | None:
        math = self.arithmetic
        match node:
            case exp.Add() | exp.Sub():
                operator = "+" if isinstance(node, exp.Add) else "-"
                return math.add(operator, self.term(node.left), self.term(node.right))
            case exp.Mul():
                return math.multiply(self.term(node.left), self.term(node.right))
            case exp.Div():
                return math.divide(self.term(node.left), self.term(node.right))
            case exp.Mod():
                return math.remainder(self.term(node.left), self.term(node.right))
            case exp.Neg() | exp.Abs():
                term = math.number(self.term(node.this))
                return replace(term, sql=f"({'abs' if node.key == 'abs' else '-'}({term.sql}))")
            case exp.Round():
                return math.round(self.term(node.this), _digits(node.args.get("decimals")))
            case exp.Floor() | exp.Ceil() if not (node.args.get("decimals") or node.args.get("to")):
                term = math.number(self.term(node.this))
                if term.kind == "integer":
                    is_float = self._engine.is_strict
                    return cast(term, "float") if is_float else term
                return Term(f"{node.key}({term.sql})", term.kind, is_loose=term.is_loose)
            case exp.Sqrt():
                sql = cast(math.number(self.term(node.this)), "float").sql
                negative = "error('square root of a negative number')"
                otherwise = negative if self._family == "postgres" else "null"
                guarded = f"if({sql} < 0, {otherwise}, sqrt({sql}))"
                return Term(f"sqrt({sql})" if self._family == "duckdb" else guarded, "float")
            case exp.DateDiff() if self._family == "mysql":
                days = [cast(self.term(each), "date").sql for each in (node.this, node.expression)]
                return Term(f"({' - '.join(days)})", "integer")
        return None

    def _condition(self, node: exp.Expr) -> Term:
        def test(each: exp.Expr) -> str:
            return self.arithmetic.condition(self.term(each))

        match node:
            case exp.And() | exp.Or():
                sql = f"{test(node.left)} {node.key} {test(node.right)}"
            case exp.Not():
                sql = f"not {test(node.this)}"
            case exp.Is() if isinstance(node.expression, exp.Null | exp.Boolean):
                is_null = isinstance(node.expression, exp.Null)
                subject = self.term(node.this).sql if is_null else test(node.this)
                sql = (
                    f"{subject} is {'not ' * bool(node.args.get('negate'))}{node.expression.sql()}"
                )
            case exp.Between() if not node.args.get("symmetric"):
                low = self._compared(">=", node.this, node.args["low"])
                sql = f"{low} and {self._compared('<=', node.this, node.args['high'])}"
            case exp.In() if node.expressions:
                sql = " or ".join(self._compared("=", node.this, each) for each in node.expressions)
            case exp.Binary() if type(node) in _COMPARISONS:
                sql = self._compared(_COMPARISONS[type(node)], node.left, node.right)
            case _:
                raise Unsupported
        return Term(f"({sql})", "boolean")

    def _compared(self, operator: str, left: exp.Expr, right: exp.Expr) -> str:
        terms = [self.term(left), self.term(right)]
        a, b = self.arithmetic.alike(*(self.arithmetic.returned(term) for term in terms))
        if a.kind == b.kind == "text":
            is_equality = operator not in (">", ">=", "<", "<=")
            if not (is_equality and a.is_exact and b.is_exact and (a.sort_key or b.sort_key)):
                raise Unsupported
        return f"({a.sql} {operator} {b.sql})"

    def _case(self, subject: exp.Expr | None, ifs: list[exp.If], default: exp.Expr | None) -> Term:
        results = [*(each.args["true"] for each in ifs), default or exp.Null()]
        terms = self.arithmetic.alike(*map(self.term, results))
        tests = (
            self._compared("=", subject, each.this)
            if subject
            else self.arithmetic.condition(self.term(each.this))
            for each in ifs
        )
        whens = (f"when {test} then {term.sql}" for test, term in zip(tests, terms, strict=False))
        return self.arithmetic.one_of(f"(case {' '.join(whens)} else {terms[-1].sql} end)", terms)

    def _number(self, text: str, *, is_float: bool) -> Term:
        if text.isdigit():
            return Term(text, "integer")
        if self._family == "sqlite" or (is_float and self._family != "postgres"):
            return Term(f"({text})::double", "float")
        digits = f"{Decimal(text):f}"
        return cast(Term(f"'{digits}'", "text"), "decimal", len(digits.partition(".")[2]))

    def _parameter(self, name: str) -> Term:
        value, sql = value_named(name, self._values, "query"), f"{{{{ {name} }}}}"
        if isinstance(value.value, tuple):
            raise Unsupported
        if value.type == "decimal" and self._family != "sqlite":
            scale = len(f"{value.value or 0:f}".partition(".")[2]) if value.value else 0
            return cast(Term(sql, "text"), "decimal", scale)
        if value.type == "decimal":
            return replace(cast(Term(sql, "text"), "float"), is_loose=True)
        return Term(sql, value.type)

    def _cast(self, term: Term, to: exp.DataType) -> Term:
        if to.is_type("date") and term.kind in (*_TEMPORAL, "text") and self._family != "sqlite":
            return cast(term, "date")
        term = cast(term, "integer") if term.kind == "boolean" else self.arithmetic.number(term)
        if to.is_type(*exp.DataType.SIGNED_INTEGER_TYPES):
            truncates = self._family == "sqlite" and term.kind != "integer"
            whole = replace(term, sql=f"trunc({term.sql})") if truncates else term
            return Term(cast(whole, "integer").sql, "integer")
        if to.is_type("double") or (to.is_type("float") and self._family == "sqlite"):
            return Term(cast(term, "float").sql, "float")
        if not to.is_type("decimal") or self._family == "sqlite":
            raise Unsupported
        if to.expressions:
            scale = _digits(to.expressions[1].this) if len(to.expressions) > 1 else 0
        elif self._family == "postgres":
            scale = QUOTIENT_SCALE if term.kind == "float" else term.scale
        else:
            scale = 3 if self._family == "duckdb" else 0
        return Term(cast(term, "decimal", scale).sql, "decimal", scale)


def cast(term: Term, kind: ColumnType | Literal["null"], scale: int = 0) -> Term:
    scale = scale if kind == "decimal" else 0
    if (term.kind, term.scale) == (kind, scale):
        return term
    name = (
        f"decimal({DECIMAL_DIGITS}, {scale})" if kind == "decimal" else _SQL_TYPES.get(kind, kind)
    )
    return Term(f"{term.sql}::{name}", kind, scale, term.shown_scale, term.is_loose)


def _shown(term: Term) -> int:
    return term.scale if term.shown_scale is None else term.shown_scale


def _shown_scale(choose: Callable[[list[int]], int], *terms: Term) -> int | None:
    if all(term.shown_scale is None for term in terms):
        return None
    return choose(list(map(_shown, terms)))


def _is_loose(*terms: Term) -> bool:
    """One operand that is surely no integer makes the result none."""
    return any(t.is_loose for t in terms) and all(t.is_loose or t.kind == "integer" for t in terms)


def _digits(node: exp.Expr | None) -> int:
    if node is not None and not (node.is_int and abs(node.to_py()) < DECIMAL_DIGITS):
        raise Unsupported
    return int(node.to_py()) if node else 0
