"""The steps that change one field's value."""

import re
from collections.abc import Hashable, Sequence
from typing import cast

import pyarrow as pa

from headrace_ingest_writer.steps.groups import Group, StepRun, grouped
from headrace_ingest_writer.steps.kinds import TEXT, Kind, needs_text, to_cells
from headrace_ingest_writer.steps.rows import Row, set_kind
from headrace_shared.models.results import NUMBERS
from headrace_shared.models.sources.steps import (
    Cast,
    ColumnStep,
    Conversion,
    FillNulls,
    MapValues,
    ParseDate,
    ParseNumber,
    Round,
    Step,
)
from headrace_shared.rows import DECIMAL_DIGITS, as_text, type_name
from headrace_shared.rows.conditions import TypeMismatch, operands_as_text
from headrace_shared.sandbox import OutOfMemory
from headrace_shared.steps.base import (
    StepContext,
    StepFailed,
    StepRows,
    is_all_null,
    offload,
)
from headrace_shared.steps.normalise import apply_step
from headrace_shared.steps.normalise.conversions import map_positions, why_rejected
from headrace_shared.steps.pipeline_rules import is_within

_ONLY_NUMBER_CHARACTERS = re.compile(r"[\d\s.,'()+eE\u2019\u2212-]+")
_INNER_DIGITS = re.compile(r"[1-9](?:\d*[1-9])?")
_CHARACTERS_QUOTED = 100


async def change(run: StepRun, rows: Sequence[Row], step: ColumnStep) -> None:
    # A value that an event leaves out went through this step when it was written.
    path = step.column
    rows = [
        row
        for row in rows
        if not (row.details.unchanged and any(is_within(path, n) for n in row.details.unchanged))
    ]
    for group in await offload(len(rows), grouped, run, rows, lambda row: [row.read(path)]):
        if isinstance(step, FillNulls):
            if not is_all_null(group.columns[0]):
                continue
            group = group.take([at for at, row in enumerate(group.rows) if not row.is_partial])
        if group.rows:
            await _change_group(run, group, _for_text(step) if group.kinds[0] == TEXT else step)


def _for_text(step: ColumnStep) -> ColumnStep:
    """A column of nulls would take the type of its filling, but these are known to be text."""
    if not isinstance(step, FillNulls):
        return step
    return step.model_copy(update={"value": operands_as_text([step.value])[0].as_py()})


async def _change_group(run: StepRun, group: Group, step: ColumnStep) -> None:
    context = run.context_for(*_kinds_in_local_time(group, step))
    try:
        parts = await offload(len(group.rows), _by_scale, group, step, context)
        for part in parts:
            await _change_part(run, part, step, context)
    except TypeMismatch as error:
        run.set_aside(group.rows, str(error))


async def _change_part(run: StepRun, group: Group, step: ColumnStep, context: StepContext) -> None:
    rows = StepRows(pa.table({step.column: group.columns[0]}))
    try:
        after = (await apply_step(rows, _lenient(step), context)).table.column(0)
    except (StepFailed, OutOfMemory) as error:
        if error.code == "type_mismatch" or len(group.rows) == 1:
            run.set_aside(group.rows, error.detail)
        else:
            for half in group.parts(2):
                await _change_part(run, half, step, context)
        return
    is_text = isinstance(step, ParseDate) and after.type == pa.string()  # for one value's sake
    if is_text and len(parts := group.split(needs_text(after))) > 1:
        for part in parts:
            await _change_part(run, part, step, context)
        return
    taken = after
    if isinstance(step, MapValues) and _fails(step):  # it may also map a value to null
        taken = map_positions(group.columns[0], step, context)
    await offload(len(after), _write, run, group, step, after, taken)


def _write(
    run: StepRun, group: Group, step: ColumnStep, after: pa.ChunkedArray, taken: pa.ChunkedArray
) -> None:
    """`taken` is null where the step had nothing to give for a value."""
    before, path = group.columns[0], step.column
    was_null, nulled = is_all_null(before), []
    for row, cell in zip(group.rows, to_cells(after), strict=True):
        if cell is None:
            nulled.append(row)
        if cell is not None or not was_null:  # an absent field stays absent
            run.write(row, cell)
    set_kind(group.rows, path, Kind.of(after))
    is_untyped = group.kinds[0] is None and isinstance(step, Round | MapValues | FillNulls)
    if is_untyped or _chooses_scale(step, after):  # a null has no type or scale of its own
        set_kind(nulled, path, None)
    if _fails(step) and not was_null and taken.null_count:
        lost = taken.is_null().to_pylist()
        for row, text, is_lost in zip(group.rows, as_text(before).to_pylist(), lost, strict=True):
            if is_lost:
                shown = text if len(text) <= _CHARACTERS_QUOTED else f"{text[:_CHARACTERS_QUOTED]}…"
                run.set_aside(
                    [row], f"'{path}' has the value '{shown}', which {why_rejected(step)}"
                )


def _fails(step: ColumnStep) -> bool:
    """Whether a value that the step has nothing for sets the message aside."""
    if isinstance(step, MapValues):
        return step.on_unmapped == "fail"
    return isinstance(step, Conversion) and step.on_error == "fail"


def _lenient(step: ColumnStep) -> Step:
    """The step, giving null where it would fail, so that one pass finds every bad value."""
    if not _fails(step):
        return cast(Step, step)
    setting = "on_unmapped" if isinstance(step, MapValues) else "on_error"
    return cast(Step, step.model_copy(update={setting: "null"}))


def _chooses_scale(step: ColumnStep, after: pa.ChunkedArray) -> bool:
    has_own = isinstance(step, Cast) and step.scale is not None
    is_decimal = type_name(after.type) == "decimal"
    return is_decimal and isinstance(step, Conversion | MapValues) and not has_own


def _kinds_in_local_time(group: Group, step: ColumnStep) -> list[Kind | None]:
    if isinstance(step, Cast):
        return [] if step.time_zone or step.type == "text" else [*group.kinds, Kind(step.type)]
    return list(group.kinds) if isinstance(step, FillNulls | MapValues) else []


def _by_scale(group: Group, step: ColumnStep, context: StepContext) -> list[Group]:
    """A step that makes decimals gives them all the places of the longest, so keep those apart."""
    column, point = group.columns[0], "."
    if isinstance(step, MapValues):
        if step.on_unmapped != "keep" or type_name(column.type) not in NUMBERS:
            return [group]
        positions = map_positions(column, step, context)
        texts = operands_as_text(list(step.values.values())).take(positions).to_pylist()
        keys = zip(positions.is_null().to_pylist(), texts, strict=True)
        return group.split((is_kept, _shape(text, point)) for is_kept, text in keys)
    if not (isinstance(step, Cast | ParseNumber) and step.type == "decimal"):
        return [group]
    if isinstance(step, Cast) and step.scale is not None:
        return [group]
    if isinstance(step, ParseNumber) and column.type == pa.string():
        point = step.decimal_separator
    return group.split(_shape(text, point) for text in as_text(column).to_pylist())


def _shape(text: str | None, point: str) -> Hashable:
    """Equal for two numbers only if reading them together gives each the scale it has alone."""
    if text is None or not _ONLY_NUMBER_CHARACTERS.fullmatch(text):
        return None
    digits, _, exponent = text.lower().partition("e")
    places = sum(map(str.isdigit, digits.partition(point)[2]))
    if len(digits) > DECIMAL_DIGITS or exponent:
        # Near the limit of digits, the zeros at either end decide what fits.
        return _INNER_DIGITS.sub(lambda run: "1" * len(run[0]), digits), exponent
    return places
