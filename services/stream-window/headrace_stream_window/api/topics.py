"""A topic's messages, before any stream is defined on it."""

import asyncio
from typing import Annotated, Literal

import msgspec
from fastapi import Depends, Path, Query, Response

from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.core.errors import Forbidden, Incomplete, Invalid, NotFound
from headrace_shared.core.fair_semaphore import on_behalf_of
from headrace_shared.http.routing import AnyCaller, provided, public_router, refusals
from headrace_shared.models.base import Name
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.models.streams.stream import Topic
from headrace_stream_window.preview.models import (
    DEFAULT_MESSAGES,
    MAX_MESSAGES,
    PreviewRequest,
    TopicMessages,
)
from headrace_stream_window.preview.previewer import TopicPreviewer

router = public_router("topics")

_REFUSALS = refusals(Forbidden, NotFound, Incomplete)


async def _kafka_connection(
    connection: Annotated[Name, Path()],
    caller: AnyCaller,
    catalog: Annotated[CatalogClient, provided(CatalogClient)],
) -> KafkaConnection:
    found = await catalog.connection(connection, caller)
    if not isinstance(found.settings, KafkaConnection):
        raise Invalid.at("connection", f"'{connection}' is not a Kafka connection.")
    if found.unusable:
        raise Incomplete(found.unusable.detail, code=found.unusable.code)
    return found.settings


Kafka = Annotated[KafkaConnection, Depends(_kafka_connection)]
Previewer = Annotated[TopicPreviewer, provided(TopicPreviewer)]


@router.get(
    "/topics/{connection}/{topic}/messages", response_model=TopicMessages, responses=_REFUSALS
)
async def get_topic_messages(
    kafka: Kafka,
    topic: Annotated[Topic, Path()],
    caller: AnyCaller,
    previewer: Previewer,
    last: Annotated[int, Query(ge=1, le=MAX_MESSAGES)] = DEFAULT_MESSAGES,
    envelope: Literal["debezium"] | None = None,
) -> Response:
    """The last committed messages, with their columns and the topic's rate. Needs `query`."""
    request = PreviewRequest(last=last, envelope=envelope)
    return await preview_topic(kafka, topic, caller, previewer, request)


@router.post(
    "/topics/{connection}/{topic}/preview", response_model=TopicMessages, responses=_REFUSALS
)
async def preview_topic(
    kafka: Kafka,
    topic: Annotated[Topic, Path()],
    caller: AnyCaller,
    previewer: Previewer,
    request: PreviewRequest,
) -> Response:
    """Like `GET …/messages`, but can try a `format` or continue from a cursor. Changes nothing."""
    with on_behalf_of(caller.user):
        reply = await previewer.preview(kafka, topic, request)
    return Response(await asyncio.to_thread(_encoded, reply), media_type="application/json")


def _encoded(reply: TopicMessages) -> bytes:
    """Pydantic cannot write a value that is already JSON text."""
    rest = reply.model_dump(mode="json", exclude={"items"})
    return msgspec.json.encode({"items": [dict(item) for item in reply.items]} | rest)
