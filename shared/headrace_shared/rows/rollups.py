"""Why a rollup cannot be computed, including the reasons that take Arrow to find."""

from collections.abc import Iterator, Mapping

import pyarrow as pa

from headrace_shared.models.streams.columns import StreamColumn
from headrace_shared.models.streams.rollups import Measure, Rollup
from headrace_shared.rows.conditions import TypeMismatch, evaluate
from headrace_shared.rows.types import arrow_type


def rollup_problems(rollup: Rollup, columns: Mapping[str, StreamColumn]) -> Iterator[str]:
    yield from rollup.grouping_problems(columns)
    for measure in rollup.measures.values():
        yield from measure_problems(measure, columns)


def measure_problems(measure: Measure, columns: Mapping[str, StreamColumn]) -> Iterator[str]:
    yield from measure.column_problems(columns)
    if (where := measure.where) and (column := columns.get(where.column)):
        no_values = pa.chunked_array([], arrow_type(column.type, column.decimal_scale))
        try:
            evaluate(column.name, no_values, where.op, where.operands)
        except TypeMismatch:
            yield f"`where` compares '{where.column}' with a value that is not {column.type}"
