"""The steps that convert values. A value that cannot be converted fails the run or is counted."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.results import NUMBERS, ColumnType
from headrace_shared.models.sources.steps import (
    Cast,
    ColumnStep,
    Conversion,
    MapValues,
    ParseDate,
    ParseNumber,
)
from headrace_shared.rows import as_text, type_name
from headrace_shared.rows.casts import cast_or_null, lost_values
from headrace_shared.rows.conditions import for_equality, operands_as_text, to_common_type
from headrace_shared.rows.strings import matching
from headrace_shared.steps.base import (
    StepContext,
    StepFailed,
    StepRows,
    column_of,
    is_all_null,
    offload,
    quoted,
)
from headrace_shared.steps.normalise.columns import with_column
from headrace_shared.steps.operands import literals

# As spreadsheets and locales write them: no-break spaces, and the typographer's apostrophe.
_SEPARATOR_SPELLINGS = {" ": r"[ \x{a0}\x{202f}\x{2009}]", "'": r"['\x{2019}]"}
_TIME_OF_DAY = set("HIMSfgnpcXTzZ")
# `strptime` accepts "epoch" and "infinity" in any format, and with %Y reads 24 as the year 24.
_PARSE_DATE = """
select case when regexp_matches(text, '[0-9]') and year(parsed) between 1000 and 9999
            then parsed{cast} end
from (select text, try_strptime(text, $1) as parsed from data)
"""


def cast(rows: StepRows, step: Cast, context: StepContext) -> StepRows:
    column = column_of(rows.table, step.column)
    time_zone = step.time_zone or context.time_zone or "UTC"
    after = cast_or_null(column, step.type, scale=step.scale, time_zone=time_zone)
    return _converted(rows, step, after)


def parse_number(rows: StepRows, step: ParseNumber) -> StepRows:
    text = column_of(rows.table, step.column)
    if text.type == pa.string():  # only text has separators
        text = _plain_numbers(pc.utf8_trim_whitespace(text), step)
    return _converted(rows, step, cast_or_null(text, step.type))


def _plain_numbers(text: pa.ChunkedArray, step: ParseNumber) -> pa.ChunkedArray:
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, r"^\((.*)\)$", r"-\1")
    whole, point, thousands = r"\d*", step.decimal_separator, None
    if separator := step.thousands_separator:
        thousands = _SEPARATOR_SPELLINGS.get(separator, re.escape(separator))
        # Groups must be complete, or "1,5" would be read as 15. India uses groups of two.
        whole += rf"|[1-9]\d{{0,2}}(?:{thousands}\d{{2,3}})*{thousands}\d{{3}}"
    text = matching(text, rf"[+-]?(?:{whole})(?:{re.escape(point)}\d*)?(?:[eE][+-]?\d+)?")
    if thousands:
        text = pc.replace_substring_regex(text, thousands, "")
    return pc.replace_substring(text, point, ".")


async def parse_date(rows: StepRows, step: ParseDate, context: StepContext) -> StepRows:
    """Uses DuckDB's `strptime`, because Arrow's differs between operating systems."""
    column = column_of(rows.table, step.column)
    if type_name(column.type) not in ("date", "timestamp", "timestamptz"):
        text = await offload(len(column), as_text, column)
        result = await context.sandbox.query(
            _PARSE_DATE.format(cast="" if step.directives & _TIME_OF_DAY else "::date"),
            parameters=[step.format],
            tables={"data": pa.table({"text": text})},
            timeout_seconds=context.timeout_seconds,
        )
        column = result.table.column(0)
    return _converted(rows, step, column)


def why_rejected(step: ColumnStep) -> str:
    """What is wrong with a value that a conversion or a `map` does not take."""
    match step:
        case Cast():
            scale = "" if step.scale is None else f" with scale {step.scale}"
            return f"cannot be cast to {step.type}{scale} exactly"
        case ParseNumber():
            return f"is no {step.type} of this format"
        case ParseDate():
            return f"is no date of the format '{step.format}'"
        case _:
            return "is not among `values`"


def _converted(rows: StepRows, step: Conversion, after: pa.ChunkedArray) -> StepRows:
    rejected, problem = lost_values(rows.table[step.column], after), why_rejected(step)
    if rejected and step.on_error == "fail":
        raise StepFailed(
            "cast_failed",
            f"{_describe(step, rejected, problem)} Correct or round it in an earlier step, or set "
            '"on_error": "null".',
        )
    return _with_result(rows, step, after, rejected if step.on_error == "null" else None, problem)


def map_values(rows: StepRows, step: MapValues, context: StepContext) -> StepRows:
    column, targets = column_of(rows.table, step.column), list(step.values.values())
    positions = map_positions(column, step, context)
    unmapped, problem = lost_values(column, positions), why_rejected(step)
    if unmapped and step.on_unmapped == "fail":
        raise StepFailed("unmapped_value", f"{_describe(step, unmapped, problem)} Add it.")
    spellings = operands_as_text(targets)
    context.check_size(pc.sum(pc.binary_length(spellings).take(positions), min_count=0).as_py())
    if step.on_unmapped != "keep":
        after = literals(targets).take(positions)
        return _with_result(
            rows, step, after, unmapped if step.on_unmapped == "null" else None, problem
        )
    if spellings.null_count == len(spellings):
        after = column.take(pc.if_else(positions.is_null(), pa.arange(0, len(column)), None))
    else:
        text = pc.if_else(positions.is_valid(), spellings.take(positions), as_text(column))
        after = cast_or_null(text, _type_for_both(column, literals(targets)))
        after = text if lost_values(text, after) else after
    return _with_result(rows, step, after, None, problem)


def map_positions(
    column: pa.ChunkedArray, step: MapValues, context: StepContext
) -> pa.ChunkedArray:
    """Each value's index in `values`. Keys are read in the column's type, so "2.5" finds 2.50."""
    if is_all_null(column):
        return pa.chunked_array([pa.nulls(len(column), pa.int32())])
    column, keys = to_common_type(step.column, column, list(step.values), context.time_zone)
    return pc.index_in(for_equality(column), for_equality(keys).combine_chunks())


def _type_for_both(kept: pa.ChunkedArray, mapped: pa.ChunkedArray) -> ColumnType:
    kinds = {type_name(kept.type), type_name(mapped.type)}
    if kinds <= set(NUMBERS):
        return max(kinds, key=NUMBERS.index)
    return kinds.pop() if len(kinds) == 1 else "text"


def _with_result(
    rows: StepRows,
    step: ColumnStep,
    after: pa.ChunkedArray,
    nulled: pa.ChunkedArray | None,
    problem: str,
) -> StepRows:
    table = with_column(rows.table, step.column, after)
    if nulled:
        description = _describe(step, nulled, problem)
        rows = rows.with_notices(
            Notice(Code.NULLED_AS_ASKED, f"{description} `{step.op}` gave null.")
        )
    return rows.after(step.op, table, values_nulled=None if nulled is None else len(nulled))


def _describe(step: ColumnStep, rejected: pa.ChunkedArray, problem: str) -> str:
    others = f" ({len(rejected):,} such values in all)" if len(rejected) > 1 else ""
    return f"Column '{step.column}' has the value {quoted(rejected)}, which {problem}{others}."
