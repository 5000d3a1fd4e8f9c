"""What happens to a run's combined rows: normalise, then the filters, then summarise."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import pyarrow as pa

from headrace_query_runner.query.statements import Value
from headrace_query_runner.steps.base import StepContext, StepRows
from headrace_query_runner.steps.filters import apply_filters, operands_of
from headrace_query_runner.steps.normalise import normalise
from headrace_query_runner.steps.operands import resolved
from headrace_query_runner.steps.sql import bound
from headrace_query_runner.steps.summarise import summarise
from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.sources.source import Source
from headrace_shared.models.sources.steps import Derive, FillNulls
from headrace_shared.sandbox import Sandbox

_MOST_BYTES_A_STEP_ADDS = 2**30  # Arrow's strings end at 2 GB a chunk


async def shape(
    rows: StepRows,
    source: Source,
    values: Mapping[str, Value],
    sandbox: Sandbox,
    max_bytes: int | None = None,
    time_zone: str | None = None,
) -> StepRows:
    """Call `check_steps` first. Raises `StepFailed`. No step adds more than `max_bytes`."""
    room = _MOST_BYTES_A_STEP_ADDS if max_bytes is None else min(max_bytes, _MOST_BYTES_A_STEP_ADDS)
    context = StepContext(values, sandbox, source.timeout_seconds, room, time_zone)
    documents = [field.name for field in rows.table.schema if field.type == pa.json_()]
    rows = rows.with_notices(*(Notice(Code.OWN_ORDER, "", name) for name in documents))
    rows = await normalise(rows, source.normalise, context)
    rows = await apply_filters(rows, source.filters, context)
    if source.summarise:
        rows = await summarise(rows, source.summarise, context, source.max_rows)
    return rows


def check_steps(source: Source, values: Mapping[str, Value]) -> None:
    """Raises `Invalid` for what would fail whatever the rows are, so that no host is asked."""
    for position, step in enumerate(source.normalise):
        if isinstance(step, Derive):
            with _refusing_at(f"normalise[{position}].expression"):
                bound(step.expression, values)
        elif isinstance(step, FillNulls):
            with _refusing_at(f"normalise[{position}].value"):
                resolved([step.value], values)
    for position, rule in enumerate(source.filters):
        with _refusing_at(f"filters[{position}].{'keep' if rule.keep else 'exclude'}.value"):
            operands_of(rule.condition, values)
    if source.summarise:
        with _refusing_at("summarise"):
            bound(source.summarise, values)


@contextmanager
def _refusing_at(field: str) -> Iterator[None]:
    try:
        yield
    except Invalid as refusal:
        raise Invalid.at(field, refusal.errors[0].message, code=refusal.code) from None
