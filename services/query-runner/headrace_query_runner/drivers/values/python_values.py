"""Converts Python values to Arrow columns, inferring each column's type from its values."""

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.drivers.values.text_values import FITS_NO_DECIMAL, decimals
from headrace_shared.core.notices import Code, Notice, Warn, warn_about
from headrace_shared.models.results import ColumnType
from headrace_shared.rows import DECIMAL_DIGITS, arrow_type, canonical, distinct_names

# A bool is an int and a datetime a date, so the order matters.
_KINDS: list[tuple[type | tuple[type, ...], ColumnType]] = [
    (bool, "boolean"),
    (int, "integer"),
    (float, "float"),
    (Decimal, "decimal"),
    (datetime, "timestamp"),
    (date, "date"),
    (time, "time"),
    ((bytes, bytearray, memoryview), "binary"),
    ((dict, list, tuple, set), "json"),
]
_JSON = msgspec.json.Encoder(decimal_format="number", enc_hook=str)


def kind_of(python_type: type) -> ColumnType:
    return next((kind for types, kind in _KINDS if issubclass(python_type, types)), "text")


def table_of(
    names: Sequence[str],
    columns: Sequence[Sequence[Any]],
    declared: Sequence[ColumnType | None] = (),
) -> tuple[pa.Table, list[Notice]]:
    """A declared type is used for a column with no values, or whose values fit several types."""
    names, arrays = distinct_names(names), []
    notices: list[Notice] = []
    for name, values, kind in zip(names, columns, declared or [None] * len(names), strict=True):
        arrays.append(column_of(values, kind, warn_about(name, notices)))
    table, more = canonical(pa.Table.from_arrays(arrays, names=names))
    return table, notices + more


def column_of(values: Sequence[Any], declared: ColumnType | None, warn: Warn) -> pa.Array:
    types = set(map(type, values)) - {type(None)}
    kinds = set(map(kind_of, types))
    if not kinds:
        return pa.nulls(len(values), arrow_type(declared or "text"))
    if declared == "json":
        return _json_texts(values) if types == {str} else _as_json(values)
    if kinds <= {"integer", "float", "decimal"}:
        return _numbers(values, kinds | {declared or "integer"}, warn)
    if kinds == {"text", "binary"} and types == {str, bytes}:
        return pa.array(values, pa.binary())
    if len(kinds) > 1:
        warn(Code.KEPT_AS_TEXT, "is json, because its values are of several types")
        return _as_json(values)
    return _of_one_type(values, kinds.pop(), types, warn)


def _of_one_type(values: Sequence[Any], kind: ColumnType, types: set[type], warn: Warn) -> pa.Array:
    if kind == "json":
        return _as_json(values)
    if kind in ("timestamp", "time"):
        zoned = {value.tzinfo is not None for value in values if value is not None}
        if zoned == {True} and kind == "timestamp":
            kind = "timestamptz"
        elif True in zoned:
            if len(zoned) > 1:
                warn(Code.KEPT_AS_TEXT, "is text, because only some of its values have a time zone")
            return pa.array([value and value.isoformat() for value in values], pa.string())
    if all(issubclass(each, timedelta) for each in types):
        return pa.array(values, pa.duration("us"))
    if kind == "text" and types != {str}:
        values = [None if value is None else str(value) for value in values]
    return pa.array(values, arrow_type(kind))


def _numbers(values: Sequence[Any], kinds: set[ColumnType], warn: Warn) -> pa.Array:
    if "decimal" not in kinds:
        with suppress(pa.ArrowInvalid, OverflowError):  # an integer that the type would change
            return pa.array(values, pa.float64() if "float" in kinds else pa.int64())
    exact = [None if value is None else Decimal(str(value)) for value in values]
    if all(_is_moderate(number) for number in exact if number is not None):
        texts = pa.array([n if n is None else f"{n:f}" for n in exact], pa.string())
        with suppress(pa.ArrowInvalid):
            return decimals(texts)
        with suppress(pa.ArrowInvalid):  # a wide type's decimal places may be mostly zeros
            return decimals(pc.replace_substring_regex(texts, r"(\.\d*[1-9])0+$|\.0+$", r"\1"))
    if "decimal" in kinds and all(_is_a_float(number) for number in exact if number is not None):
        warn(Code.COLUMN_WIDENED, "is float, because no decimal holds all of its values")
        return pa.array([n if n is None else float(n) for n in exact], pa.float64())
    warn(Code.NUMBERS_AS_TEXT, FITS_NO_DECIMAL)
    return pa.array([n if n is None else str(n) for n in exact], pa.string())


def _is_moderate(number: Decimal) -> bool:
    return number.is_finite() and abs(number.adjusted()) <= 2 * DECIMAL_DIGITS


def _is_a_float(number: Decimal) -> bool:
    """Whether converting it to a float keeps every digit."""
    return not number.is_snan() and (number.is_nan() or Decimal(repr(float(number))) == number)


def _json_texts(texts: Sequence[str | None]) -> pa.Array:
    try:
        for text in texts:
            msgspec.json.decode("0" if text is None else text, type=msgspec.Raw)
    except msgspec.DecodeError:
        return _as_json(texts)
    return pa.array(texts, pa.string()).cast(pa.json_())


def _as_json(values: Sequence[Any]) -> pa.Array:
    encoded = [None if value is None else json_of(_encodable(value)) for value in values]
    return pa.array(encoded, pa.binary()).view(pa.string()).cast(pa.json_())


def json_of(value: object) -> bytes:
    """A decimal is a number with all its digits, and a date is ISO 8601 text."""
    return _JSON.encode(value)


def _encodable(value: Any) -> Any:
    """msgspec would write NaN as null, and takes no subclass of a number."""
    if isinstance(value, dict):
        return {str(key): _encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(Decimal(value))
    if isinstance(value, Decimal):
        return Decimal(value) if value.is_finite() else str(value)
    return value
