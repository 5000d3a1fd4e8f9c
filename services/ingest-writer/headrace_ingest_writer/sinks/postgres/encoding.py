"""Rows in COPY's text format, each after its *shape*: its action, and the columns that it omits."""

import binascii
import functools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import msgspec

from headrace_ingest_writer.mapping.rows import OMITTED, Action, MappedRows

_NULL = b"\\N"
_ACTIONS: dict[str, Action] = {action[0]: action for action in get_args(Action)}
_ESCAPE = re.compile(rb"\\(?:u00(..)|.)")
_COPY_ESCAPE = re.compile(rb"\\(?:x(..)|\\)")
_encode_lines = msgspec.json.Encoder().encode_lines


class BatchLayout(msgspec.Struct, frozen=True):
    schema: str
    table: str
    columns: list[tuple[str, str]]
    """Each one's name, and the type that its values were checked against."""
    key: list[str]
    """Empty in the mode `append`."""


class Shape(NamedTuple):
    action: Action
    omitted: int
    """A bit for each column."""

    @staticmethod
    @functools.lru_cache(maxsize=256)
    def parse(text: bytes) -> "Shape":
        return Shape(_ACTIONS[chr(text[0])], int(text[1:], 16))

    @property
    def text(self) -> str:
        return f"{self.action[0]}{self.omitted:x}"

    def sends(self, column: int) -> bool:
        return not self.omitted >> column & 1


def encode(rows: MappedRows) -> bytes:
    always_omitted, by_row, columns = 0, [0] * rows.count, []
    for position, (column, values) in enumerate(zip(rows.columns, rows.values, strict=True)):
        may_omit = rows.actions or column.has_default
        omitting = [row for row, each in enumerate(values) if each is OMITTED] if may_omit else []
        if len(omitting) == rows.count:
            always_omitted |= 1 << position
            continue
        cells: list[Any] = _cells(
            [None if v is OMITTED else v for v in values] if omitting else values
        )
        for row in omitting:
            cells[row] = None
            by_row[row] |= 1 << position
        columns.append(cells)
    if not rows.actions and not any(by_row):
        shapes = [Shape("write", always_omitted).text.encode()] * rows.count
        return b"\n".join(map(b"\t".join, zip(shapes, *columns, strict=True))) + b"\n"
    shapes = [
        Shape(rows.actions.get(row, "write"), always_omitted | omitted).text.encode()
        for row, omitted in enumerate(by_row)
    ]
    lines = zip(shapes, *columns, strict=True)
    return b"".join(b"\t".join([c for c in line if c is not None]) + b"\n" for line in lines)


def _cells(values: Sequence[Any]) -> list[bytes]:
    """COPY reads JSON's escapes as JSON does, except `\\u001f`. So msgspec does the escaping."""
    text = _encode_lines(values)
    has_escapes = b"\\" in text
    if has_escapes and b"\\u" in text:
        text = _ESCAPE.sub(lambda found: b"\\x" + found[1] if found[1] else found[0], text)
    text = text.replace(b"null\n", _NULL + b"\n")  # a string would end with a quote
    if has_escapes:
        text = text.replace(b'"\n', b"\n").replace(b'\n"', b"\n").removeprefix(b'"')
    elif b'"' in text:
        text = text.translate(None, b'"')
    return text.split(b"\n")[:-1]


def if_all_alike(body: bytes) -> tuple[Shape, bytes] | None:
    """The rows' one shape, and their cells alone. None if they differ, or have no cells."""
    prefix = b"\n" + body[: body.find(b"\t") + 1]
    lines = b"\n" + body
    if prefix.count(b"\n") > 1 or lines.count(prefix) != body.count(b"\n"):
        return None
    return Shape.parse(prefix.strip()), lines.replace(prefix, b"\n")[1:]


def staged(body: bytes, column_count: int) -> tuple[list[Shape], bytes]:
    """Each row's shape, and COPY's text for its number, its shape and its cells.

    The cells are a JSON array in a bytea, so that neither the width of a row nor a character that
    the database cannot store fails the COPY.
    """
    body = _COPY_ESCAPE.sub(lambda found: b"\\u00" + found[1] if found[1] else found[0], body)
    shapes, lines = [], []
    for number, line in enumerate(body.split(b"\n")[:-1]):
        text, *cells = line.split(b"\t")
        shapes.append(shape := Shape.parse(text))
        if shape.omitted:
            sent = iter(cells)
            cells = [next(sent) if shape.sends(each) else _NULL for each in range(column_count)]
        array = (b'["%b"]' % b'","'.join(cells)).replace(b'"%b"' % _NULL, b"null")
        lines.append(b"%d\t%b\t\\\\x%b\n" % (number, text, binascii.hexlify(array)))
    return shapes, b"".join(lines)
