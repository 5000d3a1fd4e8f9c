"""Maps PostgreSQL's types to the API's. A type that is not listed stays the server's text."""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.drivers.sql.postgres.conventions import MoneyFormat
from headrace_query_runner.drivers.sql.postgres.messages import Field
from headrace_query_runner.drivers.values.text_values import (
    decimals,
    from_text,
    text_with_own_order,
)
from headrace_query_runner.drivers.values.wire_rows import WireColumn
from headrace_shared.core.notices import Code, Warn
from headrace_shared.models.results import ColumnType
from headrace_shared.rows import DECIMAL_DIGITS, as_json


class _Type(NamedTuple):
    name: str
    oid: int
    array_oid: int
    kind: ColumnType


_TYPES = [
    _Type("boolean", 16, 1000, "boolean"),
    _Type("bytea", 17, 1001, "binary"),
    _Type("name", 19, 1003, "text"),
    _Type("bigint", 20, 1016, "integer"),
    _Type("smallint", 21, 1005, "integer"),
    _Type("integer", 23, 1007, "integer"),
    _Type("text", 25, 1009, "text"),
    _Type("oid", 26, 1028, "integer"),
    _Type("json", 114, 199, "json"),
    _Type("cidr", 650, 651, "text"),
    _Type("real", 700, 1021, "float"),
    _Type("double precision", 701, 1022, "float"),
    _Type("money", 790, 791, "decimal"),
    _Type("inet", 869, 1041, "text"),
    _Type("character", 1042, 1014, "text"),
    _Type("character varying", 1043, 1015, "text"),
    _Type("date", 1082, 1182, "date"),
    _Type("time", 1083, 1183, "time"),
    _Type("timestamp", 1114, 1115, "timestamp"),
    _Type("timestamptz", 1184, 1185, "timestamptz"),
    _Type("interval", 1186, 1187, "text"),
    _Type("timetz", 1266, 1270, "text"),
    _Type("numeric", 1700, 1231, "decimal"),
    _Type("uuid", 2950, 2951, "text"),
    _Type("jsonb", 3802, 3807, "json"),
]
_SCALARS = {each.oid: each for each in _TYPES}
_ARRAYS = {each.array_oid: each for each in _TYPES}
# The oid of an enum or another type of the user's differs from host to host.
_OTHER = _Type("another type", 0, 0, "text")

_ELEMENT = re.compile(r'("(?:[^"\\]++|\\.)*+"|[^{},"]++)', re.DOTALL)
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_BRACKETS = str.maketrans("{}", "[]")


def column_type(oid: int) -> ColumnType:
    return "json" if oid in _ARRAYS else _SCALARS.get(oid, _OTHER).kind


def wire_column(field: Field, money: MoneyFormat) -> WireColumn:
    if element := _ARRAYS.get(field.type_oid):
        convert = functools.partial(_arrays, _converter(element, 0, money))
        return WireColumn(field.name, f"{element.name}[]", convert)
    own = _SCALARS.get(field.type_oid, _OTHER)
    if own.name in ("interval", "timetz"):
        return WireColumn(field.name, own.name, functools.partial(_stand_in_text, own.name))
    if own.name in ("inet", "cidr", _OTHER.name):
        return WireColumn(field.name, own.name, text_with_own_order)
    scale = (field.type_modifier - 4) & 0xFFFF  # large where it is negative or not declared
    least_scale = scale if scale <= DECIMAL_DIGITS else 0
    return WireColumn(field.name, own.name, _converter(own, least_scale, money))


def _converter(own: _Type, scale: int, money: MoneyFormat) -> Callable[[pa.Array, Warn], pa.Array]:
    if own.name == "money":
        return lambda cells, _: decimals(money.numbers(cells.cast(pa.string())), money.scale)
    if own.name == "character":  # the database ignores its padding too
        return lambda cells, _: pc.ascii_rtrim(cells.cast(pa.string()), " ")
    return functools.partial(_scalars, own.kind, scale)


def _stand_in_text(type_name: str, cells: pa.Array, warn: Warn) -> pa.Array:
    """As text, P10D is less than P2D, and P1D is not PT24H."""
    warn(Code.KEPT_AS_TEXT, f"is text, because the API has no {type_name} type")
    return cells.cast(pa.string())


def _scalars(kind: ColumnType, scale: int, cells: pa.Array, warn: Warn) -> pa.Array:
    if kind == "boolean":
        return pc.starts_with(cells, "t")
    if kind == "binary":
        return _from_hex(pc.binary_replace_slice(cells, 0, len(r"\x"), ""))
    # Only a cast checks that text is UTF-8. Parsing a number or a date does so anyway.
    text = cells.cast(pa.string()) if kind in ("text", "json") else cells.view(pa.string())
    return from_text(text, kind, warn, scale)


def _from_hex(digits: pa.Array) -> pa.Array:
    if digits.null_count == len(digits):
        return digits
    validity, offsets, data = digits.buffers()
    ends = np.frombuffer(offsets, np.int32, len(digits) + 1)
    decoded = bytes.fromhex(data[: int(ends[-1])].to_pybytes().decode())
    buffers = [validity, pa.py_buffer(ends // 2), pa.py_buffer(decoded)]
    return pa.Array.from_buffers(pa.binary(), len(digits), buffers)


def _arrays(convert: Callable[[pa.Array, Warn], pa.Array], cells: pa.Array, warn: Warn) -> pa.Array:
    """Each element is formatted as it would be in a column of its own."""
    # An array that does not start at index 1 is written [0:1]={…}.
    literals = pc.replace_substring_regex(cells.cast(pa.string()), r"^\[[^=]*=", "").to_pylist()
    arrays = [literal and _ELEMENT.split(literal) for literal in literals]
    elements = [_unquoted(element) for parts in arrays if parts for element in parts[1::2]]
    json_texts = iter(as_json(convert(pa.array(elements, pa.binary()), warn)).to_pylist())
    texts = [
        parts
        and "".join(
            next(json_texts) if n % 2 else part.translate(_BRACKETS) for n, part in enumerate(parts)
        )
        for parts in arrays
    ]
    return pa.array(texts, pa.string()).cast(pa.json_())


def _unquoted(element: str) -> str | None:
    if element.startswith('"'):
        return _ESCAPED.sub(r"\1", element[1:-1])
    return None if element == "NULL" else element
