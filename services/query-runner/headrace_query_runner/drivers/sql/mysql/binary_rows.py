"""The rows of a prepared statement, spelled as the text protocol would, but with nothing rounded.

https://dev.mysql.com/doc/dev/mysql-server/latest/page_protocol_binary_resultset.html
"""

import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pymysql.constants import FIELD_TYPE, FLAG

from headrace_query_runner.drivers.sql.mysql.packets import HEADER_BYTES, cell_bounds
from headrace_query_runner.drivers.values.wire_rows import Positions, cells

LARGEST_DECLARED_SCALE = 30

_NUMBERS = {
    FIELD_TYPE.TINY: "<i1",
    FIELD_TYPE.SHORT: "<i2",
    FIELD_TYPE.YEAR: "<i2",
    FIELD_TYPE.INT24: "<i4",
    FIELD_TYPE.LONG: "<i4",
    FIELD_TYPE.LONGLONG: "<i8",
    FIELD_TYPE.FLOAT: "<f4",
    FIELD_TYPE.DOUBLE: "<f8",
}
_DATE, _DATETIME = b"0000-00-00", b"0000-00-00 00:00:00.000000"
_MOMENTS = {
    **dict.fromkeys((FIELD_TYPE.DATE, FIELD_TYPE.NEWDATE), _DATE),
    **dict.fromkeys((FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP), _DATETIME),
}
_MOMENT_PARTS = np.dtype("<u2, u1, u1, u1, u1, u1, <u4")
_MOMENT_DIGITS = [(0, 4), (5, 7), (8, 10), (11, 13), (14, 16), (17, 19), (20, 26)]
_TIME = struct.Struct("<?IBBBI")
_UNUSED_NULL_BITS = 2


def columns_of_rows(
    fields: Sequence[Any], buffer: bytearray, starts: Positions, count: int
) -> Iterator[pa.Array]:
    """A row is a zero, a bit for each null, and the cells that are not null."""
    data = np.frombuffer(buffer, np.uint8)
    null_bits = starts + HEADER_BYTES + 1
    position = null_bits + (count + _UNUSED_NULL_BITS + 7) // 8
    for bit, field in enumerate(fields, _UNUSED_NULL_BITS):
        nulls = data[null_bits + bit // 8] & (1 << bit % 8) != 0
        if layout := _NUMBERS.get(field.type_code):
            kind = np.dtype(layout.replace("i", "u") if field.flags & FLAG.UNSIGNED else layout)
            numbers = _bytes_at(data, position, kind.itemsize).view(kind)[:, 0]
            position = np.where(nulls, position, position + kind.itemsize)
            yield _spelled_numbers(pa.array(numbers, mask=nulls), field).view(pa.binary())
            continue
        first, end = position.copy(), position.copy()
        first[~nulls], end[~nulls] = cell_bounds(data, position[~nulls])
        position = end
        if template := _MOMENTS.get(field.type_code):
            yield _spelled_moments(data, first, end, nulls, template)
        elif field.type_code == FIELD_TYPE.TIME:
            times = cells(buffer, first, end, nulls).dictionary_encode()
            spelled = [_spelled_time(each, field.scale) for each in times.dictionary.to_pylist()]
            yield pa.array(spelled, pa.binary()).take(times.indices)
        else:
            yield cells(buffer, first, end, nulls)


def _bytes_at(data: NDArray[np.uint8], first: Positions, width: int) -> NDArray[np.uint8]:
    return data.take(first[:, None] + np.arange(width), mode="clip")


def _spelled_numbers(numbers: pa.Array, field: Any) -> pa.Array:
    """Each float gets the fewest digits that tell it from every other."""
    if field.type_code != FIELD_TYPE.DOUBLE or field.scale > LARGEST_DECLARED_SCALE:
        return numbers.cast(pa.string())
    places = [None if each is None else f"{each:.{field.scale}f}" for each in numbers.to_pylist()]
    return pa.array(places, pa.string())


def _spelled_moments(
    data: NDArray[np.uint8],
    first: Positions,
    end: Positions,
    nulls: NDArray[np.bool_],
    template: bytes,
) -> pa.Array:
    """The server leaves out the parts at the end that are zero."""
    width = _MOMENT_PARTS.itemsize
    sent = _bytes_at(data, first, width) * (np.arange(width) < (end - first)[:, None])
    parts = sent.view(_MOMENT_PARTS)[:, 0]
    text = np.tile(np.frombuffer(_DATETIME, np.uint8), (len(first), 1))
    for number, (start, stop) in enumerate(_MOMENT_DIGITS):
        part = parts[f"f{number}"].copy()
        for place in reversed(range(start, stop)):
            part, digit = np.divmod(part, 10)
            text[:, place] += digit.astype(np.uint8)
    starts = np.arange(len(first)) * len(_DATETIME)
    return cells(bytearray(text.tobytes()), starts, starts + len(template), nulls)


def _spelled_time(sent: bytes, scale: int) -> str:
    is_negative, days, hours, minutes, seconds, micros = _TIME.unpack(sent.ljust(_TIME.size, b"\0"))
    fraction = f".{micros:06}"[: scale + 1] if scale else ""
    return f"{'-' * is_negative}{days * 24 + hours:02}:{minutes:02}:{seconds:02}{fraction}"
