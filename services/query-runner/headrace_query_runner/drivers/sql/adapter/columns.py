"""Converts a client's rows to Arrow, and its type names to Headrace's."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from headrace_query_runner.drivers.values.python_values import column_of
from headrace_query_runner.drivers.values.text_values import times_of
from headrace_shared.core.notices import Code, Notice, Warn, warn_about
from headrace_shared.models.results import ColumnType
from headrace_shared.rows import arrow_type, canonical, distinct_names
from headrace_shared.rows.convert.intervals import iso_interval

_STANDARD_NAMES: dict[ColumnType, str] = {
    "integer": r"(tiny|small|big)?int(eger)?|u?int\d+",
    "float": r"real|double( precision)?|float\d*",
    "decimal": r"decimal\d*|numeric|number",
    "boolean": r"bool(ean)?",
    "date": r"date(32)?",
    "time": r"time",
    "timestamp": r"timestamp(_ntz)?|datetime",
    "timestamptz": r"timestamp(tz|_l?tz| with (local )?time zone)",
    "binary": r"(long )?(var)?binary|blob|bytes",
    "json": r"json|variant|object|array|map|struct|row|set|tuple",
}
_ARGUMENTS = re.compile(r"\([\d, ]*\)|[(<\[].*", re.DOTALL)


@dataclass(frozen=True)
class ClientColumn:
    name: str
    kind: ColumnType
    """The declared type. The values override it, if there are any."""
    convert: Callable[[Any], Any] | None = None
    """Converts each value that is not null."""
    build: Callable[[Sequence[Any], Warn], pa.Array] | None = None
    """Builds the array from a batch, if values must be seen together or may need a notice."""


def single_precision(name: str) -> ClientColumn:
    """Goes through the shortest text, so that 0.1 does not become 0.10000000149011612."""
    return ClientColumn(name, "float", lambda value: float(str(np.float32(value))))


def padded(name: str) -> ClientColumn:
    """A `char(n)`. The database ignores the spaces that fill it, so a step must not see them."""
    return ClientColumn(name, "text", lambda text: text.rstrip(" "))


def time_text(name: str, kind: ColumnType) -> ClientColumn:
    """A date, a time or a timestamp that is fetched as ISO 8601 text."""
    return ClientColumn(name, kind, build=lambda texts, warn: times_of(texts, kind, warn))


def finer_than_client(name: str, kind: ColumnType) -> ClientColumn:
    """For a type with more than six fractional digits, which the client silently truncates."""
    return ClientColumn(name, kind, build=partial(cut_to_microseconds, kind))


def cut_to_microseconds(kind: ColumnType, values: Sequence[Any], warn: Warn) -> pa.Array:
    # Such a type is often the default, and mostly holds whole seconds or milliseconds.
    if any(_microseconds(value) % 1000 for value in values if value is not None):
        warn(
            Code.VALUES_LOST,
            "may have digits finer than a microsecond, which the client drops. Cast it to six "
            "places or to text in SQL",
        )
    return column_of(values, kind, warn)


def _microseconds(value: datetime | time | timedelta) -> int:
    return value.microseconds if isinstance(value, timedelta) else value.microsecond


def with_iso_intervals(value: Any) -> Any:
    """Turns each dateutil `relativedelta` into ISO 8601 text, also inside an array or a row."""
    if isinstance(value, dict):
        return {key: with_iso_intervals(item) for key, item in value.items()}
    if isinstance(value, list | set):
        return [with_iso_intervals(item) for item in value]
    if type(value).__name__ != "relativedelta":
        return value
    seconds = (value.hours * 60 + value.minutes) * 60 + value.seconds
    nanoseconds = seconds * 10**9 + value.microseconds * 1000
    return iso_interval(value.years * 12 + value.months, value.days, nanoseconds)


def kind_named(type_name: str, own: Mapping[str, ColumnType]) -> ColumnType:
    name = _ARGUMENTS.sub("", type_name).strip().lower()
    standard = (kind for kind, names in _STANDARD_NAMES.items() if re.fullmatch(names, name))
    return own.get(name) or next(standard, "text")


def table_from(
    columns: Sequence[ClientColumn], rows: Sequence[Sequence[Any]]
) -> tuple[pa.Table, list[Notice]]:
    names = distinct_names(column.name for column in columns)
    by_column = zip(*rows, strict=True) if rows else [()] * len(columns)
    notices: list[Notice] = []
    arrays = [
        _array(column, values, warn_about(name, notices))
        for name, column, values in zip(names, columns, by_column, strict=True)
    ]
    table, more = canonical(pa.Table.from_arrays(arrays, names=names))
    return table, notices + more


def _array(column: ClientColumn, values: Sequence[Any], warn: Warn) -> pa.Array:
    if column.convert:
        values = [None if value is None else column.convert(value) for value in values]
    array = column.build(values, warn) if column.build else column_of(values, column.kind, warn)
    if column.kind == "timestamptz" and array.type == arrow_type("timestamp"):
        warn(Code.VALUES_LOST, "lost its time zone in the client. Convert it to UTC in SQL")
    return array
