"""Encodes each canonical type as text, a whole column at a time."""

import base64
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.models.results import ColumnType
from headrace_shared.rows.infinity import keeping_infinity
from headrace_shared.rows.strings import bytes_of, concatenate, offsets_of
from headrace_shared.rows.types import type_name

# Arrow turns to scientific notation at 1e10. Python and JavaScript write such numbers in full.
_EXPONENTS_WRITTEN_IN_FULL = range(10, 16)
# Arrow writes a decimal in full as long as its first digit is within this many places.
_LARGEST_PLAIN_SCALE = 6


def as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Each value as a string, without quotes. Nulls stay null."""
    if isinstance(column, pa.ChunkedArray):
        return pa.chunked_array([as_text(chunk) for chunk in column.chunks], pa.string())
    if len(column) == 0:
        return pa.array([], pa.string())
    return keeping_infinity(column, _ENCODERS.get(type_name(column.type), _plain))


def _plain(values: pa.Array) -> pa.Array:
    return values.cast(pa.string())


def _floats(values: pa.Array) -> pa.Array:
    text = _plain(values)
    size = pc.abs(values)
    whole = pc.and_(pc.equal(pc.trunc(size), size), pc.less(size, 1e10))
    if whole.true_count:
        text = pc.if_else(whole, concatenate(text, ".0"), text)
    if pc.and_(pc.greater_equal(size, 1e10), pc.less(size, 1e16)).true_count:
        text = _without_small_exponents(text)
    if pc.is_finite(values).false_count:
        text = pc.if_else(pc.is_nan(values), "NaN", pc.replace_substring(text, "inf", "Infinity"))
    return text


def _without_small_exponents(text: pa.Array) -> pa.Array:
    for exponent in _EXPONENTS_WRITTEN_IN_FULL:
        chosen = pc.fill_null(pc.ends_with(text, f"e+{exponent}"), False)
        if not chosen.true_count:
            continue
        mantissas = pc.utf8_slice_codeunits(text.filter(chosen), 0, -len("e+10"))
        digits = pc.replace_substring(pc.ascii_ltrim(mantissas, "-"), ".", "")
        padded = pc.ascii_rpad(digits, exponent + 2, "0")
        in_full = pc.binary_replace_slice(padded, exponent + 1, exponent + 1, ".")
        text = pc.replace_with_mask(text, chosen, _with_sign_of(mantissas, in_full))
    return text


def decimal_text(values: pa.Array) -> pa.Array:
    """Decimals of 128 or 256 bits with every digit, never in scientific notation."""
    scale = values.type.scale
    if 0 <= scale <= _LARGEST_PLAIN_SCALE:
        return _plain(values)
    of_same_width = pa.decimal128 if pa.types.is_decimal128(values.type) else pa.decimal256
    unscaled = _plain(values.view(of_same_width(values.type.precision, 0)))
    if scale < 0:
        return pc.if_else(pc.equal(unscaled, "0"), "0", concatenate(unscaled, "0" * -scale))
    digits = pc.ascii_lpad(pc.ascii_ltrim(unscaled, "-"), scale + 1, "0")
    return _with_sign_of(unscaled, pc.binary_replace_slice(digits, -scale, -scale, "."))


def _with_sign_of(signed: pa.Array, unsigned: pa.Array) -> pa.Array:
    return concatenate(pc.if_else(pc.starts_with(signed, "-"), "-", ""), unsigned)


def _times(values: pa.Array) -> pa.Array:
    return pc.replace_substring(_plain(values), ".000000", "")


def _timestamps(values: pa.Array) -> pa.Array:
    return pc.binary_replace_slice(_times(values), len("2000-01-01"), len("2000-01-01 "), "T")


def _instants(values: pa.Array) -> pa.Array:
    return concatenate(_timestamps(values.view(pa.timestamp("us"))), "Z")


def _base64(values: pa.Array) -> pa.Array:
    # With each value padded to whole groups of three bytes, one call encodes the column.
    lengths = pc.fill_null(pc.binary_length(values), 0).cast(pa.int64())
    missing = pc.subtract(pc.multiply(pc.divide(pc.add(lengths, 2), 3), 3), lengths)
    padding = pa.array([b"", b"\0", b"\0\0"]).take(missing)
    padded = pc.binary_join_element_wise(pc.fill_null(values, b""), padding, b"")
    offsets = pc.multiply(pc.divide(offsets_of(padded), 3), 4).cast(pa.int32())
    data = pa.py_buffer(base64.b64encode(bytes_of(padded)))
    text = pa.Array.from_buffers(pa.string(), len(values), [None, offsets.buffers()[1], data])
    endings = [pc.binary_replace_slice(text, -count, data.size, "=" * count) for count in (1, 2)]
    return pc.if_else(values.is_valid(), pc.choose(missing, text, *endings), None)


_ENCODERS: dict[ColumnType, Callable[[pa.Array], pa.Array]] = {
    "float": _floats,
    "decimal": decimal_text,
    "time": _times,
    "timestamp": _timestamps,
    "timestamptz": _instants,
    "binary": _base64,
    "json": lambda values: values.storage,
}
