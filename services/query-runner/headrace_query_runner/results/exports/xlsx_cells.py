"""A column as a sheet's cells: numbers and dates where a sheet holds them exactly, else text."""

import sys

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.models.results import ColumnType
from headrace_shared.rows import as_text, type_name
from headrace_shared.rows.infinity import without_infinity
from headrace_shared.rows.strings import concatenate

NUMBER_FORMATS: dict[ColumnType, str] = {
    "date": r"yyyy\-mm\-dd",
    "time": "hh:mm:ss",
    "timestamp": r"yyyy\-mm\-dd\ hh:mm:ss",
    "timestamptz": r"yyyy\-mm\-dd\ hh:mm:ss\Z",
    "integer": "0",  # by default, twelve digits show as 1.23457E+11
}

_EXACT_DIGITS = 15
_MICROSECONDS_A_DAY = 86_400 * 10**6
_SERIAL_OF_1970 = 25_569
_FIRST_TRUE_SERIAL = 61  # 1 March 1900: Excel takes that year for a leap year

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
# XML cannot hold these, so a workbook escapes them as _x0007_.
_NOT_XML = [*(set(map(chr, range(0x20))) - set("\t\n\r")), "\ufffe", "\uffff"]
_ANY_NOT_XML = "[" + "".join(rf"\x{{{ord(char):x}}}" for char in _NOT_XML) + "]"


def cells(values: pa.Array) -> pa.Array:
    return pc.fill_null(_cells(values), "<c/>")


def _cells(values: pa.Array) -> pa.Array:
    kind = type_name(values.type)
    match kind:
        case "text" | "json" | "binary":
            return _text_cells(_escaped(as_text(values)))
        case "boolean":
            return pc.if_else(values, '<c t="b"><v>1</v></c>', '<c t="b"><v>0</v></c>')
        case "float":
            number, is_exact = as_text(values), _is_normal_or_zero(values)
        case "integer" | "decimal":
            number = as_text(values)
            digits = pc.ascii_ltrim(pc.replace_substring(number, ".", ""), "-0")
            digits = pc.ascii_rtrim(digits, "0") if kind == "decimal" else digits
            is_exact = pc.less_equal(pc.binary_length(digits), _EXACT_DIGITS)
        case _:
            number, is_exact = _serials(without_infinity(values))
            is_exact = pc.coalesce(is_exact, values.is_null())  # an infinite date is text
    style = f' s="{list(NUMBER_FORMATS).index(kind) + 1}"' if kind in NUMBER_FORMATS else ""
    numbers = concatenate(f"<c{style}><v>", number, "</v></c>")
    if not is_exact.false_count:
        return numbers
    return pc.if_else(is_exact, numbers, _text_cells(as_text(values)))


def _is_normal_or_zero(floats: pa.Array) -> pa.Array:
    """Excel has no subnormal numbers, and reads one as 0."""
    is_subnormal = pc.and_(pc.less(pc.abs(floats), sys.float_info.min), pc.not_equal(floats, 0))
    return pc.and_not(pc.is_finite(floats), is_subnormal)


def _serials(moments: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Days as a sheet counts them, and whether they are exact: it ends at milliseconds."""
    is_time = pa.types.is_time(moments.type)
    ticks = (moments if is_time else moments.cast(pa.timestamp("us"))).cast(pa.int64())
    is_exact = pc.equal(pc.multiply(pc.divide(ticks, 1000), 1000), ticks)
    days = pc.divide(ticks.cast(pa.float64(), safe=False), float(_MICROSECONDS_A_DAY))
    if not is_time:
        days = pc.add(days, _SERIAL_OF_1970)
        is_exact = pc.and_(is_exact, pc.greater_equal(days, _FIRST_TRUE_SERIAL))
    return days.cast(pa.string()), is_exact


def _text_cells(text: pa.Array) -> pa.Array:
    """An inline string is never read as a formula."""
    return concatenate('<c t="inlineStr"><is><t xml:space="preserve">', text, "</t></is></c>")


def _escaped(text: pa.Array) -> pa.Array:
    text = pc.replace_substring_regex(text, r"_(x[0-9A-Fa-f]{4})", r"_x005F_\1")
    for char, entity in _ENTITIES.items():
        text = pc.replace_substring(text, char, entity)
    if pc.match_substring_regex(text, _ANY_NOT_XML).true_count:
        for char in _NOT_XML:
            text = pc.replace_substring(text, char, f"_x{ord(char):04X}_")
    return text
