"""A stream's status, schema and rollups."""

import asyncio
import time
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Query, Response

from headrace_shared.core.errors import Conflict, Forbidden, Invalid, NotFound
from headrace_shared.core.notices import Notice, reasons_of
from headrace_shared.http.routing import AnyCaller, provided, public_router, refusals, require_admin
from headrace_shared.models.results import Failure
from headrace_shared.rows import canonical, columns_of, encode_rows
from headrace_stream_window.api.dependencies import CurrentStream, known_columns
from headrace_stream_window.api.viewers import status_shown, warnings_shown
from headrace_stream_window.models import RollupRows, StreamSchema, StreamStatus
from headrace_stream_window.query.rollup_reader import RollupReader
from headrace_stream_window.rollups.merge import RollupResult
from headrace_stream_window.rollups.plan import TOTALS
from headrace_stream_window.rollups.steps import KEPT_MINUTES, Steps
from headrace_stream_window.storage.store import Storage
from headrace_stream_window.window.notices import failure_notices
from headrace_stream_window.window.period import Period
from headrace_stream_window.window.seconds import Span
from headrace_stream_window.window.sizing import LONGEST_SECONDS

router = public_router("streams")


@router.get("/streams/{name}/status", response_model=StreamStatus, responses=refusals(NotFound))
async def get_stream_status(stream: CurrentStream) -> StreamStatus | Response:
    """Reading it is not watching."""
    if answer := await stream.forward_to_owner(to_wake=False):
        return answer
    return status_shown(_status(stream), may_query=await stream.may_query())


def _status(stream: CurrentStream) -> StreamStatus:
    if consumer := stream.streams.consumer_of(stream.definition):
        return consumer.snapshot.status(time.time())
    window = Period(Span([]), LONGEST_SECONDS).describe("not being watched")
    if not stream.definition.document.pinned:
        return StreamStatus(state="idle", window=window)
    if refusal := stream.streams.capacity_error():
        error = Failure(code=refusal.code, detail=refusal.detail)
        return StreamStatus(state="error", error=error, window=window)
    return StreamStatus(state="starting", window=window)


@router.post("/streams/{name}/watch", response_model=StreamStatus, responses=refusals(NotFound))
async def watch_stream(stream: CurrentStream) -> StreamStatus | Response:
    """Wakes the stream, or keeps it awake, and answers once it is at the topic's end."""
    if answer := await stream.forward_to_owner(to_wake=True):
        return answer
    status = (await stream.wake()).snapshot.status(time.time())
    return status_shown(status, may_query=await stream.may_query())


@router.get("/streams/{name}/schema", response_model=StreamSchema, responses=refusals(NotFound))
async def get_stream_schema(
    stream: CurrentStream, storage: Annotated[Storage, provided(Storage)]
) -> StreamSchema | Response:
    if answer := await stream.forward_to_owner(to_wake=False):
        return answer
    columns = await known_columns(stream.definition, stream.streams, storage)
    return StreamSchema(columns=columns, frozen=stream.definition.document.columns is not None)


@router.post(
    "/streams/{name}/schema/infer",
    response_model=StreamSchema,
    responses=refusals(Forbidden, NotFound, Conflict),
)
async def infer_stream_schema(stream: CurrentStream, caller: AnyCaller) -> StreamSchema | Response:
    """Adds the ignored fields and widens types. If that changes anything, the window restarts."""
    require_admin(caller, "infer a stream's columns")
    if stream.definition.document.columns is not None:
        raise Conflict(
            "The stream's `columns` are frozen. Edit them, or set them to null and infer again.",
            code="schema_frozen",
        )
    if answer := await stream.forward_to_owner(to_wake=True):
        return answer
    consumer = await stream.wake()
    await consumer.infer()
    return StreamSchema(columns=consumer.snapshot.columns or [], frozen=False)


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
    """The open minute is included. A time with no zone is in UTC."""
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
    snapshot, now = consumer.snapshot, time.time()
    if (plan := snapshot.plans.get(rollup)) is None:  # it was removed just now
        raise NotFound.named("rollup", rollup)
    steps = Steps.between(first, last, step_minutes, snapshot.end_at(now))
    result = await rollup_reader.read(consumer.origin, snapshot, plan, steps, caller.user)
    notices = [] if snapshot.columns is None else list(plan.notices)
    if steps.end * 60 > (snapshot.covered_until or 0):  # earlier minutes lack nothing by it
        notices += failure_notices(snapshot.failure_at(now))
    body = await asyncio.to_thread(_encoded, result, notices, await stream.may_query())
    return Response(body, media_type="application/json")


def _encoded(result: RollupResult, about_stream: list[Notice], may_query: bool) -> bytes:
    table, about_types = canonical(result.table)
    notices = [*about_stream, *result.notices, *about_types]
    rest = RollupRows(
        columns=columns_of(table.schema),
        rows=[],
        accuracy=result.accuracy,
        coverage=result.coverage,
        complete=not reasons_of(notices),
        incomplete_reasons=reasons_of(notices),
        warnings=warnings_shown(notices, may_query=may_query),
    ).model_dump_json(exclude={"rows"})
    return b'{"rows":[%b],%b' % (encode_rows(table), rest.encode()[1:])
