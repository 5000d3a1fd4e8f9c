"""Normalise: a source's steps, in order, on the rows of all its hosts together."""

from collections.abc import Sequence

import pyarrow as pa

from headrace_shared.core.notices import WHEN_ORDERED, Code
from headrace_shared.models.sources import steps
from headrace_shared.steps.base import StepContext, StepRows, column_of, failing_at, offload
from headrace_shared.steps.normalise import columns, conversions, order, values
from headrace_shared.steps.normalise.derive import derive


async def normalise(
    rows: StepRows, definition: Sequence[steps.Step], context: StepContext
) -> StepRows:
    for position, step in enumerate(definition):
        with failing_at(f"normalise[{position}] ({step.op})"):
            rows = await apply_step(rows, step, context)
    return rows


async def apply_step(rows: StepRows, step: steps.Step, context: StepContext) -> StepRows:
    rows = rows.assume_columns(columns_named(step))
    if isinstance(step, steps.ColumnStep):
        rows = _mark_read(rows, step)
    if isinstance(step, steps.Derive):
        return await derive(rows, step, context)
    if isinstance(step, steps.ParseDate):
        return await conversions.parse_date(rows, step, context)
    size = rows.table.num_rows + len(getattr(step, "values", ()))
    return await offload(size, _apply_in_arrow, rows, step, context)


def _apply_in_arrow(rows: StepRows, step: steps.Step, context: StepContext) -> StepRows:
    match step:
        case steps.Rename():
            return columns.rename(rows, step)
        case steps.Select():
            return columns.select(rows, step)
        case steps.Drop():
            return columns.drop(rows, step)
        case steps.Dedupe():
            return order.dedupe(rows, step)
        case steps.Sort():
            return order.sort(rows, step)
        case steps.Cast():
            return conversions.cast(rows, step, context)
        case steps.ParseNumber():
            return conversions.parse_number(rows, step)
        case steps.MapValues():
            return conversions.map_values(rows, step, context)
        case _:
            assert isinstance(step, steps.ColumnStep)
            changed = values.change(column_of(rows.table, step.column), step, context)
            return rows.after(step.op, columns.with_column(rows.table, step.column, changed))


def _mark_read(rows: StepRows, step: steps.ColumnStep) -> StepRows:
    """A conversion resolves notices about the text's order, and a parse those about its format."""
    if isinstance(step, steps.Conversion):
        rows = rows.without_notices([step.column], WHEN_ORDERED)
        is_text = column_of(rows.table, step.column).type == pa.string()
        if is_text and not isinstance(step, steps.Cast):
            rows = rows.without_notices([step.column], [Code.TWO_READINGS])
    return rows.mark_read([step.column])


def columns_named(step: steps.Step) -> list[str]:
    match step:
        case steps.Rename() | steps.ColumnStep():
            return [step.column]
        case steps.Select() | steps.Drop() | steps.Dedupe() | steps.Sort():
            return [key if isinstance(key, str) else key.column for key in step.columns or ()]
        case _:
            return []
