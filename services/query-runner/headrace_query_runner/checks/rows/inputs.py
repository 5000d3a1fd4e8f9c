"""Prepares each source's rows for comparison. Only notices on compared columns affect it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.checks.rows.documents import in_one_form
from headrace_query_runner.fetch.union import SOURCE_COLUMN
from headrace_shared.core.notices import Code
from headrace_shared.models.checks.compare import Compare, ComparedValue
from headrace_shared.models.results import NUMBERS
from headrace_shared.rows import as_text, type_name
from headrace_shared.steps.base import (
    StepFailed,
    StepRows,
    column_of,
    failing_at,
    is_all_null,
)
from headrace_shared.steps.normalise.columns import with_column
from headrace_shared.steps.number_text import in_one_spelling

Formatter: TypeAlias = Callable[[pa.ChunkedArray], pa.ChunkedArray]

_TRAILING_ZEROS = r"(?:(\.\d*[1-9])|\.)0*(Z?)$"


def with_values_listed(compare: Compare, sides: Mapping[str, StepRows]) -> Compare:
    """Replaces `all` with the sources' columns. Raises `StepFailed` if only some have one."""
    if compare.values != "all":
        return compare
    known = {name: rows.table for name, rows in sides.items() if not rows.has_unknown_columns}
    values = []
    for name in dict.fromkeys(name for table in known.values() for name in table.column_names):
        lacking = [source for source, table in known.items() if name not in table.column_names]
        if name in compare.keys or (lacking and name == SOURCE_COLUMN):
            continue
        if lacking:
            raise StepFailed(
                "unknown_column",
                f"sources.{lacking[0]}: There is no column '{name}', which another source has. To "
                "compare all values, the sources need the same columns, in the same case. Select "
                "or rename them, or list those to compare.",
            )
        values.append(ComparedValue.model_construct(column=name))
    return compare.model_copy(update={"values": values})


def as_compared(sides: Mapping[str, StepRows], compare: Compare) -> dict[str, StepRows]:
    """Raises `StepFailed`."""
    names = compare.column_names
    ordered = {value.column for value in compare.listed_values if value.aggregate in ("min", "max")}
    read = {}
    for source, rows in sides.items():
        with failing_at(f"sources.{source}"):
            rows = rows.assume_columns(names)
            for name in names:
                column_of(rows.table, name)
            unread = set(rows.table.column_names).difference(names)
            rows = rows.without_notices(unread, [code for code in Code if code.effect != "note"])
            read[source] = rows.mark_read(names).mark_compared(ordered, by_order=True)
    for name in names:
        read = _normalise_fine_times(_normalise_number_text(read, name), name)
    for name in set(names) - set(compare.keys) - ordered:
        read = _normalise_documents(read, name)
    equated = {*compare.keys, *(v.column for v in compare.listed_values if v.aggregate != "count")}
    for source, rows in read.items():
        with failing_at(f"sources.{source}"):
            read[source] = rows.mark_compared(equated, by_order=False)
    return read


def _normalise_number_text(sides: dict[str, StepRows], name: str) -> dict[str, StepRows]:
    """If one source has its numbers as text, formats every source's numbers the same way."""
    if not any(rows.has_numbers_as_text(name) for rows in sides.values()):
        return sides
    return {
        source: _reformatted(rows, name, in_one_spelling, Code.NUMBERS_AS_TEXT)
        if rows.has_numbers_as_text(name) or type_name(rows.table[name].type) in NUMBERS
        else rows
        for source, rows in sides.items()
    }


def _normalise_fine_times(sides: dict[str, StepRows], name: str) -> dict[str, StepRows]:
    def are_fine(rows: StepRows) -> bool:
        return any(each.code == Code.FINE_TIMES and each.column == name for each in rows.notices)

    if not all(map(are_fine, sides.values())):
        return sides
    trimmed = partial(pc.replace_substring_regex, pattern=_TRAILING_ZEROS, replacement=r"\1\2")
    return {
        source: _reformatted(rows, name, trimmed, Code.FINE_TIMES) for source, rows in sides.items()
    }


def _normalise_documents(sides: dict[str, StepRows], name: str) -> dict[str, StepRows]:
    columns = {source: rows.table[name] for source, rows in sides.items()}
    if not all(each.type == pa.json_() or is_all_null(each) for each in columns.values()):
        return sides
    return {
        source: replace(rows, table=with_column(rows.table, name, in_one_form(name, column)))
        if (column := columns[source]).type == pa.json_()
        else rows
        for source, rows in sides.items()
    }


def _reformatted(rows: StepRows, name: str, formatter: Formatter, resolves: Code) -> StepRows:
    table = with_column(rows.table, name, formatter(as_text(rows.table[name])))
    return replace(rows.without_notices([name], [resolves]), table=table)
