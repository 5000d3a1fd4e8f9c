"""The routes that the query runner's Kafka driver calls."""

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
from headrace_stream_window.api.dependencies import CurrentStream, Manager
from headrace_stream_window.query.execution import QueryExecutor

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
        table, info = await executor.run(await stream.wake(), query, caller)
        body = await asyncio.to_thread(_as_arrow, table, info)
        return Response(body, media_type="application/vnd.apache.arrow.stream")

    return await _cancel_on_disconnect(request, answer())


@router.get("/connections/{connection}/streams")
async def list_stream_tables(
    connection: str, caller: AnyCaller, manager: Manager
) -> list[TableSchema]:
    tables = []
    for name, definition in (await manager.visible_to(caller)).items():
        if definition.document.connection == connection:
            known = with_built_in(await manager.columns_of(definition))
            columns = [Column(name=each.name, type=each.type) for each in known]
            tables.append(TableSchema(name=name, columns=columns))
    return tables


async def _cancel_on_disconnect(request: Request, work: Coroutine[Any, Any, Response]) -> Response:
    """The query runner disconnects when a run is cancelled or times out."""
    answering = asyncio.create_task(work)
    disconnected = asyncio.ensure_future(request.receive())  # the only message after the body
    try:
        await asyncio.wait([answering, disconnected], return_when=asyncio.FIRST_COMPLETED)
        return answering.result() if answering.done() else Response(status_code=204)
    finally:
        answering.cancel()
        disconnected.cancel()


def _as_arrow(table: pa.Table, info: WindowResultInfo) -> memoryview:
    sink = pa.BufferOutputStream()
    write_stream(table.replace_schema_metadata({RESULT_INFO_KEY: info.model_dump_json()}), sink)
    return memoryview(sink.getvalue())
