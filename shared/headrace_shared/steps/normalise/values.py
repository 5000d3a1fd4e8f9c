"""The steps that change a column's values and keep its type."""

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.models.results import NUMBERS
from headrace_shared.models.sources.steps import (
    ChangeText,
    ColumnStep,
    FillNulls,
    Pad,
    Replace,
    Round,
)
from headrace_shared.rows import DECIMAL_DIGITS, arrow_type, type_name
from headrace_shared.rows.casts import cast_or_null, lost_values
from headrace_shared.rows.conditions import operands_as_text
from headrace_shared.sql.binding.placeholders import resolved
from headrace_shared.steps.base import StepContext, StepFailed, is_all_null, quoted
from headrace_shared.steps.operands import literals

_TEXT_CHANGES = {"trim": pc.utf8_trim_whitespace, "upper": pc.utf8_upper, "lower": pc.utf8_lower}
_HALF_AWAY_FROM_ZERO = "half_towards_infinity"
_WHOLE_FLOATS_FROM = 2.0**52


def change(column: pa.ChunkedArray, step: ColumnStep, context: StepContext) -> pa.ChunkedArray:
    if isinstance(step, FillNulls):
        return _fill_nulls(column, step, context)
    if is_all_null(column):
        return column
    if isinstance(step, Round):
        return _round(column, step)
    if column.type != pa.string():
        raise _wrong_type(column, step, "text")
    if isinstance(step, Replace):
        growth = len(step.replacement.encode()) - len(step.find.encode())
        context.check_size(growth * pc.sum(pc.count_substring(column, step.find)).as_py())
        return pc.replace_substring(column, step.find, step.replacement)
    if isinstance(step, Pad):
        context.check_size(len(column) * step.length * len(step.padding.encode()))
        pad = pc.utf8_lpad if step.side == "left" else pc.utf8_rpad
        return pad(column, step.length, step.padding)
    assert isinstance(step, ChangeText)
    return _TEXT_CHANGES[step.op](column)


def _fill_nulls(column: pa.ChunkedArray, step: FillNulls, context: StepContext) -> pa.ChunkedArray:
    operands = resolved([step.value], context.values)
    if operands == [None]:
        return column
    kind, given = type_name(column.type), literals(operands)
    if kind == "text" and is_all_null(column):
        kind, column = type_name(given.type), column.cast(given.type)
    scale = column.type.scale if kind == "decimal" else None
    typed = cast_or_null(given, kind, scale=scale, time_zone=context.time_zone or "UTC")
    filling = operands_as_text(operands) if kind == "text" else typed
    if lost_values(given, filling):
        raise StepFailed(
            "type_mismatch",
            f"Column '{step.column}' is {kind}, and cannot hold {quoted(given)} exactly. Change "
            "the value, or cast the column first.",
        )
    context.check_size(column.null_count * filling.nbytes)
    return pc.fill_null(column, filling[0])


def _round(column: pa.ChunkedArray, step: Round) -> pa.ChunkedArray:
    kind = type_name(column.type)
    if kind not in NUMBERS:
        raise _wrong_type(column, step, "decimal")
    if kind == "float":
        # A float too large to have this digit is left alone: scaling could change it or overflow.
        has_digit = pc.less(pc.abs(column), _WHOLE_FLOATS_FROM / 10.0**step.digits)
        rounded = _round_as_printed(pc.if_else(has_digit, column, 0.0), step.digits)
        return pc.if_else(has_digit, pc.add(rounded, 0.0), column)
    if step.digits >= (column.type.scale if kind == "decimal" else 0):
        return column
    if kind == "decimal":
        # Arrow reports an overflow only in the last value, and gives 0 for any other.
        column = column.cast(pa.decimal256(2 * DECIMAL_DIGITS, column.type.scale))
    try:
        rounded = pc.round(column, step.digits, _HALF_AWAY_FROM_ZERO)
        return rounded.cast(arrow_type(kind, max(step.digits, 0)))
    except pa.ArrowInvalid:
        raise StepFailed(
            "cast_failed", f"Rounding makes a value of '{step.column}' too large for its type."
        ) from None


def _round_as_printed(floats: pa.ChunkedArray, digits: int) -> pa.ChunkedArray:
    """Rounds 1.005 up, although the nearest float is slightly below 1.005."""
    scale, unscale = (pc.multiply, pc.divide) if digits >= 0 else (pc.divide, pc.multiply)
    size, factor = pc.abs(floats), 10.0 ** abs(digits)
    below = pc.floor(scale(size, factor))
    goes_up = pc.greater_equal(size, unscale(pc.add(below, 0.5), factor))
    rounded = unscale(pc.if_else(goes_up, pc.add(below, 1.0), below), factor)
    return pc.multiply(rounded, pc.sign(floats))


def _wrong_type(column: pa.ChunkedArray, step: ColumnStep, needed: str) -> StepFailed:
    return StepFailed(
        "type_mismatch",
        f"Column '{step.column}' is {type_name(column.type)}. Cast it first, with "
        f'{{"op": "cast", "column": "{step.column}", "type": "{needed}"}}.',
    )
