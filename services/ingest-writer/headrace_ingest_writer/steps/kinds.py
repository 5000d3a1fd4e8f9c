"""Between JSON text and Arrow. A value's type depends on that value alone."""

import re
from base64 import b64decode
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw

from headrace_shared.models.results import NUMBERS, ColumnType
from headrace_shared.rows import DECIMAL_DIGITS, arrow_type, as_json, as_text, type_name
from headrace_shared.rows.casts import cast_or_null, lost_values


class Kind(NamedTuple):
    name: ColumnType
    scale: int = 0

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Kind":
        name = type_name(column.type)
        return cls(name, column.type.scale if name == "decimal" else 0)


TEXT, INTEGER, FLOAT, JSON = Kind("text"), Kind("integer"), Kind("float"), Kind("json")
INSTANT = Kind("timestamptz")

_decimal = cache(lambda scale: Kind("decimal", scale))
_BY_FIRST_BYTE = (
    {ord('"'): TEXT} | dict.fromkeys(b"{[", JSON) | dict.fromkeys(b"tf", Kind("boolean"))
)
_WRITTEN_AS_STRINGS = ("date", "time", "timestamp", "timestamptz", "binary")
_NOT_FINITE = (b'"NaN"', b'"Infinity"', b'"-Infinity"')
_SAFE_INTEGER_DIGITS = 18
_EXPONENT = re.compile(rb"[eE]")
_LONGEST_NUMBER = 100
_BEYOND_TIME_TYPES = r"\.\d{6}0*[1-9]|^24:"

_strings = msgspec.json.Decoder(list[str]).decode


def kind_of(text: bytes, known: Kind | None) -> Kind:
    """Of a value that is not null. `known` counts if the value is written as that type is."""
    kind = _BY_FIRST_BYTE.get(text[0])
    if known is None:
        return kind or _number_kind(text)
    if known == JSON or (kind is TEXT and known.name in _WRITTEN_AS_STRINGS):
        return known
    if known == FLOAT and (kind is None or text in _NOT_FINITE):
        return known
    kind = kind or _number_kind(text)
    return _decimal(0) if kind is INTEGER and known.name == "decimal" else kind


def _number_kind(text: bytes) -> Kind:
    """A number that no type holds exactly stays JSON, which a step must cast first."""
    if _EXPONENT.search(text):
        return _exponent_kind(text)
    whole, point, places = text.lstrip(b"-0").partition(b".")
    if len(whole) + len(places) > DECIMAL_DIGITS:
        return JSON
    if not point and (len(whole) <= _SAFE_INTEGER_DIGITS or -(2**63) <= int(text) < 2**63):
        return INTEGER
    return _decimal(len(places))


def _exponent_kind(text: bytes) -> Kind:
    try:
        number = Decimal(text.decode())
    except ArithmeticError:
        return JSON
    if abs(number.adjusted()) <= DECIMAL_DIGITS and len(text) <= _LONGEST_NUMBER:
        kind = _number_kind(f"{number:f}".encode())
        if kind is not JSON:
            return _decimal(kind.scale)
    return FLOAT if Decimal(repr(float(number))) == number else JSON


def needs_text(times: pa.ChunkedArray) -> list[bool]:
    """Of times that came as text: whether each would alone, as no type holds it."""
    found: list[bool] = (
        pc.match_substring_regex(times, _BEYOND_TIME_TYPES).fill_null(False).to_pylist()
    )
    return found


def nulls(count: int, kind: Kind | None) -> pa.ChunkedArray:
    """Without a type they are text, as in a source's column that has no values."""
    return pa.chunked_array([pa.nulls(count, arrow_type(*(kind or TEXT)))])


def to_column(texts: Sequence[bytes], kind: Kind) -> pa.ChunkedArray:
    """Raises `ValueError` if one of the values, none of them null, is not of this type."""
    if kind.name in ("text", *_WRITTEN_AS_STRINGS):
        strings = _strings(b"[%b]" % b",".join(texts))
    else:
        strings = list(map(bytes.decode, texts))
    if kind.name == "binary":
        return pa.chunked_array([[b64decode(each, validate=True) for each in strings]], pa.binary())
    if kind.name == "decimal":
        strings = [f"{Decimal(s):f}" if "e" in s or "E" in s else s for s in strings]
    elif kind.name == "float":
        return pa.chunked_array([[float(each.strip('"')) for each in strings]], pa.float64())
    text = pa.chunked_array([strings], pa.string())
    if kind.name in ("text", "json", "integer", "decimal", "boolean"):
        return text.cast(arrow_type(*kind))
    column = cast_or_null(text, kind.name)
    if lost_values(text, column):
        raise ValueError
    return column


def to_cells(column: pa.ChunkedArray) -> list[Raw | None]:
    """Numbers are bare, with every digit."""
    values, name = column.combine_chunks(), type_name(column.type)
    texts = as_text(values) if name in NUMBERS and name != "float" else as_json(values)
    return [None if each in (None, "null") else Raw(each) for each in texts.to_pylist()]
