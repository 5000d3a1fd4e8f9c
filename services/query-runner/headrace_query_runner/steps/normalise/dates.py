"""Reading dates by a format. DuckDB's `strptime` is the same on every system; Arrow's is not."""

from functools import partial

import pyarrow as pa

from headrace_query_runner.steps.base import StepContext, StepRows, column_of, in_thread_if_large
from headrace_query_runner.steps.normalise.conversions import converted
from headrace_shared.models.sources.steps import ParseDate
from headrace_shared.rows import as_text, type_name

_TIME_OF_DAY = set("HIMSfgnpcXTzZ")
# With any format it takes the words "epoch" and "infinity", and with %Y it reads 24 as the year 24.
_PARSE = """
select case when regexp_matches(text, '[0-9]') and year(parsed) between 1000 and 9999
            then parsed{cast} end
from (select text, try_strptime(text, $1) as parsed from data)
"""


async def parse_date(rows: StepRows, step: ParseDate, context: StepContext) -> StepRows:
    column = column_of(rows.table, step.column)
    if type_name(column.type) not in ("date", "timestamp", "timestamptz"):
        text = await in_thread_if_large(partial(as_text, column), len(column))
        result = await context.sandbox.query(
            _PARSE.format(cast="" if step.directives & _TIME_OF_DAY else "::date"),
            parameters=[step.format],
            tables={"data": pa.table({"text": text})},
            timeout_seconds=context.timeout_seconds,
        )
        column = result.table.column(0)
    return converted(rows, step, column, f"is no date of the format '{step.format}'")
