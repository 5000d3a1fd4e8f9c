"""Reads `Dynamic`, `Variant` and `JSON`, in which each value has a type of its own.

The client does not say which type that was, and `EXACT_FORMATS` mean nothing without it. So this
replaces two private parts of the client: one to keep the type, and one that builds a JSON object.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.sql.clients.clickhouse.nested import (
    EXACT_FORMATS,
    exact_value,
    nanoseconds_in,
    object_of,
    parts_of,
)
from headrace_shared.core.notices import Code, Warn

_KEEP_TYPES = "HeadraceKeepsTypes"
DYNAMIC_FORMATS = EXACT_FORMATS | {"Map": "dict", _KEEP_TYPES: "yes"}

_DYNAMIC_TYPES = ("Dynamic", "Variant", "JSON")
# Their values have been given a type already, or are still encoded.
_NO_VALUES_OF_THEIR_OWN = {*_DYNAMIC_TYPES, "SharedVariant", "SharedDataString"}
_USE_TO_JSON = "Select it with toJSONString()"


@dataclass(eq=False, slots=True)
class _Typed:
    """It equals only itself, so a dict keeps every pair of a map that repeats a key."""

    native: Any
    value: Any


def is_dynamic(native: Any) -> bool:
    return native.base_type in _DYNAMIC_TYPES or any(map(is_dynamic, parts_of(native)))


@cache
def patch_client() -> None:
    from clickhouse_connect.datatypes import base, dynamic

    client_type: Any = base.ClickHouseType
    read = client_type.read_column_data

    def read_with_types(native: Any, source: Any, count: int, ctx: Any, state: Any) -> Any:
        values: Sequence[Any] = read(native, source, count, ctx, state)
        if native.base_type in _NO_VALUES_OF_THEIR_OWN or not ctx.active_fmt(_KEEP_TYPES):
            return values
        kept = (_Typed, dict, list, tuple, type(None))
        return [value if isinstance(value, kept) else _Typed(native, value) for value in values]

    client_type.read_column_data = read_with_types
    dynamic._nest_value = _put_at_path


def _put_at_path(target: dict[str, Any], path: str | _Typed, value: Any) -> None:
    """The client's own lets one path overwrite another, and takes every `%` for an escape."""
    text = path if isinstance(path, str) else path.value.decode()
    *parents, last = (key.replace("%2E", ".") for key in text.split("."))
    for key in parents:
        if target.get(key) is None:
            target[key] = {}
        if not isinstance(target := target[key], dict):
            raise _conflicting_paths()
    if target.get(last) is None:
        target[last] = value
    elif value is not None:
        raise _conflicting_paths()


def _conflicting_paths() -> HostError:
    cause = "A JSON value has a path that is both a value and an object"
    return HostError("query_failed", f"{cause}. {_USE_TO_JSON}.")


def dynamic_value(value: Any, warn: Warn) -> Any:
    """A value that was read with `DYNAMIC_FORMATS`, after `patch_client`."""
    match value:
        case None:
            return None
        case _Typed(native, given):
            return _scalar(native, given, warn)
        case list() | tuple():
            return [dynamic_value(item, warn) for item in value]
        case dict():
            pairs = [
                (
                    key if isinstance(key, str) else dynamic_value(key, warn),
                    dynamic_value(item, warn),
                )
                for key, item in value.items()
            ]
            return object_of(pairs, warn)
    warn(Code.VALUES_LOST, f"holds a value that the client cannot read. {_USE_TO_JSON}")
    return value


def _scalar(native: Any, value: Any, warn: Warn) -> Any:
    """An instant stays one where it can, so that a column of them is not text."""
    if native.base_type.startswith("DateTime"):
        microseconds, rest = divmod(nanoseconds_in(native, value), 1000)
        if not rest:
            return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microseconds)
    return exact_value(native, value, warn)
