"""The SQL that aggregates one compared value for each key, and tests whether the sources differ."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations

import pyarrow as pa

from headrace_shared.models.checks.compare import ComparedValue


@dataclass(frozen=True)
class Side:
    """One source. `n2` is the number of rows that side 2 has for a key, `v0_2` its first value."""

    number: int
    unverifiable_sql: str = "false"
    """True for a key that the source's missing rows could affect."""
    rows_are_valid: bool = False

    @property
    def is_unverifiable(self) -> str:
        return f"unverifiable{self.number}"

    def surely_has(self, min_rows: int) -> str:
        is_certain = f"({self.rows_are_valid} or not {self.is_unverifiable})"
        return f"(n{self.number} >= {min_rows} and {is_certain})"


def any_of(conditions: Iterable[str]) -> str:
    return f"({' or '.join(conditions) or 'false'})"


class ValueSql:
    """An average is kept as its sum `v` and its count `c`, so that nothing is divided."""

    def __init__(self, number: int, definition: ComparedValue, kind: pa.DataType) -> None:
        self.number = number
        self._definition = definition
        self._aggregate = definition.aggregate
        self._is_float = kind == pa.float64()
        # DuckDB rounds where it has to choose between two scales, so it is never given two.
        self._exact = f"decimal(38, {getattr(kind, 'scale', 0)})"

    def aggregates(self, side: Side) -> list[str]:
        # Not `filter`, for which DuckDB needs memory by the square of the number of columns.
        column = f"case when side = {side.number} then v{self.number} end"
        # A sum of floats depends on their order, which differs between sources and between runs.
        total = f"sum({column} order by {column})" if self._is_float else f"sum({column})"
        calls = {None: f"any_value({column})", "distinct": f"count(distinct {column})"}
        calls |= {"sum": total, "avg": total}
        call = calls.get(self._aggregate, f"{self._aggregate}({column})")
        count = [f"count({column}) as {self._count(side)}"]
        return [f"{call} as {self._of(side)}", *count * (self._aggregate == "avg")]

    def shown(self, side: Side) -> str:
        """Null for an absent key, and for a repeated one that has no single value."""
        has_one = f"n{side.number} > 0" if self._aggregate else f"n{side.number} = 1"
        divided = f" / {self._count(side)}" if self._aggregate == "avg" else ""
        return f"case when {has_one} then {self._of(side)}{divided} end"

    def differs(self, sides: Sequence[Side], *, surely: bool) -> str:
        """Tests every pair, because being within a tolerance is not transitive."""
        return any_of(
            f"(not {a.is_unverifiable} and not {b.is_unverifiable} and {self._differs(a, b)})"
            if surely
            else f"({self._differs(a, b)})"
            for a, b in combinations(sides, 2)
        )

    def _differs(self, one: Side, other: Side) -> str:
        a, b, unit = self._of(one), self._of(other), "1"
        has_tolerance = self._definition.tolerance or self._definition.relative_tolerance
        if not self._is_float and (has_tolerance or self._aggregate == "avg"):
            a, b = f"{a}::{self._exact}", f"{b}::{self._exact}"
        if self._aggregate == "avg" and self._is_float:
            a, b = f"({a} / {self._count(one)})", f"({b} / {self._count(other)})"
        elif self._aggregate == "avg":  # both multiplied by both counts; a null keeps the other
            m, n = (f"greatest({self._count(side)}, 1)" for side in (one, other))
            a, b, unit = f"({a} * {n})", f"({b} * {m})", f"({m} * {n})"
        return f"""case when n{one.number} = 0 or n{other.number} = 0 then false
            when {a} is not distinct from {b} then false
            else not coalesce({self._is_within_tolerance(a, b, unit)}, false) end"""

    def _is_within_tolerance(self, a: str, b: str, unit: str) -> str:
        allowances = [
            (self._definition.tolerance, unit),
            (self._definition.relative_tolerance, f"greatest(abs({a}), abs({b}))"),
        ]
        given = [(tolerance, size) for tolerance, size in allowances if tolerance]
        if self._is_float:
            # As floats, 1.01 - 1.00 is over 0.01. So allow for rounding error, but never for more
            # than a thousandth of the tolerance.
            noise = f"'{sys.float_info.epsilon!r}'::double * (abs({a}) + abs({b}))"
            limits = [f"'{tolerance!r}'::double * {size}" for tolerance, size in given]
            within = any_of(
                f"abs({a} - {b}) <= {limit} + least({noise}, {limit} / 1000)" for limit in limits
            )
            return f"(isfinite({a}) and isfinite({b}) and {within})"
        fractions = [(Fraction(repr(tolerance)), size) for tolerance, size in given]
        return any_of(
            f"abs({a} - {b}) * {t.denominator}::decimal(38) "
            f"<= {size}::{self._exact} * {t.numerator}::decimal(38)"
            for t, size in fractions
        )

    def _of(self, side: Side) -> str:
        return f"v{self.number}_{side.number}"

    def _count(self, side: Side) -> str:
        return f"c{self.number}_{side.number}"
