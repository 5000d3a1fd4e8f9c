"""What happens to a run's combined rows: normalise, then the filters, then summarise."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa

from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.sources.source import Source
from headrace_shared.sandbox import QueryResult, Sandbox
from headrace_shared.sql.analysis.parsed import ParsedSql
from headrace_shared.sql.analysis.rows import has_random_order
from headrace_shared.sql.binding.statements import Value
from headrace_shared.sql.source_rules import step_mistakes
from headrace_shared.steps.base import StepContext, StepFailed, StepRows, failing_at, offload
from headrace_shared.steps.filters import apply_filters, operands_of
from headrace_shared.steps.normalise import normalise
from headrace_shared.steps.normalise.order import sorted_by_every_column
from headrace_shared.steps.sql import query_data, query_inputs

_MAX_STEP_BYTES = 2**30  # an Arrow string chunk holds at most 2 GB
_INPUT_TRUNCATED = (
    "Not all rows were fetched, so its figures would be wrong. Total in the source's `query`, or "
    "narrow it with `where`."
)
_JOIN_INPUT_TRUNCATED = (
    "Not all of its rows were fetched, so the join would be wrong. Total or narrow it in its own "
    "`query`, or raise its `max_rows`."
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
    context = _context(source, values, sandbox, max_bytes, time_zone)
    rows = await normalise(_with_documents_noted(rows), source.normalise, context)
    rows = await apply_filters(rows, source.filters, context)
    if source.summarise:
        rows = await _summarise(rows, source.summarise, context, source.max_rows)
    return rows


async def join(
    inputs: Mapping[str, StepRows],
    source: Source,
    values: Mapping[str, Value],
    sandbox: Sandbox,
    max_bytes: int,
    time_zone: str | None,
) -> StepRows:
    """The rows of a join's `query`, with the inputs' notes that affect them.

    They are incomplete for every reason that an input is, whichever columns the query uses.
    """
    for name, rows in inputs.items():
        with failing_at(f"inputs.{name}"):
            _require_all_rows(rows, _JOIN_INPUT_TRUNCATED)
    sql, context = str(source.query), _context(source, values, sandbox, max_bytes, time_zone)
    inputs = {name: _as_input(rows) for name, rows in inputs.items()}
    with failing_at("query"):
        result = await query_inputs(sql, inputs, context, source.max_rows)
    joined = await _with_result(StepRows(result.table), result, sql, "The join")
    may_lack_columns = any(rows.has_unknown_columns for rows in inputs.values())
    if may_lack_columns and not joined.table.num_rows and await offload(len(sql), _is_star, sql):
        return joined.with_notices(Notice(Code.COLUMNS_UNKNOWN, ""))
    return joined


def _as_input(rows: StepRows) -> StepRows:
    notices = [n if n.code.effect == "note" else replace(n, column=None) for n in rows.notices]
    return _with_documents_noted(replace(rows, notices=notices))


def _is_star(sql: str) -> bool:
    tree = ParsedSql.of_template(sql).tree
    return bool(tree and tree.is_star)


def _context(
    source: Source,
    values: Mapping[str, Value],
    sandbox: Sandbox,
    max_bytes: int | None,
    time_zone: str | None,
) -> StepContext:
    max_bytes = _MAX_STEP_BYTES if max_bytes is None else min(max_bytes, _MAX_STEP_BYTES)
    return StepContext(values, sandbox, source.timeout_seconds, max_bytes, time_zone)


def _with_documents_noted(rows: StepRows) -> StepRows:
    documents = [field.name for field in rows.table.schema if field.type == pa.json_()]
    return rows.with_notices(*(Notice(Code.OWN_ORDER, "", name) for name in documents))


def _require_all_rows(rows: StepRows, consequence: str) -> None:
    if cuts := [n.text for n in rows.notices if n.code in (Code.MORE_ROWS, Code.MORE_PAGES)]:
        causes = filter(None, dict.fromkeys(cuts))
        raise StepFailed(Code.INPUT_TRUNCATED.value, " ".join([consequence, *causes]))


async def _summarise(rows: StepRows, sql: str, context: StepContext, max_rows: int) -> StepRows:
    with failing_at("summarise"):
        _require_all_rows(rows, _INPUT_TRUNCATED)
        result = await query_data(sql, rows, context, max_rows=max_rows)
    return await _with_result(rows.after("summarise", result.table), result, sql, "`summarise`")


async def _with_result(rows: StepRows, result: QueryResult, sql: str, subject: str) -> StepRows:
    """Takes the result's notices, and gives its rows an order that repeats."""
    rows = replace(rows, notices=result.notices)
    count = rows.table.num_rows
    if count > 1 and await offload(len(sql), has_random_order, ParsedSql.of_template(sql)):
        rows = replace(rows, table=await offload(count, sorted_by_every_column, rows))
    if result.truncated:
        cause = f"{subject} gives more rows than `max_rows` or the result memory allows."
        rows = rows.with_notices(Notice(Code.MORE_ROWS, cause))
    return rows.with_known_columns()


def check_steps(source: Source, values: Mapping[str, Value]) -> None:
    """Raises `Invalid` for a step that would fail on any rows, before any host is queried."""
    for mistake in step_mistakes(source, values):
        raise Invalid.at(mistake.field, mistake.message, code=mistake.code)
    for position, rule in enumerate(source.filters):
        try:
            operands_of(rule.condition, values)  # which also compiles a pattern
        except Invalid as error:
            field = f"filters[{position}].{'keep' if rule.keep else 'exclude'}.value"
            raise Invalid.at(field, error.errors[0].message, code=error.code) from None
