"""Trying a pipeline, saved or not, without writing anything."""

from typing import Annotated, Any

from fastapi import Body, Request, Response
from pydantic import Tag

from headrace_ingest_writer.api.dependencies import Writable
from headrace_ingest_writer.api.failures import as_problems
from headrace_ingest_writer.api.messages import messages_in
from headrace_ingest_writer.previews.models import (
    PipelinePreview,
    Preview,
    PreviewRequest,
    UnsavedPipeline,
)
from headrace_ingest_writer.previews.previewer import Previewer
from headrace_ingest_writer.settings import IngestWriterSettings
from headrace_ingest_writer.steps.pipeline import Steps
from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.clients.peers import Peers
from headrace_shared.core.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from headrace_shared.http.bodies import json_at
from headrace_shared.http.routing import Admin, AnyCaller, provided, public_router, refusals
from headrace_shared.models.base import by_shape
from headrace_shared.models.pipelines import HttpInput, Pipeline
from headrace_shared.sandbox import Sandbox

router = public_router("pipelines")

Samples = Annotated[
    Annotated[PreviewRequest, Tag("<request>")] | Annotated[list[Any], Tag("<messages>")],
    by_shape(
        lambda body: "<messages>" if isinstance(body, list) else "<request>",
        "Input should be a list of messages, or an object with `messages`",
    ),
]

_REFUSALS = refusals(Forbidden, NotFound, Conflict)


@router.post("/previews", response_model=PipelinePreview, responses=_REFUSALS)
async def preview_unsaved_pipeline(
    body: UnsavedPipeline,
    request: Request,
    caller: Admin,
    catalog: Annotated[CatalogClient, provided(CatalogClient)],
    peers: Annotated[Peers, provided(Peers)],
    sandbox: Annotated[Sandbox, provided(Sandbox)],
    settings: Annotated[IngestWriterSettings, provided(IngestWriterSettings)],
) -> Response:
    """Reads messages from a pipeline's input, and shows their rows and a suggested mapping.

    It saves and writes nothing. For admins.
    """
    given = None if body.messages is None else await _messages_of(request, settings)
    if given is None and isinstance(body.input, HttpInput):
        raise Invalid.at("messages", "An http input has nothing to read. Give sample messages.")
    if given is None and body.headers:
        raise Invalid.at("headers", "They are for sample messages. Give `messages` too.")
    resolved = await catalog.unsaved_pipeline(body.pipeline, caller)
    steps = Steps(resolved.pipeline, sandbox)
    await steps.check()
    previewer = Previewer(resolved.pipeline, resolved.connections, steps)
    with as_problems(caller):
        table = await previewer.table()
        if given is None:
            samples = await previewer.read(body.limit, peers, settings)
        else:
            samples = await previewer.decode(given, body.headers)
        reply = await previewer.rows_and_suggestion(table, samples)
    return Response(reply, media_type="application/json")


@router.post("/pipelines/{name}/preview", response_model=Preview, responses=_REFUSALS)
async def preview_pipeline(
    samples: Annotated[Samples, Body()], request: Request, worker: Writable, caller: AnyCaller
) -> Response:
    """Shows the rows that these messages would become in the current table. Writes nothing."""
    body = samples if isinstance(samples, PreviewRequest) else PreviewRequest(messages=[])
    given = await _messages_of(request, worker.settings)
    pipeline = _with_changes(worker.pipeline, body)
    previewer = Previewer(pipeline, worker.definition.connections, worker.steps)
    with as_problems(caller):
        table = await previewer.table()
        reply = await previewer.rows(table, await previewer.decode(given, body.headers))
    return Response(reply, media_type="application/json")


async def _messages_of(request: Request, settings: IngestWriterSettings) -> list[bytes]:
    """From the body's own bytes, since parsing it has rounded their numbers."""
    body = await request.body()
    messages = messages_in(json_at(body, "messages") or body)
    if len(messages) > (limit := settings.max_preview_messages):
        raise TooLarge(f"A preview takes {limit:,} messages at most. Send fewer.")
    return messages


def _with_changes(pipeline: Pipeline, request: PreviewRequest) -> Pipeline:
    given = {"columns": request.columns, "on_extra_fields": request.on_extra_fields}
    changes = {name: value for name, value in given.items() if value is not None}
    return pipeline.model_copy(update={"output": pipeline.output.model_copy(update=changes)})
