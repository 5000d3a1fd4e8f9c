"""ClickHouse's syntax, and how a parameter's value reaches it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from headrace_query_runner.drivers.sql.adapter.markers import as_cast_text, by_name, type_name
from headrace_query_runner.drivers.values.time_zones import has_zone
from headrace_shared.rows import DECIMAL_DIGITS
from headrace_shared.sql.binding.dialects import Dialect, Slot
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.binding.systems import CLICKHOUSE

# By default a request has at most 1,000 fields, each of at most 128 KiB. Each value is a field.
MAX_EXPANDED_LIST = 100
MAX_FIELD_BYTES = 128 * 1024
# A quotient has only as many places as its decimal operand: 10 / 3 would be 3.
LEAST_PLACES_IN_ARITHMETIC = 6


_TYPES = {
    "text": "String",
    "integer": "Int64",
    "float": "Float64",
    "boolean": "Bool",
    "date": "Date32",
    "timestamp": "DateTime64(6)",
    "timestamptz": "DateTime64(6, 'UTC')",
}
_FROM_TICKS = "fromUnixTimestamp64Micro"
_MARKER = re.compile(rf"({_FROM_TICKS}\()?\{{(p\d++):([^{{}}]++)\}}(?(1)\))")
_ITEM = rf"(?:{_FROM_TICKS}\(\{{[^{{}}]++\}}\)|\{{[^{{}}]++\}})"
_ITEMS = rf"{_ITEM}(?:, {_ITEM}){{{MAX_EXPANDED_LIST},}}+"
_LONG_LIST = re.compile(rf"\b(in\s*+)\(\s*+{_ITEMS}\s*+\)|\[\s*+{_ITEMS}\s*+\]", re.IGNORECASE)
_EMPTY_LIST = re.compile(
    rf"\b(?:global\s++)?(not\s++)?in\s*+\(\s*+{Dialect.no_rows}\s*+\)", re.IGNORECASE
)


def _marker(slot: Slot) -> str:
    value = slot.value.value
    if slot.value.type == "decimal":
        kind = _decimal_type(value or Decimal(0), is_compared=slot.is_compared)
    else:
        kind = type_name(slot.value, _TYPES)
    return f"{{p{slot.position}:{f'Nullable({kind})' if value is None else kind}}}"


def _decimal_type(value: Decimal, *, is_compared: bool) -> str:
    whole, _, fraction = f"{value.copy_abs():f}".partition(".")
    wanted = 0 if is_compared else min(LEAST_PLACES_IN_ARITHMETIC, DECIMAL_DIGITS - len(whole))
    return f"Decimal({DECIMAL_DIGITS}, {max(len(fraction), wanted)})"


def _zoned_marker(slot: Slot) -> str:
    """A Date is compared in the parameter's own zone, so that must be the session's."""
    if has_zone(slot.value.value):
        return f"{_FROM_TICKS}({{p{slot.position}:Int64}})"
    return _marker(slot)


DIALECT = replace(CLICKHOUSE, marker=_marker, is_numbered=True)
ZONED_DIALECT = replace(DIALECT, marker=_zoned_marker)


def request_for(statement: SqlStatement, *, is_zoned: bool) -> tuple[str, dict[str, Any]]:
    """The query and its values as they are sent. `is_zoned` says which dialect bound them."""
    values = by_name([_argument(value, is_zoned) for value in statement.arguments])
    sql = statement.query
    for found in reversed(list(_EMPTY_LIST.finditer(CLICKHOUSE.syntax.outline(sql)))):
        # ClickHouse finds a null neither in nor out of an empty list. These hold for any value.
        constant = " is null is not null " if found[1] else " is null is null "
        sql = sql[: found.start()] + constant + sql[found.end() :]
    for found in reversed(list(_LONG_LIST.finditer(CLICKHOUSE.syntax.outline(sql)))):
        array, parts = _as_array(sql[found.start() : found.end()], values)
        values |= parts
        text = f"{found[1]}({array})" if found[1] else f" {array}"
        sql = sql[: found.start()] + text + sql[found.end() :]
    used = set(re.findall(r"\{(\w++):", sql))
    return sql, {name: value for name, value in values.items() if name in used}


def _argument(value: Any, is_zoned: bool) -> Any:
    if has_zone(value) and is_zoned:
        return (value - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
    return value if isinstance(value, Decimal) else as_cast_text(value)


def _as_array(markers: str, values: Mapping[str, Any]) -> tuple[str, dict[str, list[Any]]]:
    """An expression for the markers' values, in order, and the few arrays that it binds."""
    expressions = []
    arrays: dict[str, list[Any]] = {}
    for part in _parts(_MARKER.findall(markers), values):
        is_ticks, _, kind = part[0]
        name = f"list{len(values) + len(arrays)}"
        arrays[name] = [values[each] for _, each, _ in part]
        array = f"{{{name}:Array({kind})}}"
        expressions.append(f"arrayMap(t -> {_FROM_TICKS}(t), {array})" if is_ticks else array)
    return f"arrayConcat({', '.join(expressions)})", arrays


def _parts(
    markers: Sequence[tuple[str, str, str]], values: Mapping[str, Any]
) -> Iterator[list[tuple[str, str, str]]]:
    """Runs of markers of one type, each short enough for a field."""
    part: list[tuple[str, str, str]] = []
    size = 0
    for marker in markers:
        item_size = 2 * len(str(values[marker[1]]).encode()) + len("'', ")  # all may be escaped
        if part and (marker[2] != part[0][2] or size + item_size >= MAX_FIELD_BYTES):
            yield part
            part, size = [], 0
        part.append(marker)
        size += item_size
    yield part
