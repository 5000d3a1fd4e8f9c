"""Encodes each canonical type as JSON, a whole column at a time."""

import json
import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.rows.encode.text import as_text
from headrace_shared.rows.strings import bytes_of, concatenate
from headrace_shared.rows.types import type_name

# Beyond this a JavaScript number drops digits.
LARGEST_JSON_INTEGER = 2**53

# The backslash comes first, or it would be doubled in the escapes that follow it.
_ESCAPES = {char: json.dumps(char)[1:-1] for char in ["\\", '"', *map(chr, range(0x20))]}
_NEVER_ESCAPED = bytes(byte for byte in range(256) if chr(byte) not in _ESCAPES)


def as_json(values: pa.Array) -> pa.Array:
    """Each value as one line of JSON text. A null is the text `null`."""
    text = as_text(values)
    match type_name(values.type):
        case "boolean":
            pass
        case "integer":
            too_high = pc.greater(values, LARGEST_JSON_INTEGER)
            text = _quoted_where(pc.or_(too_high, pc.less(values, -LARGEST_JSON_INTEGER)), text)
        case "float":
            text = _quoted_where(pc.invert(pc.is_finite(values)), text)
        case "json":
            text = _on_one_line(text)
        case "text":
            text = concatenate('"', _escaped(text), '"')
        case _:
            text = concatenate('"', text, '"')
    return pc.fill_null(text, "null") if text.null_count else text


def object_parts(names: Sequence[str], members: Sequence[pa.Array]) -> list[pa.Array | str]:
    """What to concatenate for one JSON object a row, given each member as JSON text."""
    parts: list[pa.Array | str] = []
    for name, member in zip(names, members, strict=True):
        parts += [("," if parts else "{") + json.dumps(name, ensure_ascii=False) + ":", member]
    return [*parts, "}"]


def _quoted_where(condition: pa.Array, text: pa.Array) -> pa.Array:
    if not condition.true_count:
        return text
    return pc.if_else(condition, concatenate('"', text, '"'), text)


def _escaped(text: pa.Array) -> pa.Array:
    present = _control_bytes(text)
    for char, escape in _ESCAPES.items():
        if ord(char) in present:
            text = pc.replace_substring(text, char, escape)
    return text


def _on_one_line(documents: pa.Array) -> pa.Array:
    # In valid JSON a raw line break can only be white space.
    present = _control_bytes(documents)
    for line_break in "\r\n":
        if ord(line_break) in present:
            documents = pc.replace_substring(documents, line_break, " ")
    return documents


def _control_bytes(text: pa.Array) -> bytes:
    """One pass over the column finds the few characters that need a pass of their own."""
    return bytes_of(text).to_pybytes().translate(None, _NEVER_ESCAPED)  # type: ignore[no-any-return]


_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(-?)\b(nan|inf(?:inity)?)\b|(,)(?=\s*+[\]}])', re.I)


def repair_json(text: str) -> str:
    """Quote bare NaN and Infinity as the API spells them, and drop trailing commas."""
    return _TOKEN.sub(_repair_token, text)


def _repair_token(token: re.Match[str]) -> str:
    sign, word, trailing_comma = token.groups()
    if word:
        return '"NaN"' if word.lower() == "nan" else f'"{sign}Infinity"'
    return "" if trailing_comma else token[0]
