"""Filters: which rows a run leaves out, and how many."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.sources.filters import ORDERINGS, Condition, Filter
from headrace_shared.rows.casts import cast_or_null
from headrace_shared.rows.conditions import (
    SEARCHES,
    compare,
    evaluate,
    operands_as_text,
    pattern_problem,
)
from headrace_shared.sql.binding.placeholders import resolved
from headrace_shared.sql.binding.statements import Value
from headrace_shared.steps.base import (
    StepContext,
    StepRows,
    column_of,
    failing_at,
    is_all_null,
    offload,
)
from headrace_shared.steps.number_text import ranks


async def apply_filters(
    rows: StepRows, filters: Sequence[Filter], context: StepContext
) -> StepRows:
    for position, rule in enumerate(filters):
        with failing_at(f"filters[{position}]"):
            operands = operands_of(rule.condition, context.values)
            size = rows.table.num_rows + len(operands)
            rows = await offload(size, _filtered, rows, rule, operands, context.time_zone)
    return rows


def operands_of(condition: Condition, values: Mapping[str, Value]) -> list[Any]:
    """Raises `Invalid` for any problem with the operands that does not depend on the rows."""
    operands = resolved(condition.operands, values, lists=condition.op == "in")
    if condition.op == "matches":
        pattern = operands_as_text(operands)[0].as_py() or ""
        if problem := pattern_problem(pattern):
            raise Invalid.at("value", f"{problem}.")
    return operands


def _filtered(rows: StepRows, rule: Filter, operands: list[Any], time_zone: str | None) -> StepRows:
    rows = rows.assume_columns([rule.condition.column])
    rows, is_true = where_true(rows, rule.condition, operands, time_zone)
    kept = is_true if rule.keep else pc.invert(is_true)
    left = rows.table if pc.all(kept, min_count=0).as_py() else rows.table.filter(kept)
    excluded = rows.rows_excluded + rows.table.num_rows - left.num_rows
    return replace(rows.after("filter", left), rows_excluded=excluded)


def where_true(
    rows: StepRows, condition: Condition, operands: list[Any], time_zone: str | None
) -> tuple[StepRows, pa.ChunkedArray]:
    name, op = condition.column, condition.op
    column = column_of(rows.table, name)
    if op != "is_null" and is_all_null(column):
        return rows.mark_read([name]), pa.repeat(False, len(column))
    if op == "is_null" or op in SEARCHES:
        return rows.mark_read([name]), evaluate(name, column, op, operands)
    if rows.has_numbers_as_text(name) and (ranked := ranks(column, operands_as_text(operands))):
        return rows.mark_read([name]), evaluate(name, ranked[0], op, ranked[1].to_pylist())
    truth = evaluate(name, column, op, operands, time_zone)
    rows = rows.mark_compared([name], by_order=op in ORDERINGS)
    return rows.with_notices(*_other_spelling_notices(name, column, operands)), truth


def _other_spelling_notices(
    name: str, column: pa.ChunkedArray, operands: list[Any]
) -> list[Notice]:
    """In a text column, 7 matches "7". Only the user knows whether "007" should match too."""
    numbers = [each for each in operands if not isinstance(each, str | bool)]
    if column.type != pa.string() or not numbers:
        return []
    given, found = operands_as_text(numbers), pa.chunked_array([column.unique()])
    others = found.filter(pc.invert(compare("in", found, given)))
    alike = compare("in", cast_or_null(others, "float"), cast_or_null(given, "float").drop_null())
    if not pc.any(alike).as_py():
        return []
    text = (
        f"Column '{name}' is text, and has a filter's number in another spelling, which did not "
        "match. Give the value as text, or cast the column to a number."
    )
    return [Notice(Code.TWO_READINGS, text)]
