"""An expression over keys and aggregates as DuckDB SQL, typed as the query's engine types it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal

from sqlglot import exp

from headrace_query_runner.fetch.combine.merge.arithmetic import (
    QUOTIENT_SCALE,
    TEMPORAL,
    Arithmetic,
    Term,
    Unsupported,
    cast,
)
from headrace_shared.rows import DECIMAL_DIGITS
from headrace_shared.sql.binding.placeholders import value_named
from headrace_shared.sql.binding.statements import Value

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
_UNITS = ("year", "month", "week", "day", "hour", "minute", "second")


class Compiler:
    """`atom` gives the term for a key or an aggregate, by its name in the plan."""

    def __init__(
        self, arithmetic: Arithmetic, atom: Callable[[str], Term], values: Mapping[str, Value]
    ) -> None:
        self._engine, self._family = arithmetic.engine, arithmetic.engine.family
        self._atom, self._values = atom, values
        self._math = arithmetic

    def term(self, node: exp.Expr) -> Term:
        """Raises `Unsupported` with the innermost node that has no rule."""
        try:
            rules = (
                self._value,
                self._choice,
                self._time,
                self._operation,
                self._function,
                self._condition,
            )
            return next(filter(None, (rule(node) for rule in rules)))
        except Unsupported as error:
            raise Unsupported(*(error.args or [node])) from None

    def _value(self, node: exp.Expr) -> Term | None:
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
                return Term(exp.Literal.string(node.name).sql("duckdb"), "text", constant=node.name)
            case exp.Literal():
                return self._number(node.name, is_float="e" in node.name.lower())
            case exp.Placeholder():
                return self._parameter(node.name)
            case exp.Cast() if not isinstance(node, exp.TryCast):
                return self._cast(self.term(node.this), node.to)
        return None

    def _choice(self, node: exp.Expr) -> Term | None:
        match node:
            case exp.Coalesce():
                terms = self._math.alike(*map(self.term, [node.this, *node.expressions]))
                return self._math.one_of(
                    f"coalesce({', '.join(each.sql for each in terms)})", terms
                )
            case exp.Nullif():
                equal = self._compared("=", node.this, node.expression)
                term = self.term(node.this)
                return replace(term, sql=f"if({equal}, null, {term.sql})", sort_key=None)
            case exp.If():
                return self._case(None, [node], node.args.get("false"))
            case exp.Case():
                return self._case(node.this, node.args["ifs"], node.args.get("default"))
            case exp.Greatest() | exp.Least():
                terms = self._math.alike(*map(self.term, [node.this, *node.expressions]))
                if any(term.kind == "text" for term in terms):
                    raise Unsupported
                sql = f"{node.key}({', '.join(term.sql for term in terms)})"
                any_null = " or ".join(f"{term.sql} is null" for term in terms)
                return self._math.one_of(
                    sql if self._engine.is_strict else f"if({any_null}, null, {sql})", terms
                )
        return None

    def _time(self, node: exp.Expr) -> Term | None:
        if self._family == "sqlite":  # its dates are text
            return None
        match node:
            case exp.CurrentDate() | exp.CurrentTimestamp() | exp.Anonymous(this="now") if (
                not node.expressions
            ):
                now = Term("now()", "timestamptz")
                self._math.require_zone_for(now)
                if isinstance(node, exp.CurrentDate):
                    return cast(now, "date")
                return cast(now, "timestamp") if self._family == "mysql" else now
            case exp.DateDiff() if self._family == "mysql":
                days = [cast(self.term(each), "date").sql for each in (node.this, node.expression)]
                return Term(f"({' - '.join(days)})", "integer")
            case exp.Add() | exp.Sub() if isinstance(node.right, exp.Interval):
                return self._shifted(node, node.left, node.right.this, node.right.text("unit"))
            case exp.DateAdd() | exp.DateSub() if self._family == "mysql":
                return self._shifted(node, node.this, node.expression, node.text("unit"))
        return None

    def _shifted(self, node: exp.Expr, time: exp.Expr, count: exp.Expr, unit: str) -> Term:
        start, unit = self.term(time), unit.lower().removesuffix("s")
        is_digits = count.is_string and count.name.isdigit()  # as in `interval '3' day`
        steps = Term(count.name, "integer") if is_digits else self.term(count)
        if start.kind not in TEMPORAL or steps.kind != "integer" or unit not in _UNITS:
            raise Unsupported
        self._math.require_zone_for(start)
        sign = "-" if isinstance(node, exp.Sub | exp.DateSub) else "+"
        kind = "timestamp" if start.kind == "date" else start.kind
        shifted = Term(f"({start.sql} {sign} interval ({steps.sql}) {unit})", kind)
        stays_a_date = self._family == "mysql" and start.kind == "date" and unit in _UNITS[:4]
        return cast(shifted, "date") if stays_a_date else shifted

    def _operation(self, node: exp.Expr) -> Term | None:
        match node:
            case exp.Add() | exp.Sub():
                operator = "+" if isinstance(node, exp.Add) else "-"
                return self._math.add(operator, self.term(node.left), self.term(node.right))
            case exp.Mul():
                return self._math.multiply(self.term(node.left), self.term(node.right))
            case exp.Div():
                return self._math.divide(self.term(node.left), self.term(node.right))
            case exp.Mod():
                return self._math.remainder(self.term(node.left), self.term(node.right))
            case exp.Neg() | exp.Abs():
                term = self._math.number(self.term(node.this))
                return replace(term, sql=f"({'abs' if node.key == 'abs' else '-'}({term.sql}))")
        return None

    def _function(self, node: exp.Expr) -> Term | None:
        match node:
            case exp.Round():
                return self._math.round(self.term(node.this), _digits(node.args.get("decimals")))
            case exp.Floor() | exp.Ceil() if not (node.args.get("decimals") or node.args.get("to")):
                term = self._math.number(self.term(node.this))
                if term.kind == "integer":
                    is_float = self._engine.is_strict
                    return cast(term, "float") if is_float else term
                return Term(f"{node.key}({term.sql})", term.kind, is_loose=term.is_loose)
            case exp.Sqrt():
                sql = cast(self._math.number(self.term(node.this)), "float").sql
                negative = "error('square root of a negative number')"
                otherwise = negative if self._family == "postgres" else "null"
                guarded = f"if({sql} < 0, {otherwise}, sqrt({sql}))"
                return Term(f"sqrt({sql})" if self._family == "duckdb" else guarded, "float")
            case exp.Pow():
                base, power = (
                    self._math.operand(self.term(each)) for each in (node.this, node.expression)
                )
                return Term(f"pow({cast(base, 'float').sql}, {cast(power, 'float').sql})", "float")
        return None

    def _condition(self, node: exp.Expr) -> Term:
        def test(each: exp.Expr) -> str:
            return self._math.condition(self.term(each))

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
                sql = " or ".join(
                    self._compared("in", node.this, each) for each in node.expressions
                )
            case exp.Binary() if type(node) in _COMPARISONS:
                sql = self._compared(_COMPARISONS[type(node)], node.left, node.right)
            case _:
                raise Unsupported
        return Term(f"({sql})", "boolean")

    def _compared(self, operator: str, left: exp.Expr, right: exp.Expr) -> str:
        first = self._comparable(self.term(left))
        listed = self._values.get(right.name) if isinstance(right, exp.Placeholder) else None
        if operator == "in" and listed and isinstance(listed.value, tuple):
            if first.kind != listed.type or not first.is_exact or first.kind == "decimal":
                raise Unsupported
            return f"{first.sql} in ({{{{ {right.name} }}}})"
        a, b = self._math.alike(first, self._comparable(self.term(right)))
        if a.kind == b.kind == "text":
            columns = [term for term in (a, b) if term.constant is None]
            by_order = operator in (">", ">=", "<", "<=")
            is_known = (c.is_exact and (not by_order or c.sort_key == c.sql) for c in columns)
            if not (columns and all(is_known)):
                raise Unsupported
        return f"({a.sql} {'=' if operator == 'in' else operator} {b.sql})"

    def _comparable(self, term: Term) -> Term:
        if self._family == "sqlite" and term.kind in TEMPORAL:  # it compares them as text
            sql = f"{cast(term, 'timestamp').sql if term.kind != 'date' else term.sql}::text"
            return Term(sql, "text", sort_key=sql)
        return self._math.operand(term) if term.is_single else self._math.returned(term)

    def _case(self, subject: exp.Expr | None, ifs: list[exp.If], default: exp.Expr | None) -> Term:
        results = [*(each.args["true"] for each in ifs), default or exp.Null()]
        terms = self._math.alike(*map(self.term, results))
        tests = (
            self._compared("=", subject, each.this)
            if subject
            else self._math.condition(self.term(each.this))
            for each in ifs
        )
        whens = (f"when {test} then {term.sql}" for test, term in zip(tests, terms, strict=False))
        return self._math.one_of(f"(case {' '.join(whens)} else {terms[-1].sql} end)", terms)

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
        if value.type == "text":
            return Term(sql, "text", constant=value.value or "")
        if value.type == "decimal" and self._family != "sqlite":
            scale = len(f"{value.value or 0:f}".partition(".")[2]) if value.value else 0
            return cast(Term(sql, "text"), "decimal", scale)
        if value.type == "decimal":
            return replace(cast(Term(sql, "text"), "float"), is_loose=True)
        return Term(sql, value.type)

    def _cast(self, term: Term, to: exp.DataType) -> Term:
        if to.is_type("date") and term.kind in (*TEMPORAL, "text") and self._family != "sqlite":
            self._math.alike(
                term, Term("null", "date")
            )  # refuses a text that is not plainly a date
            return cast(term, "date")
        term = cast(term, "integer") if term.kind == "boolean" else self._math.number(term)
        if to.is_type(*exp.DataType.SIGNED_INTEGER_TYPES):
            truncates = self._family == "sqlite" and term.kind != "integer"
            whole = replace(term, sql=f"trunc({term.sql})") if truncates else term
            return Term(cast(whole, "integer").sql, "integer")
        if to.is_type("double") or (to.is_type("float") and self._family == "sqlite"):
            return Term(cast(term, "float").sql, "float")
        if to.is_type("float") and self._engine.is_strict:
            return Term(f"{term.sql}::float::text::double", "float", is_single=True)
        if not to.is_type("decimal") or self._family == "sqlite":
            raise Unsupported
        if to.expressions:
            scale = _digits(to.expressions[1].this) if len(to.expressions) > 1 else 0
        elif self._family == "postgres":
            scale = QUOTIENT_SCALE if term.kind == "float" else term.scale
        else:
            scale = 3 if self._family == "duckdb" else 0
        return self._math.to_decimal(term, scale)


def _digits(node: exp.Expr | None) -> int:
    if node is not None and not (node.is_int and abs(node.to_py()) < DECIMAL_DIGITS):
        raise Unsupported
    return int(node.to_py()) if node else 0
