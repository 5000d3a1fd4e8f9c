"""Trying a pipeline's mapping on sample messages."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from fastapi import Body, Request, Response
from msgspec import Raw
from pydantic import Tag

from headrace_ingest_writer.api.dependencies import Writable
from headrace_ingest_writer.api.failures import as_problems
from headrace_ingest_writer.api.messages import messages_in
from headrace_ingest_writer.api.samples import decoded_samples
from headrace_ingest_writer.delivery.destination import Destination
from headrace_ingest_writer.mapping.decoded import DecodedMessages, MessageDetails
from headrace_ingest_writer.mapping.mapper import Mapper
from headrace_ingest_writer.mapping.rows import OMITTED
from headrace_ingest_writer.models import Preview, PreviewRequest
from headrace_shared.core.errors import Conflict, Forbidden, NotFound, TooLarge
from headrace_shared.http.routing import AnyCaller, public_router, refusals
from headrace_shared.models.base import by_shape
from headrace_shared.models.pipelines import Pipeline
from headrace_shared.models.results import ColumnType

LARGEST_JSON_INTEGER = 2**53

router = public_router("pipelines")

Samples = Annotated[
    Annotated[PreviewRequest, Tag("<request>")] | Annotated[list[Any], Tag("<messages>")],
    by_shape(
        lambda body: "<messages>" if isinstance(body, list) else "<request>",
        "Input should be a list of messages, or an object with `messages`",
    ),
]


@router.post(
    "/pipelines/{name}/preview",
    response_model=Preview,
    responses=refusals(Forbidden, NotFound, Conflict),
)
async def preview_pipeline(
    samples: Annotated[Samples, Body()], request: Request, worker: Writable, caller: AnyCaller
) -> Response:
    """Shows the rows that these messages would become in the current table. Writes nothing."""
    pipeline, body = worker.pipeline, await request.body()  # parsing would round its numbers
    headers = samples.headers if isinstance(samples, PreviewRequest) else {}
    if isinstance(samples, PreviewRequest):
        pipeline = _with_changes(pipeline, samples)
        fields = msgspec.json.decode(body.decode("utf-8-sig"), type=dict[str, Raw])
        body = bytes(fields["messages"])
    messages = messages_in(body)
    if len(messages) > (limit := worker.settings.max_preview_messages):
        raise TooLarge(f"A preview takes {limit:,} messages at most. Send fewer.")
    destination = Destination(pipeline, worker.output_connection)
    try:
        with as_problems(caller):
            mapper = await destination.mapper()
            texts, details = await decoded_samples(worker, messages, headers)
            given = DecodedMessages(texts, messages, messages.__getitem__, details)
            shaped = await worker.steps.apply(given, mirrors=mapper.mirrors)
    finally:
        await destination.sink.close()
    preview = await asyncio.to_thread(_preview, mapper, shaped.texts, shaped.details)
    return Response(preview, media_type="application/json")


def _with_changes(pipeline: Pipeline, samples: PreviewRequest) -> Pipeline:
    given = {"columns": samples.columns, "on_extra_fields": samples.on_extra_fields}
    changes = {name: value for name, value in given.items() if value is not None}
    return pipeline.model_copy(update={"output": pipeline.output.model_copy(update=changes)})


def _preview(mapper: Mapper, texts: Sequence[bytes], details: Sequence[MessageDetails]) -> bytes:
    mapped = mapper.map(texts, details)
    types = {column.name: column.type.api_type for column in mapper.columns}
    columns = zip(mapped.rows.values, types.values(), strict=True)
    values = [[_api_value(value, kind) for value in each] for each, kind in columns]
    return msgspec.json.encode(
        {
            "columns": [{"name": name, "type": kind} for name, kind in types.items()],
            "rows": list(zip(*values, strict=True)),
            "problems": [problem for found in mapped.problems.values() for problem in found],
            "skipped": sorted(mapped.skipped | mapped.filtered),
        }
    )


def _api_value(value: object, kind: ColumnType) -> object:
    """The API returns decimals and very large integers as strings."""
    text = "null" if value is OMITTED else msgspec.json.encode(value).decode()
    if text == "null":
        return None
    if kind == "decimal" or (kind == "integer" and abs(int(text)) > LARGEST_JSON_INTEGER):
        return text.strip('"')
    return value
