"""Converts JSON values to a column's type, and refuses any conversion that would lose data."""

import decimal
import functools
import math
from contextlib import suppress
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.kafka.decoding import NULL
from headrace_shared.models.results import ColumnType
from headrace_shared.models.streams.columns import PYTHON_TYPES, StreamColumn
from headrace_shared.rows import DECIMAL_DIGITS, arrow_type
from headrace_stream_window.schema.versions import may_be_misread

_TIME_TYPES = ("time", "timestamp", "timestamptz")
# Arrow parses these forms much faster than msgspec, and to the same values. It has a year 0.
_LOCAL_TIMESTAMP = r"^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,6})?"
_USUAL_FORMS = {"timestamp": f"{_LOCAL_TIMESTAMP}$", "timestamptz": f"{_LOCAL_TIMESTAMP}Z$"}
_NOT_FINITE = {b'"NaN"': math.nan, b'"Infinity"': math.inf, b'"-Infinity"': -math.inf}
_EXACTLY = decimal.Context(DECIMAL_DIGITS, traps=[decimal.Inexact, decimal.InvalidOperation])


class Mistyped(Exception):
    pass


def annotation_of(kind: ColumnType) -> Any:
    if kind in _TIME_TYPES:
        return str | None
    return msgspec.Raw if kind == "json" else PYTHON_TYPES[kind] | None


def is_number(raw: msgspec.Raw) -> bool:
    return memoryview(raw)[0] in b"-0123456789"


def decode(raw: msgspec.Raw, kind: ColumnType, declared: ColumnType | None = None) -> object:
    """Also allows conversions that lose nothing: 3.0 to an integer, and 3 to text.

    `declared` is the field's type in the message's own schema, if it has one.
    """
    if declared == kind == "float" and bytes(raw) in _NOT_FINITE:
        return _NOT_FINITE[bytes(raw)]
    if may_be_misread(declared, kind) and raw != NULL:
        if declared == "decimal" and kind == "float" and is_number(raw):
            return _unrounded(bytes(raw).decode())
        raise Mistyped
    try:
        return _decoder(kind).decode(raw)
    except (msgspec.DecodeError, ArithmeticError):
        text = bytes(raw).decode()
    if kind == "text" and text[0] not in "[{":
        return text
    if kind == "integer":
        try:
            number = _EXACTLY.quantize(decimal.Decimal(text), 1)
        except ArithmeticError:
            raise Mistyped from None
        if -(2**63) <= number < 2**63:
            return int(number)
    raise Mistyped


def to_arrow(values: list[Any], column: StreamColumn) -> tuple[pa.Array, int]:
    """Also returns the number of values that did not fit, and became null."""
    if column.type == "json":
        documents = [None if raw == NULL else bytes(raw) for raw in values]
        return pa.array(documents, pa.string()).cast(pa.json_()), 0
    kind = arrow_type(column.type, column.decimal_scale)
    if column.type in _TIME_TYPES:
        texts = pa.array(values, pa.string())
        form = _USUAL_FORMS.get(column.type)
        if form and pc.all(pc.match_substring_regex(texts, form)).as_py():
            with suppress(pa.ArrowInvalid):
                return texts.cast(kind), 0
        fitting = _time_values(texts, PYTHON_TYPES[column.type] | None)
    elif column.type == "decimal":
        unit = decimal.Decimal(1).scaleb(-column.decimal_scale)
        fitting = [None if value is None else _scaled(value, unit) for value in values]
    else:
        return pa.array(values, kind), 0
    array = pa.array(fitting, kind)
    return array, array.null_count - sum(value is None for value in values)


def _unrounded(digits: str) -> float:
    if decimal.Decimal(repr(number := float(digits))) != decimal.Decimal(digits):
        raise Mistyped
    return number


def _time_values(given: pa.Array, annotation: Any) -> list[Any]:
    """Truncates to microseconds. msgspec would round 23:59:59.9999999 into the next day."""
    texts = pc.replace_substring_regex(given, r"(\.\d{6})\d+", r"\1").to_pylist()
    try:
        return msgspec.convert(texts, list[annotation])
    except msgspec.ValidationError:
        return [_converted(text, annotation) for text in texts]


def _converted(text: str | None, annotation: Any) -> Any:
    try:
        return msgspec.convert(text, annotation)
    except msgspec.ValidationError:
        return None


def _scaled(value: decimal.Decimal, unit: decimal.Decimal) -> decimal.Decimal | None:
    try:
        return _EXACTLY.quantize(value, unit) if value.is_finite() else None
    except ArithmeticError:
        return None


@functools.cache
def _decoder(kind: ColumnType) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(annotation_of(kind))
