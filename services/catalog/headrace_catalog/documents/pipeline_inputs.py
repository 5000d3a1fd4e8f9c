"""What a pipeline's input must pass when it is saved. A stored one opens without this."""

import asyncio
from typing import Any

from headrace_shared.core.errors import Invalid
from headrace_shared.models.pipelines import Pipeline, SourceInput
from headrace_shared.models.sources.source import Source


async def check_input(pipeline: Pipeline, old_body: dict[str, Any] | None) -> None:
    """A stream keeps no backlog, so a cursor that held at its first run would lose rows."""
    match pipeline.input:
        case SourceInput(mode="incremental", source=Source(query={"stream": _})) as given:
            # One that is stored already can still be paused.
            if old_body is None or Pipeline.model_validate(old_body).input != given:
                await asyncio.to_thread(_check_stream_input, given)


def _check_stream_input(given: SourceInput) -> None:
    # The SQL parser takes long to load, and the catalog needs it for nothing else.
    from headrace_shared.sql.analysis.paging import CannotPage
    from headrace_shared.sql.analysis.stream_totals import check_stream_input

    try:
        check_stream_input(given)
    except CannotPage as refusal:
        raise Invalid.at("input.source.query", str(refusal), code="cursor_unusable") from None
