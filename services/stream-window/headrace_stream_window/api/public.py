"""A stream's status, schema and rollups."""

import asyncio
import time
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Query, Response

from headrace_shared.core.errors import Forbidden, Invalid, NotFound
from headrace_shared.core.notices import Notice, reasons_of, warning_codes_of, warnings_of
from headrace_shared.http.routing import AnyCaller, provided, public_router, refusals, require_admin
from headrace_shared.models.viewers import failure_for_viewers, warnings_for_viewers
from headrace_shared.rows import canonical, columns_of, encode_rows
from headrace_stream_window.api.dependencies import CurrentStream
from headrace_stream_window.models import InferredColumns, RollupRows, StreamSchema, StreamStatus
from headrace_stream_window.query.rollup_reader import RollupReader
from headrace_stream_window.rollups.merge import RollupResult
from headrace_stream_window.rollups.plan import TOTALS
from headrace_stream_window.rollups.steps import KEPT_MINUTES, Steps
from headrace_stream_window.window.notices import failure_notices

router = public_router("streams")


@router.get("/streams/{name}/status", response_model=StreamStatus, responses=refusals(NotFound))
async def get_stream_status(stream: CurrentStream) -> StreamStatus | Response:
    """Does not wake the stream or keep it awake."""
    if answer := await stream.forward_to_owner(to_wake=False):
        return answer
    return await _redacted(stream.manager.status_of(stream.definition), stream)


@router.post("/streams/{name}/watch", response_model=StreamStatus, responses=refusals(NotFound))
async def watch_stream(stream: CurrentStream) -> StreamStatus | Response:
    """Wakes the stream or keeps it awake. Responds once it has found the end of the topic."""
    if answer := await stream.forward_to_owner(to_wake=True):
        return answer
    return await _redacted((await stream.wake()).status(), stream)


@router.get("/streams/{name}/schema", response_model=StreamSchema, responses=refusals(NotFound))
async def get_stream_schema(stream: CurrentStream) -> StreamSchema | Response:
    if answer := await stream.forward_to_owner(to_wake=False):
        return answer
    columns = await stream.manager.columns_of(stream.definition)
    return StreamSchema(columns=columns, frozen=stream.definition.document.columns is not None)


@router.post(
    "/streams/{name}/schema/infer",
    response_model=InferredColumns,
    responses=refusals(Forbidden, NotFound),
)
async def infer_stream_schema(
    stream: CurrentStream, caller: AnyCaller
) -> InferredColumns | Response:
    """Adds the ignored fields and widens types. The window is emptied if any column changes.

    If the stream sets `columns`, nothing changes, and the reply is those plus the ignored fields.
    """
    require_admin(caller, "infer a stream's columns")
    if answer := await stream.forward_to_owner(to_wake=True):
        return answer
    consumer = await stream.wake()
    await consumer.filled()
    with stream.manager.refilling(consumer):
        columns, added = await consumer.infer()
    return InferredColumns(columns=columns, frozen=consumer.snapshot.is_frozen, added=added)


@router.get(
    "/streams/{name}/rollups/{rollup}", response_model=RollupRows, responses=refusals(NotFound)
)
async def get_stream_rollup(
    stream: CurrentStream,
    rollup: str,
    caller: AnyCaller,
    rollup_reader: Annotated[RollupReader, provided(RollupReader)],
    since: Annotated[datetime | None, Query(description="By default, 24 hours ago.")] = None,
    until: Annotated[datetime | None, Query(description="By default, now.")] = None,
    step_minutes: Annotated[int, Query(ge=1, le=KEPT_MINUTES)] = 1,
) -> Response:
    """Includes the current minute. A time without a zone is read as UTC."""
    if rollup not in (TOTALS, *stream.definition.document.rollups):
        raise NotFound.named("rollup", rollup)
    first, last = (
        at.replace(tzinfo=at.tzinfo or UTC).timestamp() if at else None for at in (since, until)
    )
    if first is not None and last is not None and first > last:
        raise Invalid.at("since", "It is later than `until`. Swap them.")
    if answer := await stream.forward_to_owner(to_wake=True):
        return answer
    consumer = await stream.wake()
    await consumer.filled()
    snapshot, now = consumer.snapshot, time.time()
    if (plan := snapshot.plans.get(rollup)) is None:  # it was removed just now
        raise NotFound.named("rollup", rollup)
    steps = Steps.between(first, last, step_minutes, snapshot.end_at(now))
    result = await rollup_reader.read(consumer.origin, snapshot, plan, steps, caller.user)
    notices = [] if snapshot.columns is None else list(plan.notices)
    if steps.end * 60 > (snapshot.covered_until or 0):  # a failure does not affect earlier minutes
        notices += failure_notices(snapshot.failure_at(now))
    body = await asyncio.to_thread(_encoded, result, notices, await stream.may_query())
    return Response(body, media_type="application/json")


async def _redacted(status: StreamStatus, stream: CurrentStream) -> StreamStatus:
    """With only `view`, the caller gets the counts: even a field's name may be data."""
    if await stream.may_query():
        return status
    counts = {name: value for name, value in status if isinstance(value, int | float)}
    error = failure_for_viewers(status.error)
    return StreamStatus(
        state=status.state, error=error, window=status.window, fill=status.fill, **counts
    )


def _encoded(result: RollupResult, stream_notices: list[Notice], may_query: bool) -> bytes:
    table, type_notices = canonical(result.table)
    notices = [*stream_notices, *result.notices, *type_notices]
    warnings = (
        warnings_of(notices) if may_query else warnings_for_viewers(warning_codes_of(notices))
    )
    rest = RollupRows(
        columns=columns_of(table.schema),
        rows=[],
        margins={name: each.to_pylist() for name, each in result.margins.items()},
        accuracy=result.accuracy,
        coverage=result.coverage,
        complete=not reasons_of(notices),
        incomplete_reasons=reasons_of(notices),
        warnings=warnings,
    ).model_dump_json(exclude={"rows"})
    return b'{"rows":[%b],%b' % (encode_rows(table), rest.encode()[1:])
