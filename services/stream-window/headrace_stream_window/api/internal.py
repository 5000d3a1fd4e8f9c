"""What the query runner's Kafka driver asks for."""

import asyncio
from collections.abc import Coroutine
from typing import Annotated, Any

import pyarrow as pa
from fastapi import Request, Response

from headrace_shared.core.errors import NotFound
from headrace_shared.http.routing import AnyCaller, internal_router, provided
from headrace_shared.models.internal.window_queries import (
    RESULT_INFO_KEY,
    WindowQuery,
    WindowResultInfo,
)
from headrace_shared.models.results import Column, TableSchema
from headrace_shared.models.streams.stream import with_built_in
from headrace_shared.sandbox.store import write_stream
from headrace_stream_window.api.dependencies import CurrentStream, known_columns
from headrace_stream_window.query.execution import QueryExecutor
from headrace_stream_window.storage.store import Storage
from headrace_stream_window.streams.manager import StreamManager

router = internal_router()


@router.post("/streams/{name}/query")
async def query_stream(
    stream: CurrentStream,
    query: WindowQuery,
    request: Request,
    caller: AnyCaller,
    executor: Annotated[QueryExecutor, provided(QueryExecutor)],
) -> Response:
    if stream.definition.document.connection != query.connection:
        raise NotFound(
            f"The stream '{stream.definition.name}' is not on the connection '{query.connection}'."
        )

    async def answer() -> Response:
        if forwarded := await stream.forward_to_owner(to_wake=True):
            return forwarded
        table, about = await executor.run(await stream.wake(), query, caller)
        body = await asyncio.to_thread(_as_arrow, table, about)
        return Response(body, media_type="application/vnd.apache.arrow.stream")

    return await _while_wanted(request, answer())


@router.get("/connections/{connection}/streams")
async def list_stream_tables(
    connection: str,
    caller: AnyCaller,
    streams: Annotated[StreamManager, provided(StreamManager)],
    storage: Annotated[Storage, provided(Storage)],
) -> list[TableSchema]:
    tables = []
    for name, definition in (await streams.visible_to(caller)).items():
        if definition.document.connection == connection:
            known = with_built_in(await known_columns(definition, streams, storage))
            columns = [Column(name=each.name, type=each.type) for each in known]
            tables.append(TableSchema(name=name, columns=columns))
    return tables


async def _while_wanted(request: Request, work: Coroutine[Any, Any, Response]) -> Response:
    """A run that is cancelled or out of time hangs up, and its query must then stop."""
    answering = asyncio.create_task(work)
    hung_up = asyncio.ensure_future(request.receive())  # the body is read, so nothing else comes
    try:
        await asyncio.wait([answering, hung_up], return_when=asyncio.FIRST_COMPLETED)
        return answering.result() if answering.done() else Response(status_code=204)
    finally:
        answering.cancel()
        hung_up.cancel()


def _as_arrow(table: pa.Table, about: WindowResultInfo) -> memoryview:
    sink = pa.BufferOutputStream()
    write_stream(table.replace_schema_metadata({RESULT_INFO_KEY: about.model_dump_json()}), sink)
    return memoryview(sink.getvalue())
