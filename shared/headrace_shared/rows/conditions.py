"""Evaluates a `Condition` on a column, for a source's filters and a rollup's `where`."""

import json
from base64 import b64decode
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.models.results import NUMBERS
from headrace_shared.models.sources.filters import ORDERINGS, Operator
from headrace_shared.rows import DECIMAL_DIGITS, as_text, type_name
from headrace_shared.rows.casts import cast_or_null, lost_values
from headrace_shared.rows.infinity import keeping_infinity

Values: TypeAlias = pa.ChunkedArray

# Arrow's regular expressions are RE2's, which take linear time whatever the pattern.
SEARCHES = {
    "contains": pc.match_substring,
    "starts_with": pc.starts_with,
    "matches": pc.match_substring_regex,
}
HAS_OFFSET = r":\d.*[Z+-]"
"""Matches a timestamp's text if it has a UTC offset."""
# Holds any integer and any decimal, whatever its scale.
_ANY_NUMBER = pa.decimal256(2 * DECIMAL_DIGITS, DECIMAL_DIGITS)


class TypeMismatch(ValueError):
    """An operand cannot be compared with its column. The message is for a user."""


def evaluate(
    name: str, column: Values, op: Operator, operands: Sequence[Any], time_zone: str | None = None
) -> Values:
    """Never null: on a null, only `is_null` is true. Raises `TypeMismatch`, whatever the rows."""
    if op == "is_null":
        return column.is_null()
    if op == "in":
        operands = [operand for operand in operands if operand is not None]
    if None in operands:
        return pa.chunked_array([pa.repeat(False, len(column))])
    if op in SEARCHES:
        return SEARCHES[op](as_text(column), operands_as_text(operands)[0].as_py()).fill_null(False)
    if op in ORDERINGS:
        _refuse_ordering_as_text(name, column, operands)
    elif column.type == pa.json_():  # text also matches the same JSON string
        operands = [
            *operands,
            *(json.dumps(o, ensure_ascii=False) for o in operands if type(o) is str),
        ]
    return compare(op, *to_common_type(name, column, operands, time_zone))


def pattern_problem(pattern: str) -> str | None:
    """Why `matches` cannot take this regular expression. None if it can."""
    try:
        pc.match_substring_regex("", pattern)
    except ValueError as error:
        return f"{error}. Use RE2's syntax, or `contains` for literal text"
    return None


def compare(op: Operator, column: Values, given: Values) -> Values:
    """For an ordering or an equality, with operands of the column's own type."""
    match op:
        case "lt" | "le":
            truth = _precedes(column, given[0], or_equals=op == "le")
        case "gt" | "ge":
            truth = _precedes(given[0], column, or_equals=op == "ge")
        case "between":
            truth = pc.and_(
                _precedes(given[0], column, or_equals=True),
                _precedes(column, given[1], or_equals=True),
            )
        case _:
            is_among = pc.is_in(for_equality(column), for_equality(given).combine_chunks())
            truth = pc.and_not(column.is_valid(), is_among) if op == "ne" else is_among
    return truth.fill_null(False)


def _precedes(low: Any, high: Any, *, or_equals: bool) -> Values:
    """NaN comes after every number and equals itself, as in PostgreSQL and DuckDB."""
    truth = (pc.less_equal if or_equals else pc.less)(low, high)
    if low.type != pa.float64():
        return truth
    by_nan = pc.is_nan(high) if or_equals else pc.and_not(pc.is_nan(high), pc.is_nan(low))
    return pc.or_(truth, by_nan)


def for_equality(column: Values) -> Values:
    """Arrow cannot hash JSON, and hashes a float's bits, which differ between 0.0 and -0.0."""
    if column.type == pa.float64():
        return pc.if_else(pc.is_nan(column), float("nan"), pc.add(column, 0.0))
    return as_text(column) if column.type == pa.json_() else column


def operands_as_text(operands: Sequence[Any]) -> Values:
    return pa.chunked_array([[_as_text(operand) for operand in operands]], pa.string())


def _as_text(operand: Any) -> str | None:
    if isinstance(operand, bool):
        return str(operand).lower()
    if isinstance(operand, date):
        return operand.isoformat()
    return None if operand is None else str(operand)


def to_common_type(
    name: str, column: Values, operands: Sequence[Any], time_zone: str | None = None
) -> tuple[Values, Values]:
    """The column and the operands in a type that rounds neither, ready to be compared."""
    kind = type_name(column.type)
    text = operands_as_text(
        [int(o) if isinstance(o, bool) and kind in NUMBERS else o for o in operands]
    )
    match kind:
        case "text" | "json":
            if any(isinstance(operand, datetime) for operand in operands):
                raise _not_text(name, text[0])  # one instant can be written in many ways
            return as_text(column), text
        case "binary":
            return column, _each_as(pa.binary(), _decoded, name, "base64 value", text)
        case "integer" | "decimal":
            return _exact_numbers(name, column, text)
        case "date" | "timestamp":
            if time_zone is None and pc.any(pc.match_substring_regex(text, HAS_OFFSET)).as_py():
                raise TypeMismatch(
                    f"Column '{name}' is a {kind}, with no time zone, and the value has one. Name "
                    "a `time_zone`, leave the zone out, or cast the column to timestamptz."
                )
            kind = "timestamp"
            column = keeping_infinity(column, lambda finite: finite.cast(pa.timestamp("us")))
    given = cast_or_null(text, kind, time_zone=time_zone or "UTC")
    if refused := lost_values(text, given):
        raise _does_not_fit(name, kind, refused[0].as_py())
    return column, given


def _refuse_ordering_as_text(name: str, column: Values, operands: Sequence[Any]) -> None:
    """As text, 10 is less than 9."""
    if type_name(column.type) in ("text", "json"):
        for operand in operands:
            if isinstance(operand, int | float | Decimal):
                raise _not_text(name, _as_text(operand))


def _exact_numbers(name: str, column: Values, text: Values) -> tuple[Values, Values]:
    kind = type_name(column.type)
    alike = cast_or_null(text, kind, scale=column.type.scale if kind == "decimal" else None)
    if not lost_values(text, alike):
        return column, alike
    return column.cast(_ANY_NUMBER), _each_as(_ANY_NUMBER, _finite, name, "number", text)


def _finite(text: str) -> Decimal:
    if not (number := Decimal(text)).is_finite() or abs(number.adjusted()) > DECIMAL_DIGITS:
        raise ValueError
    return number


def _decoded(text: str) -> bytes:
    return b64decode(text, validate=True)


def _each_as(
    kind: pa.DataType, parse: Callable[[str], object], name: str, noun: str, text: Values
) -> Values:
    values = []
    for each in text.to_pylist():
        try:
            values.append(pa.scalar(parse(each), kind))
        except (ValueError, ArithmeticError):
            raise _does_not_fit(name, noun, each) from None
    return pa.chunked_array([pa.array(values, kind)])


def _not_text(name: str, value: object) -> TypeMismatch:
    return TypeMismatch(
        f"Column '{name}' is text, and the value {value} is not. Give the value as text, or cast "
        "the column first."
    )


def _does_not_fit(name: str, noun: str, value: str) -> TypeMismatch:
    return TypeMismatch(
        f"The value '{value[:100]}' is not a {noun} that column '{name}' can hold. Change the "
        "value, or cast the column first."
    )
