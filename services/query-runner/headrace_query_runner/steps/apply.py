"""What happens to a run's combined rows: normalise, then the filters, then summarise."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa

from headrace_query_runner.query.statements import Value
from headrace_query_runner.steps.base import StepContext, StepFailed, StepRows, failing_at, offload
from headrace_query_runner.steps.filters import apply_filters, operands_of
from headrace_query_runner.steps.normalise import normalise
from headrace_query_runner.steps.normalise.order import sorted_by_every_column
from headrace_query_runner.steps.operands import resolved
from headrace_query_runner.steps.sql import bound, query_data
from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.sources.source import Source
from headrace_shared.models.sources.steps import Derive, FillNulls
from headrace_shared.sandbox import Sandbox
from headrace_shared.sql.analysis.parsed import ParsedSql
from headrace_shared.sql.analysis.rows import has_random_order

_MAX_STEP_BYTES = 2**30  # an Arrow string chunk holds at most 2 GB
_INPUT_TRUNCATED = (
    "Not all rows were fetched, so its figures would be wrong. Total in the source's `query`, or "
    "narrow it with `where`."
)


async def shape(
    rows: StepRows,
    source: Source,
    values: Mapping[str, Value],
    sandbox: Sandbox,
    max_bytes: int | None = None,
    time_zone: str | None = None,
) -> StepRows:
    """Call `check_steps` first. Raises `StepFailed`. No step adds more than `max_bytes`."""
    max_bytes = _MAX_STEP_BYTES if max_bytes is None else min(max_bytes, _MAX_STEP_BYTES)
    context = StepContext(values, sandbox, source.timeout_seconds, max_bytes, time_zone)
    documents = [field.name for field in rows.table.schema if field.type == pa.json_()]
    rows = rows.with_notices(*(Notice(Code.OWN_ORDER, "", name) for name in documents))
    rows = await normalise(rows, source.normalise, context)
    rows = await apply_filters(rows, source.filters, context)
    if source.summarise:
        rows = await _summarise(rows, source.summarise, context, source.max_rows)
    return rows


async def _summarise(rows: StepRows, sql: str, context: StepContext, max_rows: int) -> StepRows:
    with failing_at("summarise"):
        if cuts := [n.text for n in rows.notices if n.code in (Code.MORE_ROWS, Code.MORE_PAGES)]:
            causes = filter(None, dict.fromkeys(cuts))
            raise StepFailed(Code.INPUT_TRUNCATED.value, " ".join([_INPUT_TRUNCATED, *causes]))
        result = await query_data(sql, rows, context, max_rows=max_rows)
    rows = replace(rows.after("summarise", result.table), notices=result.notices)
    count = rows.table.num_rows
    if count > 1 and await offload(len(sql), has_random_order, ParsedSql.of_template(sql)):
        rows = replace(rows, table=await offload(count, sorted_by_every_column, rows))
    if result.truncated:
        cause = "`summarise` gives more rows than `max_rows` or the result memory allows."
        rows = rows.with_notices(Notice(Code.MORE_ROWS, cause))
    return rows.with_known_columns()


def check_steps(source: Source, values: Mapping[str, Value]) -> None:
    """Raises `Invalid` for a step that would fail on any rows, before any host is queried."""
    for position, step in enumerate(source.normalise):
        if isinstance(step, Derive):
            with _invalid_at(f"normalise[{position}].expression"):
                bound(step.expression, values)
        elif isinstance(step, FillNulls):
            with _invalid_at(f"normalise[{position}].value"):
                resolved([step.value], values)
    for position, rule in enumerate(source.filters):
        with _invalid_at(f"filters[{position}].{'keep' if rule.keep else 'exclude'}.value"):
            operands_of(rule.condition, values)
    if source.summarise:
        with _invalid_at("summarise"):
            bound(source.summarise, values)


@contextmanager
def _invalid_at(field: str) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Invalid.at(field, error.errors[0].message, code=error.code) from None
