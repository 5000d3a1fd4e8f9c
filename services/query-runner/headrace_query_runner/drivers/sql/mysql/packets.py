"""The rows of MySQL's text protocol.

https://dev.mysql.com/doc/dev/mysql-server/latest/page_protocol_com_query_response_text_resultset.html
"""

import struct
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from headrace_query_runner.drivers.values.wire_rows import Positions, WireRows, cells

END, ERROR = 0xFE, 0xFF

HEADER_BYTES = 4  # three of length and one of sequence
_HEADER_AND_FIRST_BYTE = struct.Struct("<IB")
_CONTINUED = 0xFFFFFF
_LONGEST_END_PACKET = 8  # a row that starts with the same byte is longer
_NULL = 0xFB
_BYTES_OF_LENGTH_AFTER = {0xFC: 2, 0xFD: 3, 0xFE: 8}


def last_packet(rows: WireRows) -> bytes | None:
    """Walks past the rows, to the END or ERROR packet. None if that is still to come."""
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


def columns_of_rows(buffer: bytearray, starts: Positions, count: int) -> Iterator[pa.Array]:
    data = np.frombuffer(buffer, np.uint8)
    position = starts + HEADER_BYTES
    for _ in range(count):
        nulls = data[position] == _NULL
        first, position = cell_bounds(data, position)
        yield cells(buffer, first, position, nulls)


def cell_bounds(data: NDArray[np.uint8], position: Positions) -> tuple[Positions, Positions]:
    """Each cell is its length and then its text. A length past 250 has a byte of its own ahead."""
    lead = data[position]
    first, lengths = position + 1, np.where(lead < _NULL, lead, 0).astype(np.int64)
    for mark, width in _BYTES_OF_LENGTH_AFTER.items() if (lead > _NULL).any() else ():
        long = np.flatnonzero(lead == mark)
        for byte in range(min(width, 4)):
            lengths[long] += data[first[long] + byte].astype(np.int64) << (8 * byte)
        first[long] += width
    return first, first + lengths


def _join_packets(buffer: bytearray, start: int) -> int:
    """A row of 16 MB or more comes in several. Gives where it ends, or 0 if some are missing."""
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
