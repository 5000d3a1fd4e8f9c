"""A measure's `where`."""

import pyarrow as pa

from headrace_shared.models.sources.filters import Condition
from headrace_shared.models.streams.columns import StreamColumn
from headrace_shared.rows import conditions


def holds(condition: Condition, column: StreamColumn, values: pa.Array) -> pa.Array:
    chunks = pa.chunked_array([values])
    if column.type == "json" and not column.fields:
        chunks = chunks.cast(pa.json_())
    truth = conditions.evaluate(column.name, chunks, condition.op, condition.operands)
    return truth.combine_chunks()
