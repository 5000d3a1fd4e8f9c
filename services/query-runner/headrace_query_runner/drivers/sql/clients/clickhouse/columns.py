"""ClickHouse's columns, and the client formats that return them without loss."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.drivers.sql.adapter.columns import (
    ClientColumn,
    kind_named,
    single_precision,
)
from headrace_query_runner.drivers.sql.clients.clickhouse.dynamic import (
    DYNAMIC_FORMATS,
    dynamic_value,
    is_dynamic,
)
from headrace_query_runner.drivers.sql.clients.clickhouse.nested import (
    EXACT_FORMATS,
    exact_value,
    parts_of,
)
from headrace_query_runner.drivers.values.python_values import column_of, json_of
from headrace_query_runner.drivers.values.text_values import times_of
from headrace_shared.core.notices import Code, Warn
from headrace_shared.models.results import ColumnType

_WRAPPERS = re.compile(
    r"^(?:(?:Nullable|LowCardinality)\(|SimpleAggregateFunction\(\w+(?:\([^()]*\))?, )+"
)
_SHAPES = ("point", "ring", "linestring", "multilinestring", "polygon", "multipolygon", "geometry")
_KINDS: dict[str, ColumnType] = {
    **dict.fromkeys(("nested", "qbit", "multipoint", *_SHAPES), "json"),
    "datetime": "timestamptz",
    "datetime64": "timestamptz",
    "time64": "time",
    "bfloat16": "float",
    "fixedstring": "binary",
}


def kind_of(type_name: str) -> ColumnType:
    return kind_named(re.split(r"\W", _WRAPPERS.sub("", type_name))[0], _KINDS)


def client_formats(type_name: str) -> dict[str, str]:
    return DYNAMIC_FORMATS if is_dynamic(_parsed(type_name)) else EXACT_FORMATS


def column(name: str, type_name: str) -> ClientColumn:
    """For values that are read with `client_formats`."""
    native, kind = _parsed(type_name), kind_of(type_name)
    if is_dynamic(native):
        return ClientColumn(name, kind, build=partial(_dynamic, kind))
    match native.base_type:
        case "Float32":
            return single_precision(name)
        case "String":
            return ClientColumn(name, kind, build=_text_or_binary)
        case "DateTime":
            return ClientColumn(name, kind, build=partial(_instants, 0))
        case "DateTime64":
            return ClientColumn(name, kind, build=partial(_instants, native.scale))
    if parts_of(native) or native.base_type.startswith(("Time", "Interval")):
        return ClientColumn(name, kind, build=partial(_exact, native, kind))
    return ClientColumn(name, kind)


def _parsed(type_name: str) -> Any:
    from clickhouse_connect.datatypes.registry import get_from_name

    native = get_from_name(type_name)
    return parts_of(native)[0] if native.base_type == "SimpleAggregateFunction" else native


def _text_or_binary(values: Sequence[bytes | None], _: Warn) -> pa.Array:
    raw = pa.array(values, pa.binary())
    try:
        return raw.cast(pa.string())
    except pa.ArrowInvalid:
        return raw


def _instants(places: int, values: Sequence[int | None], warn: Warn) -> pa.Array:
    ticks = pa.array(values, pa.int64())
    if places <= 6:
        return pc.multiply_checked(ticks, 10 ** (6 - places)).view(pa.timestamp("us", "UTC"))
    try:
        return pc.multiply_checked(ticks, 10 ** (9 - places)).view(pa.timestamp("ns", "UTC"))
    except pa.ArrowInvalid:  # after the year 2262
        per_microsecond = 10 ** (places - 6)
        if any(value % per_microsecond for value in values if value):
            warn(Code.VALUES_LOST, "is cut to microseconds. Cast it to text in SQL")
        return pc.divide(ticks, per_microsecond).view(pa.timestamp("us", "UTC"))


def _exact(native: Any, kind: ColumnType, values: Sequence[Any], warn: Warn) -> pa.Array:
    exact = [exact_value(native, value, warn) for value in values]
    return times_of(exact, kind, warn) if kind == "time" else column_of(exact, kind, warn)


def _dynamic(kind: ColumnType, values: Sequence[Any], warn: Warn) -> pa.Array:
    checked = [dynamic_value(value, warn) for value in values]
    if kind == "json" and {type(value) for value in checked} <= {str, type(None)}:
        # Text in a json column is taken for JSON, so the String '1' would become a number.
        checked = [text if text is None else json_of(text).decode() for text in checked]
    return column_of(checked, kind, warn)
