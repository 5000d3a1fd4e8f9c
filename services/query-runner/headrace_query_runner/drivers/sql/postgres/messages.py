"""The messages of PostgreSQL's extended query protocol that a read needs.

https://www.postgresql.org/docs/current/protocol-message-formats.html
"""

import struct
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from headrace_query_runner.drivers.values.wire_rows import Positions, WireRows, cells

MAX_VALUES = 65_535

ROW_DESCRIPTION, DATA_ROW, COMMAND_COMPLETE, ERROR, NOTICE, READY = b"TDCENZ"

_HEADER = struct.Struct("!Bi")  # the length counts itself, but not the kind
_FIELD = struct.Struct("!IhIhih")
_FIRST_CELL = _HEADER.size + 2


class Field(NamedTuple):
    name: str
    type_oid: int
    type_modifier: int


def _message(kind: bytes, body: bytes = b"") -> bytes:
    return _HEADER.pack(kind[0], len(body) + 4) + body


SYNC = _message(b"S")
"""Ends a pipeline. After an error the server skips every message up to this one."""


def execution(sql: str, values: Sequence[object] = (), *, describe: bool = False) -> bytes:
    """One unnamed statement, parsed, bound and run. Values and rows travel as text."""
    bound = b"".join(map(_bound, values))
    return b"".join(
        [
            _message(b"P", b"\0" + sql.encode() + b"\0\0\0"),
            _message(b"B", b"\0\0" + struct.pack("!HH", 0, len(values)) + bound + b"\0\0"),
            _message(b"D", b"P\0") if describe else b"",
            _message(b"E", b"\0\0\0\0\0"),
        ]
    )


def next_other_message(rows: WireRows, *, keep_rows: bool) -> tuple[int, bytes] | None:
    """Scans past kept rows to the next message's kind and body. None if it has not arrived."""
    buffer, position, size = rows.buffer, rows.position, len(rows.buffer)
    header_at, note = _HEADER.unpack_from, rows.starts.append
    last_header = size - _HEADER.size
    while position <= last_header:
        kind, length = header_at(buffer, position)
        end = position + length + 1
        if end > size:
            break
        if length < 4:
            raise EOFError
        if kind != DATA_ROW or not keep_rows:
            rows.position = end
            return kind, bytes(buffer[position + _HEADER.size : end])
        note(position)
        position = end
    rows.position = position
    return None


def ends_ready(received: bytes) -> bool:
    """Whether the last message is ReadyForQuery, whatever its transaction status."""
    return received[:-1].endswith(_HEADER.pack(READY, 5))


def columns_of_rows(buffer: bytearray, starts: Positions, count: int) -> Iterator[pa.Array]:
    """Each cell is its length in four bytes, -1 for null, and then its text."""
    length_at = np.ndarray(max(len(buffer) - 3, 0), ">i4", buffer, strides=(1,))
    position = starts + _FIRST_CELL
    for _ in range(count):
        lengths = length_at[position]
        first = position + 4
        position = first + np.maximum(lengths, 0)
        yield cells(buffer, first, position, lengths < 0)


def texts(data_row: bytes) -> Iterator[str]:
    position = 2
    while position < len(data_row):
        first = position + 4
        position = first + max(int.from_bytes(data_row[position:first], signed=True), 0)
        yield data_row[first:position].decode(errors="replace")


def fields(row_description: bytes) -> Iterator[Field]:
    position = 2
    while position < len(row_description):
        end = row_description.index(0, position)
        _, _, type_oid, _, type_modifier, _ = _FIELD.unpack_from(row_description, end + 1)
        yield Field(row_description[position:end].decode(errors="replace"), type_oid, type_modifier)
        position = end + 1 + _FIELD.size


def error_fields(error: bytes) -> dict[str, str]:
    """`C` is the SQLSTATE, `M` the message, `D` the detail and `H` the hint."""
    return {part[0]: part[1:] for part in error.decode(errors="replace").split("\0") if part}


def _bound(value: object) -> bytes:
    if value is None:
        return struct.pack("!i", -1)
    text = _text(value).encode()
    return struct.pack("!i", len(text)) + text


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return "{" + ",".join(map(_element, value)) + "}"
    return value.isoformat() if isinstance(value, date) else str(value)


def _element(value: object) -> str:
    if value is None:
        return "NULL"
    return '"' + _text(value).replace("\\", "\\\\").replace('"', '\\"') + '"'
