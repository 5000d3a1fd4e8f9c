"""SQLite lets any column hold any value, so a declared type is used only if every value fits."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.drivers.values.text_values import decimals, parse_datetimes
from headrace_shared.core.notices import Code, Notice, warn_about
from headrace_shared.models.results import ColumnType
from headrace_shared.rows import arrow_type

# The first word that a declaration contains wins. From INT on, this is SQLite's affinity rule.
_DECLARED: dict[str, ColumnType] = {
    "DATETIME": "timestamp",
    "TIMESTAMP": "timestamp",
    "DATE": "date",
    "BOOL": "boolean",
    "INT": "integer",
    **dict.fromkeys(("CHAR", "CLOB", "TEXT"), "text"),
    "BLOB": "binary",
    **dict.fromkeys(("REAL", "FLOA", "DOUB"), "float"),
    **dict.fromkeys(("DEC", "NUMERIC"), "decimal"),
}
_STORED = {int: pa.int64(), float: pa.float64(), str: pa.string(), bytes: pa.binary()}


def declared_type(declaration: str) -> ColumnType | None:
    return next((kind for word, kind in _DECLARED.items() if word in declaration.upper()), None)


def table_of(
    rows: list[tuple[Any, ...]], names: list[str], declared: list[ColumnType | None]
) -> tuple[pa.Table, list[Notice]]:
    columns = []
    notices: list[Notice] = []
    cells = zip(*rows, strict=True) if rows else [()] * len(names)
    for name, kind, values in zip(names, declared, cells, strict=True):
        warn = warn_about(name, notices)
        stored = set(map(type, values)) - {type(None)}
        if not stored:
            columns.append(pa.nulls(len(values), arrow_type(kind or "text")))
        elif (column := _of_one_type(values, stored)) is not None:
            columns.append(_as_declared(column, kind))
            if kind in ("date", "timestamp") and columns[-1].type == pa.string():
                warn(Code.KEPT_AS_TEXT, f"is text, because not every value is a {kind} of one form")
        else:
            columns.append(pa.array(map(_as_text, values), pa.string()))
            if stored == {int, float}:
                warn(Code.NUMBERS_AS_TEXT, "is text, because a float would round its integers")
            else:
                warn(Code.KEPT_AS_TEXT, "is text, because its values are of several types")
    return pa.Table.from_arrays(columns, names=names), notices


def _of_one_type(values: Sequence[Any], stored: set[type]) -> pa.Array | None:
    if len(stored) == 1:
        return pa.array(values, _STORED[next(iter(stored))])
    if stored == {int, float}:
        with suppress(pa.ArrowInvalid):  # an integer that a float would round
            return pa.array(values, pa.float64())
    return None


def _as_declared(column: pa.Array, kind: ColumnType | None) -> pa.Array:
    with suppress(pa.ArrowInvalid):
        if kind == "boolean" and column.type == pa.int64():
            flags = column.cast(pa.bool_())
            return flags if flags.cast(pa.int64()).equals(column) else column
        if kind == "decimal" and column.type in (pa.int64(), pa.float64()):
            digits = column.cast(pa.string())
            if not pc.any(pc.match_substring_regex(digits, "[a-z]")).as_py():
                return decimals(digits)
        if kind == "date" and column.type == pa.string():
            return parse_datetimes(column, "date")
        if kind == "timestamp" and column.type == pa.string():
            with suppress(pa.ArrowInvalid):
                return parse_datetimes(column, "timestamp")
            return parse_datetimes(column, "timestamptz")
    return column


def _as_text(value: object) -> str | None:
    if isinstance(value, bytes):
        return f"x'{value.hex()}'"
    return None if value is None else str(value)
