"""Which messages a filter leaves out."""

from collections.abc import Sequence

import pyarrow as pa

from headrace_ingest_writer.steps.groups import StepRun, grouped
from headrace_ingest_writer.steps.rows import Row
from headrace_shared.models.sources.filters import Filter
from headrace_shared.rows.conditions import TypeMismatch
from headrace_shared.steps.base import StepRows
from headrace_shared.steps.filters import where_true


def left_out_by(run: StepRun, rows: Sequence[Row], rule: Filter) -> list[Row]:
    """A message whose field cannot be compared with the filter's value is set aside."""
    condition, keeps, left_out = rule.condition, rule.keep is not None, list[Row]()
    for group in grouped(run, rows, lambda row: [row.read(condition.column)]):
        context = run.context_for(*(() if condition.op == "is_null" else group.kinds))
        table = StepRows(pa.table({condition.column: group.columns[0]}))
        try:
            _, truth = where_true(table, condition, list(condition.operands), context.time_zone)
        except TypeMismatch as error:
            run.set_aside(group.rows, str(error))
            continue
        pairs = zip(group.rows, truth.to_pylist(), strict=True)
        left_out += [row for row, is_true in pairs if is_true != keeps]
    return left_out
