"""ClickHouse's columns, and the client formats that return them without loss."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.drivers.sql.adapter.columns import (
    ClientColumn,
    finer_than_client,
    single_precision,
)
from headrace_query_runner.drivers.values.python_values import column_of
from headrace_shared.core.notices import Code, Warn
from headrace_shared.models.results import ColumnType

_WRAPPERS = re.compile(r"^(?:(?:Nullable|LowCardinality)\(|SimpleAggregateFunction\(\w+, )+")
_FINE = re.compile(r"(DateTime64|Time64)\(([789])")


def unwrapped(type_name: str) -> str:
    inner = _WRAPPERS.sub("", type_name)
    return inner[: len(inner) - inner.count(")") + inner.count("(")]


def client_format(type_name: str) -> str | None:
    """By default it gives a String that is not UTF-8 as hexadecimal, and drops nanoseconds."""
    native = unwrapped(type_name)
    if native == "String":
        return "bytes"
    return "int" if (fine := _FINE.match(native)) and fine[1] == "DateTime64" else None


def column(name: str, type_name: str, kind: ColumnType, *, is_formatted: bool) -> ClientColumn:
    native = unwrapped(type_name)
    if native == "Float32":
        return single_precision(name)
    if native == "String" and is_formatted:
        return ClientColumn(name, kind, build=_text_or_binary)
    if fine := _FINE.match(native):
        if is_formatted:
            return ClientColumn(name, kind, build=partial(_instants, int(fine[2])))
        return finer_than_client(name, kind)
    return ClientColumn(name, kind, build=_nested if _FINE.search(native) else None)


def _text_or_binary(values: Sequence[bytes | None], _: Warn) -> pa.Array:
    raw = pa.array(values, pa.binary())
    try:
        return raw.cast(pa.string())
    except pa.ArrowInvalid:
        return raw


def _instants(places: int, values: Sequence[int | None], warn: Warn) -> pa.Array:
    ticks = pa.array(values, pa.int64())
    try:
        return pc.multiply_checked(ticks, 10 ** (9 - places)).view(pa.timestamp("ns", "UTC"))
    except pa.ArrowInvalid:  # after the year 2262
        per_microsecond = 10 ** (places - 6)
        if any(value % per_microsecond for value in values if value):
            warn(Code.VALUES_LOST, "is cut to microseconds. Cast it to text in SQL")
        return pc.divide(ticks, per_microsecond).view(pa.timestamp("us", "UTC"))


def _nested(values: Sequence[Any], warn: Warn) -> pa.Array:
    if any(values):
        warn(Code.VALUES_LOST, "holds times that the client cuts to microseconds. Cast it in SQL")
    return column_of(values, "json", warn)
