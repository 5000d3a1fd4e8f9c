"""Rows in COPY's text format, each after its *shape*: its action, and the columns that it omits."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import msgspec

from headrace_ingest_writer.mapping.rows import OMITTED, Action, MappedRows

_NULL = b"\\N"
_ACTIONS: dict[str, Action] = {action[0]: action for action in get_args(Action)}
_ESCAPE = re.compile(rb"\\(?:u00(..)|.)")
_NOT_BYTEA = re.compile(rb"\\\\|\\x00")
_NOT_BYTEA_IN_ASCII = re.compile(_NOT_BYTEA.pattern + rb"|[\x80-\xff]")
_ESCAPED_BYTES = {rb"\\": ord("\\"), rb"\x00": 0}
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

    @classmethod
    def parse(cls, text: bytes) -> "Shape":
        return cls(_ACTIONS[chr(text[0])], int(text[1:], 16))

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
    text = b"\n" + _encode_lines(values)
    if b"\\u" in text:
        text = _ESCAPE.sub(lambda found: b"\\x" + found[1] if found[1] else found[0], text)
    text = text.replace(b"null\n", _NULL + b"\n")  # a string would end with a quote
    return text.replace(b'"\n', b"\n").replace(b'\n"', b"\n").split(b"\n")[1:-1]


def if_all_alike(body: bytes) -> tuple[Shape, bytes] | None:
    """The rows' one shape, and their cells alone. None if they differ, or have no cells."""
    prefix = b"\n" + body[: body.find(b"\t") + 1]
    lines = b"\n" + body
    if prefix.count(b"\n") > 1 or lines.count(prefix) != body.count(b"\n"):
        return None
    return Shape.parse(prefix.strip()), lines.replace(prefix, b"\n")[1:]


def staged(body: bytes, column_count: int, *, only_ascii: bool) -> tuple[list[Shape], bytes]:
    """The shapes that occur, and each row as its number, its shape and a cell for each column.

    The cells are bytea, since one character that the database cannot store would fail the COPY.
    """
    body = (_NOT_BYTEA_IN_ASCII if only_ascii else _NOT_BYTEA).sub(_for_bytea, body)
    shapes, lines = dict[bytes, Shape](), []
    for number, line in enumerate(body.split(b"\n")[:-1]):
        text = line.partition(b"\t")[0]
        shape = shapes.get(text) or shapes.setdefault(text, Shape.parse(text))
        if shape.omitted:
            sent = iter(line.split(b"\t")[1:])
            cells = [next(sent) if shape.sends(each) else _NULL for each in range(column_count)]
            line = b"\t".join([text, *cells])
        lines.append(b"%d\t%b\n" % (number, line))
    return list(shapes.values()), b"".join(lines)


def _for_bytea(found: re.Match[bytes]) -> bytes:
    return rb"\\%03o" % _ESCAPED_BYTES.get(found[0], found[0][0])
