"""What a pipeline's input and steps must pass when saved. A stored one opens without this."""

import asyncio
from typing import Any

from headrace_shared.core.errors import Invalid
from headrace_shared.models.pipelines import Cursor, Pipeline, SourceInput
from headrace_shared.models.sources.source import Source


async def check_input(pipeline: Pipeline, old_body: dict[str, Any] | None) -> None:
    """Refuses a cursor that could lose rows, where the definition alone shows it."""
    given = pipeline.input
    if not (isinstance(given, SourceInput) and given.cursor and isinstance(given.source, Source)):
        return
    source = given.source
    is_stream = isinstance(source.query, dict) and "stream" in source.query
    # One that is stored already can still be paused.
    is_new = old_body is None or Pipeline.model_validate(old_body).input != given
    if is_new and (is_stream or source.inputs or source.queries):
        await asyncio.to_thread(_check_cursor, given, source, given.cursor)


async def check_steps(pipeline: Pipeline) -> None:
    if pipeline.has_steps:
        await asyncio.to_thread(_check_steps, pipeline)


def _check_steps(pipeline: Pipeline) -> None:
    # Arrow and the SQL parser take long to load.
    from headrace_shared.steps.pipeline_rules import check_pipeline_steps

    check_pipeline_steps(pipeline)


def _check_cursor(given: SourceInput, source: Source, cursor: Cursor) -> None:
    # The SQL parser takes long to load.
    from headrace_shared.sql.analysis.paging import CannotPage, cursor_in_input, order_of
    from headrace_shared.sql.analysis.stream_totals import check_stream_input

    field = "input.source.query"
    try:
        # A stream keeps no backlog, so a cursor that held at its first run would lose rows.
        check_stream_input(given)
        paged, within = given.cursor_source, given.cursor_input
        cursor = cursor_in_input(source, within, cursor) if within else cursor
        # A member that is sent one of these may appear long after the pipeline was saved.
        defaults = {name: each.default for name, each in paged.parameters.items()}
        for connection_type in paged.queries:
            place = f"inputs.{within}." if within else ""
            field = f"input.source.{place}queries.{connection_type}"
            order_of(paged, connection_type, cursor, defaults | given.values)
    except CannotPage as refusal:
        raise Invalid.at(field, str(refusal), code="cursor_unusable") from None
