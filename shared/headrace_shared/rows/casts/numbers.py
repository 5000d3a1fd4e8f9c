"""Parses text as numbers. Text that is not a number, or would lose a digit, becomes null."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.rows import DECIMAL_DIGITS, arrow_type
from headrace_shared.rows.strings import matching, only_where

_PLAIN = r"[+-]?(?:\d+\.?\d*|\.\d+)"
_NOT_FINITE = r"(?i:nan|[+-]?inf(?:inity)?)"
_INTEGER_RANGE = [pa.scalar(Decimal(end), arrow_type("decimal")) for end in (-(2**63), 2**63 - 1)]


def integers(text: pa.ChunkedArray) -> pa.ChunkedArray:
    if pc.all(pc.match_substring_regex(text, r"^-?\d{1,18}$"), min_count=0).as_py():
        return text.cast(pa.int64())
    whole, (lowest, highest) = decimals(text, 0), _INTEGER_RANGE
    fits = pc.and_(pc.greater_equal(whole, lowest), pc.less_equal(whole, highest))
    return only_where(fits, whole).cast(pa.int64())


def decimals(text: pa.ChunkedArray, scale: int | None) -> pa.ChunkedArray:
    text = matching(_without_exponents(text), _PLAIN)
    if scale is None:
        scale = _scale_for(text)
    # Arrow counts spare zeros at the end as digits, and overflows on them.
    if _longest(_places(text)) > scale:
        text = pc.replace_substring_regex(text, rf"^\+?(-?)(\d*\.\d{{{scale}}})0+$", r"\10\2")
    fits = pc.and_(
        pc.less_equal(_places(text), scale),
        pc.less_equal(_whole_digits(text), DECIMAL_DIGITS - scale),
    )
    return only_where(fits, text).cast(arrow_type("decimal", scale))


def floats(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """The nearest float. A number that is too large becomes null, not infinity."""
    values = matching(text, rf"{_PLAIN}(?:[eE][+-]?\d{{1,4}})?|{_NOT_FINITE}").cast(pa.float64())
    overflowed = pc.and_(pc.is_inf(values), pc.match_substring_regex(text, r"\d"))
    return only_where(pc.invert(overflowed), values)


def _without_exponents(text: pa.ChunkedArray) -> pa.ChunkedArray:
    chosen = pc.fill_null(pc.match_substring_regex(text, rf"^{_PLAIN}[eE][+-]?\d\d?$"), False)
    if not pc.any(chosen).as_py():
        return text
    in_full = [format(Decimal(number), "f") for number in text.filter(chosen).to_pylist()]
    return pc.replace_with_mask(text, chosen.combine_chunks(), pa.array(in_full, pa.string()))


def _scale_for(text: pa.ChunkedArray) -> int:
    """Ignores numbers that no decimal can hold, so that only they are lost."""
    places, whole = _places(text), _whole_digits(text)
    needed = _places(pc.ascii_rtrim(text, "0"))
    possible = pc.less_equal(pc.add(whole, needed), DECIMAL_DIGITS)
    room = DECIMAL_DIGITS - _longest(whole.filter(possible))
    return min(_longest(places.filter(possible)), room)


def _places(text: pa.ChunkedArray) -> pa.ChunkedArray:
    point = pc.find_substring(text, ".")
    return pc.if_else(pc.less(point, 0), 0, pc.subtract(pc.binary_length(text), pc.add(point, 1)))


def _whole_digits(text: pa.ChunkedArray) -> pa.ChunkedArray:
    digits = pc.ascii_ltrim(text, "+-0")
    point = pc.find_substring(digits, ".")
    return pc.if_else(pc.less(point, 0), pc.binary_length(digits), point)


def _longest(lengths: pa.ChunkedArray) -> int:
    return int(pc.max(lengths).as_py() or 0)
