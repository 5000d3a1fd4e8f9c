"""Splits MySQL's row packets into Arrow columns, in the text and the binary protocol.

Binary values come out formatted as the text protocol would send them, but never rounded.
https://dev.mysql.com/doc/dev/mysql-server/latest/page_protocol_com_query_response_text_resultset.html
https://dev.mysql.com/doc/dev/mysql-server/latest/page_protocol_binary_resultset.html
"""

import struct
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pymysql.constants import FIELD_TYPE, FLAG

from headrace_query_runner.drivers.sql.mysql.client import Field
from headrace_query_runner.drivers.values.wire_rows import Positions, WireRows, cells

END, ERROR = 0xFE, 0xFF

HEADER_BYTES = 4  # three of length and one of sequence
_HEADER_AND_FIRST_BYTE = struct.Struct("<IB")
_CONTINUED = 0xFFFFFF
_LONGEST_END_PACKET = 8  # a row that starts with the same byte is longer
_NULL = 0xFB
_BYTES_OF_LENGTH_AFTER = {0xFC: 2, 0xFD: 3, 0xFE: 8}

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
_DATETIME_TEMPLATES = {
    **dict.fromkeys((FIELD_TYPE.DATE, FIELD_TYPE.NEWDATE), _DATE),
    **dict.fromkeys((FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP), _DATETIME),
}
_DATETIME_PARTS = np.dtype("<u2, u1, u1, u1, u1, u1, <u4")
_DATETIME_DIGITS = [(0, 4), (5, 7), (8, 10), (11, 13), (14, 16), (17, 19), (20, 26)]
_TIME = struct.Struct("<?IBBBI")
_UNUSED_NULL_BITS = 2


def last_packet(rows: WireRows) -> bytes | None:
    """Scans past the rows to the END or ERROR packet. None if that has not arrived."""
    buffer, position, size = rows.buffer, rows.position, len(rows.buffer)
    header_at, note = _HEADER_AND_FIRST_BYTE.unpack_from, rows.starts.append
    while position + HEADER_BYTES < size:
        header, first = header_at(buffer, position)
        length = header & _CONTINUED
        end = position + HEADER_BYTES + length
        if end > size:
            break
        if length == _CONTINUED:
            if not (end := _join_packets(buffer, position)):
                break
            size = len(buffer)
        elif first == ERROR or (first == END and length <= _LONGEST_END_PACKET):
            rows.position = end
            return bytes(buffer[position + HEADER_BYTES : end])
        note(position)
        position = end
    rows.position = position
    return None


def text_columns(buffer: bytearray, starts: Positions, count: int) -> Iterator[pa.Array]:
    data = np.frombuffer(buffer, np.uint8)
    position = starts + HEADER_BYTES
    for _ in range(count):
        nulls = data[position] == _NULL
        first, position = cell_bounds(data, position)
        yield cells(buffer, first, position, nulls)


def cell_bounds(data: NDArray[np.uint8], position: Positions) -> tuple[Positions, Positions]:
    """Each cell is a length and then its bytes. A length over 250 is preceded by a marker byte."""
    lead = data[position]
    first, lengths = position + 1, np.where(lead < _NULL, lead, 0).astype(np.int64)
    for mark, width in _BYTES_OF_LENGTH_AFTER.items() if (lead > _NULL).any() else ():
        long = np.flatnonzero(lead == mark)
        for byte in range(min(width, 4)):
            lengths[long] += data[first[long] + byte].astype(np.int64) << (8 * byte)
        first[long] += width
    return first, first + lengths


def _join_packets(buffer: bytearray, start: int) -> int:
    """Joins the packets of a row of 16 MB or more. Gives its end, or 0 if some have not arrived."""
    headers, end, length = [], start, _CONTINUED
    while length == _CONTINUED:
        headers.append(end)
        length = int.from_bytes(buffer[end : end + 3], "little")
        end += HEADER_BYTES + length
        if end > len(buffer):
            return 0
    for header in reversed(headers[1:]):
        del buffer[header : header + HEADER_BYTES]
    return end - HEADER_BYTES * len(headers[1:])


def binary_columns(
    fields: Sequence[Field], buffer: bytearray, starts: Positions, count: int
) -> Iterator[pa.Array]:
    """A row is a zero byte, a bitmap of nulls, and the cells that are not null."""
    data = np.frombuffer(buffer, np.uint8)
    null_bits = starts + HEADER_BYTES + 1
    position = null_bits + (count + _UNUSED_NULL_BITS + 7) // 8
    for bit, field in enumerate(fields, _UNUSED_NULL_BITS):
        nulls = data[null_bits + bit // 8] & (1 << bit % 8) != 0
        if layout := _NUMBERS.get(field.type_code):
            kind = np.dtype(layout.replace("i", "u") if field.flags & FLAG.UNSIGNED else layout)
            numbers = _bytes_at(data, position, kind.itemsize).view(kind)[:, 0]
            position = np.where(nulls, position, position + kind.itemsize)
            yield _format_numbers(pa.array(numbers, mask=nulls), field).view(pa.binary())
            continue
        first, end = position.copy(), position.copy()
        first[~nulls], end[~nulls] = cell_bounds(data, position[~nulls])
        position = end
        if template := _DATETIME_TEMPLATES.get(field.type_code):
            yield _format_datetimes(data, first, end, nulls, template)
        elif field.type_code == FIELD_TYPE.TIME:
            times = cells(buffer, first, end, nulls).dictionary_encode()
            texts = [_format_time(each, field.scale) for each in times.dictionary.to_pylist()]
            yield pa.array(texts, pa.binary()).take(times.indices)
        else:
            yield cells(buffer, first, end, nulls)


def _bytes_at(data: NDArray[np.uint8], first: Positions, width: int) -> NDArray[np.uint8]:
    return data.take(first[:, None] + np.arange(width), mode="clip")


def _format_numbers(numbers: pa.Array, field: Field) -> pa.Array:
    """A float gets the fewest digits that identify it."""
    if field.type_code != FIELD_TYPE.DOUBLE or field.scale > LARGEST_DECLARED_SCALE:
        return numbers.cast(pa.string())
    places = [None if each is None else f"{each:.{field.scale}f}" for each in numbers.to_pylist()]
    return pa.array(places, pa.string())


def _format_datetimes(
    data: NDArray[np.uint8],
    first: Positions,
    end: Positions,
    nulls: NDArray[np.bool_],
    template: bytes,
) -> pa.Array:
    """The server omits trailing parts that are zero."""
    width = _DATETIME_PARTS.itemsize
    sent = _bytes_at(data, first, width) * (np.arange(width) < (end - first)[:, None])
    parts = sent.view(_DATETIME_PARTS)[:, 0]
    text = np.tile(np.frombuffer(_DATETIME, np.uint8), (len(first), 1))
    for number, (start, stop) in enumerate(_DATETIME_DIGITS):
        part = parts[f"f{number}"].copy()
        for place in reversed(range(start, stop)):
            part, digit = np.divmod(part, 10)
            text[:, place] += digit.astype(np.uint8)
    starts = np.arange(len(first)) * len(_DATETIME)
    return cells(bytearray(text.tobytes()), starts, starts + len(template), nulls)


def _format_time(sent: bytes, scale: int) -> str:
    is_negative, days, hours, minutes, seconds, micros = _TIME.unpack(sent.ljust(_TIME.size, b"\0"))
    fraction = f".{micros:06}"[: scale + 1] if scale else ""
    return f"{'-' * is_negative}{days * 24 + hours:02}:{minutes:02}:{seconds:02}{fraction}"
