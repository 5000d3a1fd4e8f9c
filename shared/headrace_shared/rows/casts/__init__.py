"""Casts a column. Only values that the new type cannot hold become null.

Arrow's own casts stop at the first bad value, read `0x1f` as 31 and let a long decimal wrap
around. So each value is cast via its text, which is checked before Arrow reads it.
"""

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.models.results import NUMBERS, ColumnType
from headrace_shared.rows import arrow_type, as_text, type_name
from headrace_shared.rows.casts import numbers, temporal
from headrace_shared.rows.infinity import parsing_infinity

_TRUE = pa.array(["true", "t", "yes", "y", "on"])
_FALSE = pa.array(["false", "f", "no", "n", "off"])


def cast_or_null(
    column: pa.ChunkedArray, to: ColumnType, *, scale: int | None = None, time_zone: str = "UTC"
) -> pa.ChunkedArray:
    """Without a `scale`, a decimal gets as many places as the values have."""
    kind = type_name(column.type)
    if kind == to and scale is None:
        return column
    if to == "text":
        return as_text(column)
    if kind == "boolean" and to in NUMBERS:
        column = column.cast(pa.int64())
    text = pc.utf8_trim_whitespace(as_text(column))
    match to:
        case "integer":
            return numbers.integers(text)
        case "decimal":
            return numbers.decimals(text, scale)
        case "float":
            return numbers.floats(text)
        case "boolean":
            return _booleans(text)
        case "time":
            return temporal.parse(text, to, time_zone)
        case "date" | "timestamp" | "timestamptz":
            return parsing_infinity(text, lambda finite: temporal.parse(finite, to, time_zone))
        case _:
            return pa.chunked_array([pa.nulls(len(column), arrow_type(to))])


def lost_values(before: pa.ChunkedArray, after: pa.ChunkedArray) -> pa.ChunkedArray:
    """The values that a conversion turned into null."""
    if before.null_count == after.null_count:
        return before.slice(0, 0)
    return before.filter(pc.and_(before.is_valid(), after.is_null()))


def _booleans(text: pa.ChunkedArray) -> pa.ChunkedArray:
    word = pc.ascii_lower(text)
    is_true = pc.or_(pc.is_in(word, _TRUE), pc.match_substring_regex(word, r"^1(\.0*)?$"))
    is_false = pc.or_(pc.is_in(word, _FALSE), pc.match_substring_regex(word, r"^0(\.0*)?$"))
    return pc.if_else(pc.or_(is_true, is_false), is_true, None)
