"""Converts Trino's JSON values to Arrow columns."""

import re
from base64 import b64decode
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import pyarrow as pa

from headrace_query_runner.drivers.base import NATIVE_TYPE_KEY
from headrace_query_runner.drivers.values.python_values import column_of
from headrace_query_runner.drivers.values.text_values import from_text, in_utc, times_of
from headrace_query_runner.drivers.values.time_zones import host_zone
from headrace_shared.core.notices import Notice, Warn, warn_about
from headrace_shared.models.results import ColumnType
from headrace_shared.rows import arrow_type, distinct_names
from headrace_shared.rows.convert.intervals import interval_text

Signature = Mapping[str, Any]

_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint"), "integer"),
    **dict.fromkeys(("real", "double"), "float"),
    **dict.fromkeys(("json", "array", "map", "row"), "json"),
    "boolean": "boolean",
    "decimal": "decimal",
    "varbinary": "binary",
    "date": "date",
    "time": "time",
    "timestamp": "timestamp",
    "timestamp with time zone": "timestamptz",
}
_CLOCK_AND_ZONE = re.compile(r"(\S+ [\d:.]+) ?(\S+)")


def column_type(type_name: str) -> ColumnType:
    return _TYPES.get(re.sub(r"\(.*\)", "", type_name), "text")


def table_of(
    columns: Sequence[Mapping[str, Any]], rows: Sequence[Sequence[Any]]
) -> tuple[pa.Table, list[Notice]]:
    fields, arrays = [], []
    notices: list[Notice] = []
    names = distinct_names(column["name"] for column in columns)
    cells = zip(*rows, strict=True) if rows else [()] * len(columns)
    for name, column, values in zip(names, columns, cells, strict=True):
        arrays.append(array := _array(values, column["typeSignature"], warn_about(name, notices)))
        native = {NATIVE_TYPE_KEY: column["typeSignature"]["rawType"].encode()}
        fields.append(pa.field(name, array.type, metadata=native))
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields)), notices


def _array(values: Sequence[Any], signature: Signature, warn: Warn) -> pa.Array:
    name = signature["rawType"]
    match kind := column_type(name):
        case "integer" | "boolean":
            return pa.array(values, arrow_type(kind))
        case "float":  # NaN and the infinities come as text
            return pa.array([x if x is None else float(x) for x in values], pa.float64())
        case "binary":
            return pa.array([x if x is None else b64decode(x) for x in values], pa.binary())
        case "json":
            return column_of([_nested(value, signature, warn) for value in values], kind, warn)
        case "decimal":
            scale = signature["arguments"][1]["value"]
            return from_text(pa.array(values, pa.string()), kind, warn, scale)
        case "text" if name.startswith("interval"):
            parts = [value and _interval(value) for value in values]
            return interval_text(pa.array(parts, pa.month_day_nano_interval()))
        case "text" if name == "char":
            return pa.array([value and value.rstrip(" ") for value in values], pa.string())
        case "text":
            return column_of(values, kind, warn)
        case "timestamptz":
            return instants_of(values, warn)
    return times_of(values, kind, warn)


def instants_of(texts: Sequence[str | None], warn: Warn) -> pa.Array:
    """Parses a local time followed by a zone or an offset."""
    return times_of([text and _in_utc(text, warn) for text in texts], "timestamptz", warn)


def _nested(value: Any, signature: Signature, warn: Warn) -> Any:
    """A `row` value arrives as a list. Its field names are in the type signature."""
    if value is None:
        return None
    inner = [argument["value"] for argument in signature["arguments"]]
    match signature["rawType"]:
        case "json":
            return msgspec.Raw(value)
        case "array":
            return [_nested(item, inner[0], warn) for item in value]
        case "map":
            return {key: _nested(item, inner[1], warn) for key, item in value.items()}
        case "row":
            names = distinct_names(field.get("fieldName", {}).get("name", "") for field in inner)
            fields = zip(names, value, inner, strict=True)
            return {name: _nested(x, field["typeSignature"], warn) for name, x, field in fields}
        case "timestamp":
            return value.replace(" ", "T")
        case "timestamp with time zone":
            return _in_utc(value, warn)
        case "char":
            return value.rstrip(" ")
    return value


def _in_utc(text: str, warn: Warn) -> str:
    parts = _CLOCK_AND_ZONE.fullmatch(text)
    return in_utc(parts[1], host_zone(parts[2]), warn) if parts else text


def _interval(text: str) -> tuple[int, int, int]:
    """Parses `1-2` (years and months) or `3 04:05:06.700` into months, days and nanoseconds."""
    sign, parts = -1 if text.startswith("-") else 1, list(map(int, re.findall(r"\d+", text)))
    if len(parts) == 2:
        return sign * (parts[0] * 12 + parts[1]), 0, 0
    days, hours, minutes, seconds, milliseconds = parts
    milliseconds += ((hours * 60 + minutes) * 60 + seconds) * 1000
    return 0, sign * days, sign * milliseconds * 1_000_000
