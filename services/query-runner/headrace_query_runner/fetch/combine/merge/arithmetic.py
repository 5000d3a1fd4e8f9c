"""The arithmetic of the query's engine, as DuckDB SQL.

DuckDB would divide integers and decimals as floats, and round where `case` mixes two scales.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from headrace_query_runner.fetch.combine.engines import (
    CannotCombine,
    Engine,
    sqlite_rounds_printed_digits,
)
from headrace_query_runner.fetch.combine.hosts.type_assumptions import ISO_DATE, ISO_TIMESTAMP
from headrace_shared.models.results import NUMBERS, ColumnType
from headrace_shared.rows import DECIMAL_DIGITS

QUOTIENT_SCALE = 16
MYSQL_EXTRA_SCALE = 4  # the default of div_precision_increment
_MAX_SQL_LENGTH = 200_000
TEMPORAL = ("date", "timestamp", "timestamptz")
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
    constant: str | None = None
    """The value of a text literal or parameter."""
    is_single: bool = False
    """A float of single precision, which is here the double that prints the same."""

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
    def __init__(self, engine: Engine, knows_zone: bool) -> None:
        self.engine = engine
        self._family = engine.family
        self._knows_zone = knows_zone

    def returned(self, term: Term) -> Term:
        if term.kind == "boolean" and not self.engine.is_strict:
            return self.number(term)
        if term.shown_scale is None or term.kind != "decimal":
            return term
        return cast(replace(term, shown_scale=None), "decimal", term.shown_scale)

    def number(self, term: Term) -> Term:
        if term.kind == "null" or (term.kind == "boolean" and not self.engine.is_strict):
            return cast(term, "integer")
        if term.kind not in NUMBERS:
            raise Unsupported
        return term

    def operand(self, term: Term) -> Term:
        """As arithmetic and comparisons see a number."""
        return Term(f"{term.sql}::float::double", "float") if term.is_single else self.number(term)

    def to_decimal(self, term: Term, scale: int) -> Term:
        """Except in DuckDB, a float counts as the digits that it prints with."""
        if term.kind == "float" and self._family != "duckdb":
            term = Term(f"printf('%.15g', {term.sql})", "text")
        return Term(cast(term, "decimal", scale).sql, "decimal", scale)

    def condition(self, term: Term) -> str:
        return term.sql if term.kind == "boolean" else f"({self.number(term).sql} <> 0)"

    def alike(self, *terms: Term) -> list[Term]:
        """The terms in one type."""
        kinds = {term.kind for term in terms} - {"null"}
        if len(kinds) > 1 and kinds - {"text"} <= set(TEMPORAL):
            self.require_zone_for(*terms)
            forms = (ISO_DATE,) if "date" in kinds else (ISO_DATE, ISO_TIMESTAMP)
            for text in (term.constant for term in terms if term.kind == "text"):
                if not any(form.fullmatch(text or "") for form in forms):
                    raise Unsupported
            return list(terms)  # DuckDB reads these literals as the engines do
        if len(kinds) <= 1 and not kinds & set(NUMBERS):
            return list(terms)
        numbers = list(map(self.number, terms))
        kind = max((term.kind for term in numbers), key=NUMBERS.index)
        scale, shown = max(term.scale for term in numbers), _shown_scale(max, *numbers)
        return [replace(cast(term, kind, scale), shown_scale=shown) for term in numbers]

    def require_zone_for(self, *terms: Term) -> None:
        """Call this before an instant meets a date or a local time."""
        if not self._knows_zone and any(term.kind == "timestamptz" for term in terms):
            raise CannotCombine("a local date or time in no one zone", "Name a `time_zone`.")

    def one_of(self, sql: str, terms: Sequence[Term]) -> Term:
        """The result of SQL that returns one of these terms, which are alike."""
        typed = [term for term in terms if term.kind != "null"] or terms
        return Term(
            sql,
            next((term for term in typed if term.kind != "text"), typed[0]).kind,
            terms[0].scale,
            terms[0].shown_scale,
            is_loose=any(term.is_loose for term in terms) or self._family == "sqlite",
            is_exact=False,
        )

    def add(self, operator: str, left: Term, right: Term) -> Term:
        if operator == "-" and left.kind == right.kind == "date" and self.engine.is_strict:
            return Term(f"({left.sql} - {right.sql})", "integer")
        if left.kind == "date" and right.kind == "integer" and self.engine.is_strict:
            return Term(f"({left.sql} {operator} {right.sql}::integer)", "date")
        a, b = self.alike(self.operand(left), self.operand(right))
        is_loose = _is_loose(left, right)
        return Term(f"({a.sql} {operator} {b.sql})", a.kind, a.scale, a.shown_scale, is_loose)

    def multiply(self, left: Term, right: Term) -> Term:
        left, right = self.operand(left), self.operand(right)
        kind = max(left.kind, right.kind, key=NUMBERS.index)
        a, b = (cast(term, kind, term.scale) for term in (left, right))
        shown = _shown_scale(sum, a, b)
        return Term(f"({a.sql} * {b.sql})", kind, a.scale + b.scale, shown, _is_loose(left, right))

    def divide(self, left: Term, right: Term) -> Term:
        left, right = self.operand(left), self._divisor(self.operand(right))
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
            return Term(self._rounded_float(term, digits), "float")
        rounded = Term(f"round({term.sql}, {digits})", term.kind, min(term.scale, max(digits, 0)))
        if self._family == "postgres" or (self._family == "mysql" and term.kind == "decimal"):
            return cast(rounded, "decimal", max(digits, 0))
        return rounded

    def _rounded_float(self, term: Term, digits: int) -> str:
        if self._family == "duckdb" or (self._family == "sqlite" and not digits):
            return f"round({term.sql}, {digits})"
        if self._family == "mysql" or not digits:
            return f"(round_even({term.sql} * 1e{digits}, 0) / 1e{digits})"
        if self._family == "sqlite" and not sqlite_rounds_printed_digits():
            term = Term(f"printf('%.25g', {term.sql})", "text")
        return f"round({self.to_decimal(term, max(digits, 0)).sql}, {digits})::double"

    def _divisor(self, term: Term) -> Term:
        if not self.engine.is_strict:
            return replace(term, sql=f"nullif({term.sql}, 0)")
        if term.kind == "float" and self._family == "postgres":
            return replace(term, sql=f"if({term.sql} = 0, error('division by zero'), {term.sql})")
        return term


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
