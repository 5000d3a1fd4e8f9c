"""Oracle's columns. Those that its client would truncate are fetched as text."""

import re
from collections.abc import Sequence
from typing import Any

from headrace_query_runner.drivers.sql.adapter.columns import (
    ClientColumn,
    finer_than_client,
    padded,
    single_precision,
    time_text,
)
from headrace_query_runner.drivers.sql.adapter.quotients import QuotientRounder
from headrace_shared.models.results import ColumnType
from headrace_shared.rows.convert.intervals import iso_interval
from headrace_shared.sql.scanner import quoted_name

_QUOTIENT_DIGITS = 39  # or 40
_ZONED = ("TIMESTAMP_TZ", "TIMESTAMP_LTZ")
_ISO = "'SYYYY-MM-DD HH24:MI:SS.FF9'"


def native_type(described: Any) -> str:
    return str(described.type_code.name.removeprefix("DB_TYPE_"))


def needs_text(described: Any) -> bool:
    """The client drops an offset and all digits past the sixth, and refuses a named zone."""
    native = native_type(described)
    is_fine = native in ("TIMESTAMP", "INTERVAL_DS") and (described.scale or 0) > 6
    return is_fine or native in _ZONED


def selecting_text(query: str, description: Sequence[Any]) -> str:
    """The query, with text in place of each column that needs it."""
    return f"select {', '.join(map(_selected, description))} from (\n{query}\n)"


def _selected(described: Any) -> str:
    name, native = quoted_name(str(described.name)), native_type(described)
    if not needs_text(described):
        return name
    if native == "INTERVAL_DS":
        return f"to_char({name})"
    return f"to_char({f'sys_extract_utc({name})' if native in _ZONED else name}, {_ISO})"


def column_from_text(described: Any) -> ClientColumn:
    native = native_type(described)
    if native == "INTERVAL_DS":
        return ClientColumn(described.name, "text", _duration)
    kind: ColumnType = "timestamptz" if native in _ZONED else "timestamp"
    ending = "Z" if native in _ZONED else ""
    build = time_text(described.name, kind).build
    return ClientColumn(described.name, kind, lambda text: text.strip() + ending, build)


def column_from_client(described: Any, kind: ColumnType) -> ClientColumn:
    name, native = described.name, native_type(described)
    if native == "NUMBER":
        if described.scale == 0 and 0 < (described.precision or 0) <= 18:
            return ClientColumn(name, "integer", int)
        return ClientColumn(name, "decimal", build=QuotientRounder(_QUOTIENT_DIGITS))
    if native == "BINARY_FLOAT":
        return single_precision(name)
    if native in ("CHAR", "NCHAR"):
        return padded(name)
    if native == "INTERVAL_YM":
        return ClientColumn(name, "text", lambda given: iso_interval(given[0] * 12 + given[1]))
    return finer_than_client(name, kind) if needs_text(described) else ClientColumn(name, kind)


def _duration(text: str) -> str:
    """Parses `+03 04:05:06.700000000`. Each day is exactly 24 hours."""
    whole, _, fraction = text.partition(".")
    days, hours, minutes, seconds = map(int, re.findall(r"\d+", whole))
    seconds += ((days * 24 + hours) * 60 + minutes) * 60
    nanoseconds = seconds * 10**9 + int(fraction.ljust(9, "0"))
    return iso_interval(nanoseconds=-nanoseconds if text.startswith("-") else nanoseconds)
