"""Reads ClickHouse's arrays, maps and tuples without losing a part of them."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from headrace_query_runner.drivers.values.python_values import json_of
from headrace_shared.core.notices import Code, Warn
from headrace_shared.rows.convert.intervals import iso_interval

EXACT_FORMATS = {"String": "bytes", "DateTime": "int", "Time": "int", "Map": "pairs"}
"""By the start of a type's name. The client's defaults drop nanoseconds and repeated keys, and
give a String that is not UTF-8 as hexadecimal."""

_INTERVAL_UNITS = {
    "IntervalYear": ("months", 12),
    "IntervalQuarter": ("months", 3),
    "IntervalMonth": ("months", 1),
    "IntervalWeek": ("days", 7),
    "IntervalDay": ("days", 1),
    "IntervalHour": ("nanoseconds", 3600 * 10**9),
    "IntervalMinute": ("nanoseconds", 60 * 10**9),
    "IntervalSecond": ("nanoseconds", 10**9),
    "IntervalMillisecond": ("nanoseconds", 10**6),
    "IntervalMicrosecond": ("nanoseconds", 10**3),
    "IntervalNanosecond": ("nanoseconds", 1),
}
_ALREADY_EXACT = ("UInt", "Int8", "Int16", "Int32", "Int64", "Float64", "Decimal")


def parts_of(native: Any) -> list[Any]:
    """The types directly inside one of the client's type objects."""
    if native.base_type == "Map":
        return [native.key_type, native.value_type]
    if native.base_type in ("Array", "SimpleAggregateFunction"):
        return [native.element_type]
    return list(native.element_types) if native.base_type in ("Tuple", "Nested") else []


def exact_value(native: Any, value: Any, warn: Warn) -> Any:
    """A value that was read with `EXACT_FORMATS`, as JSON can hold it."""
    if value is None:
        return None
    match native.base_type:
        case "Array" if native.element_type.base_type.startswith(_ALREADY_EXACT):
            return value
        case "Array":
            return [exact_value(native.element_type, item, warn) for item in value]
        case "SimpleAggregateFunction":
            return exact_value(native.element_type, value, warn)
        case "Tuple":
            return _tuple(native, value, warn)
        case "Nested":
            return [_tuple(native, item, warn) for item in value]
        case "Map":
            keys, items = parts_of(native)
            pairs = [(exact_value(keys, k, warn), exact_value(items, v, warn)) for k, v in value]
            return object_of(pairs, warn)
    return _scalar(native, value, warn)


def _scalar(native: Any, value: Any, warn: Warn) -> Any:
    match native.base_type:
        case "String":
            return _text(value, warn)
        case "Float32":
            return float(str(np.float32(value)))
        case "DateTime" | "DateTime64":
            return _instant(nanoseconds_in(native, value))
        case "Time" | "Time64":
            return _clock(nanoseconds_in(native, value))
        case name if name in _INTERVAL_UNITS:
            unit, size = _INTERVAL_UNITS[name]
            return iso_interval(**{unit: value * size})
    return value


def _tuple(native: Any, value: Any, warn: Warn) -> Any:
    items = value.values() if isinstance(value, dict) else value
    exact = [exact_value(*pair, warn) for pair in zip(native.element_types, items, strict=True)]
    return dict(zip(value, exact, strict=True)) if isinstance(value, dict) else exact


def object_of(pairs: list[tuple[Any, Any]], warn: Warn) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        name = key if isinstance(key, str) else json_of(key).decode().strip('"')
        found.setdefault(name, value)  # as `map[key]` does
    if len(found) < len(pairs):
        warn(Code.VALUES_LOST, "has a map that repeats a key. Select its keys and values apart")
    return found


def _text(raw: bytes, warn: Warn) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        warn(Code.VALUES_LOST, "holds a String that is not UTF-8. Select that with hex()")
        return raw.decode(errors="replace")


def nanoseconds_in(native: Any, ticks: int) -> int:
    places = native.scale if native.base_type.endswith("64") else 0
    return int(ticks * 10 ** (9 - places))


def _fraction(nanoseconds: int) -> str:
    return re.sub(r"\.?0+$", "", f".{nanoseconds % 10**9:09}")


def _instant(nanoseconds: int) -> str:
    whole = datetime.fromtimestamp(0, UTC) + timedelta(seconds=nanoseconds // 10**9)
    return f"{whole.replace(tzinfo=None).isoformat()}{_fraction(nanoseconds)}Z"


def _clock(nanoseconds: int) -> str:
    """It may be negative, or longer than a day."""
    minutes, seconds = divmod(abs(nanoseconds) // 10**9, 60)
    clock = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{_fraction(abs(nanoseconds))}"
    return "-" * (nanoseconds < 0) + clock
