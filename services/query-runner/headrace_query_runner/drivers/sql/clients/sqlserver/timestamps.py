"""Binds timestamps for SQL Server, where the right form depends on the column compared with.

A `datetime` counts 300ths of a second and is shown rounded. Compared with a `datetime2` parameter,
its .003 is .0033333 and so not equal. Compared with a `datetimeoffset`, any other type is UTC.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any

from headrace_query_runner.drivers.sql.adapter.markers import marker_positions
from headrace_query_runner.drivers.values.time_zones import has_zone, to_aware, to_local, to_offset
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.binding.statements import Value

_CAST_AFTER = re.compile(r"\?\s*+as\s++(\w++)", re.IGNORECASE)
_FIRST_DATETIME_YEAR = 1753
_DECLARED = {
    "text": "nvarchar(4000)",
    "integer": "int",
    "decimal": "decimal(38, 10)",
    "boolean": "bit",
    "timestamp": "datetime2",
}


class Timestamps:
    """The timestamp values of one statement. `zone` is None if the run has no time zone."""

    def __init__(self, statement: SqlStatement, outline: str, zone: tzinfo | None) -> None:
        self._statement = statement
        self._zone = zone
        self._markers = marker_positions(outline)
        self._types = {
            index: cast[1].lower()
            for index, position in enumerate(self._markers)
            if (cast := _CAST_AFTER.match(outline, position))
        }
        self.undecided = {
            index
            for index, value in enumerate(statement.arguments)
            if self._depends_on_type(value) and index not in self._types
        }
        """Indexes of the values for which the server must be asked the column's type."""

    def describe_arguments(self) -> tuple[str, str]:
        """The two arguments of `sp_describe_undeclared_parameters`."""
        names = [f"@p{index}" for index in range(len(self._markers))]
        declared = [
            f"{names[index]} {_declared_type(value)}"
            for index, value in enumerate(self._statement.values)
            if index not in self.undecided
        ]
        return self._with_markers(names), ", ".join(declared)

    def bound(self, answer: Mapping[str, str | None]) -> tuple[str, list[Any]]:
        """The query and its arguments, given the type that the server suggests for each name."""
        markers, arguments = [], []
        for index, value in enumerate(self._statement.arguments):
            met = self._types.get(index) or answer.get(f"@p{index}") or ""
            if isinstance(value, datetime) and self._zone:
                value = _in_form_of(met.partition("(")[0], value, self._zone)
            if index in self.undecided and met == "datetime" and _is_rounded(value):
                markers.append("cast(? as datetime)")
                arguments.append(to_local(value, UTC))
            else:
                markers.append("?")
                arguments.append(value)
        return self._with_markers(markers), arguments

    def _depends_on_type(self, value: object) -> bool:
        if not isinstance(value, datetime):
            return False
        return _is_rounded(value) or bool(self._zone and _in_zone(value, self._zone).utcoffset())

    def _with_markers(self, markers: Sequence[str]) -> str:
        sql, parts, start = self._statement.query, [], 0
        for position, marker in zip(self._markers, markers, strict=True):
            parts += [sql[start:position], marker]
            start = position + 1
        return "".join([*parts, sql[start:]])


def _in_form_of(type_name: str, moment: datetime, zone: tzinfo) -> Any:
    if type_name == "datetimeoffset":
        return _in_zone(moment, zone)
    has_no_zone = type_name in ("date", "smalldatetime", "datetime", "datetime2")
    return to_local(moment, zone) if has_no_zone else to_offset(moment, zone)


def _in_zone(moment: datetime, zone: tzinfo) -> Any:
    return to_offset(to_aware(moment, zone), zone)


def _is_rounded(moment: datetime) -> bool:
    """Whether it looks like a `datetime` that was rounded to milliseconds for display."""
    return moment.microsecond % 10_000 in (3000, 7000) and moment.year >= _FIRST_DATETIME_YEAR


def _declared_type(value: Value) -> str:
    return "datetimeoffset" if has_zone(value.value) else _DECLARED.get(value.type, value.type)
