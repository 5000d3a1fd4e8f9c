"""Posting messages to a pipeline."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Header, Request

from headrace_ingest_writer.api.dependencies import OwnSettings, Writable
from headrace_ingest_writer.api.posted_bodies import messages_in
from headrace_ingest_writer.models import MessagesAccepted
from headrace_ingest_writer.outbox import waiting
from headrace_shared.core.errors import Conflict, Forbidden, NotFound, Unavailable
from headrace_shared.core.settings import MB
from headrace_shared.http.bodies import received_body
from headrace_shared.http.routing import AnyCaller, public_router, refusals

RETRY_AFTER_SECONDS = 5

router = public_router("pipelines")

_BODY = {
    "required": True,
    "content": {
        "application/json": {"schema": {"type": "array", "items": {"type": "object"}}},
        "application/x-ndjson": {"schema": {"type": "string", "format": "binary"}},
    },
}


@router.post(
    "/pipelines/{name}/messages",
    responses=refusals(Forbidden, NotFound, Conflict),
    openapi_extra={"requestBody": _BODY},
)
async def post_pipeline_messages(
    request: Request,
    worker: Writable,
    caller: AnyCaller,
    settings: OwnSettings,
    key: Annotated[str, Header(alias="Idempotency-Key", max_length=1024)] = "",
) -> MessagesAccepted:
    """Answers once the messages are durably held. A key guards a repeat for 24 hours."""
    if (kind := worker.pipeline.input.type) != "http":
        raise Conflict(
            f"This pipeline's input is {kind}. Only one with an http input takes posted messages.",
            code="not_an_http_input",
        )
    async with received_body(request, "messages") as body:
        messages = await asyncio.to_thread(messages_in, body)
        return await _accept(messages, worker, caller, settings, key)


async def _accept(
    messages: list[bytes], worker: Writable, caller: AnyCaller, settings: OwnSettings, key: str
) -> MessagesAccepted:
    now = datetime.now(UTC)
    async with worker.state_store.write() as transaction:
        if not (key and await waiting.is_repeat(transaction, caller.user, key, messages, now)):
            transaction.require_open()
            if transaction.totals.waiting_bytes >= settings.max_outbox_mb * MB:
                raise Unavailable(
                    f"The pipeline's outbox is full ({settings.max_outbox_mb:g} MB), so no message "
                    "was taken. Its status tells why. Send them again later.",
                    code="outbox_full",
                    retry_after_seconds=RETRY_AFTER_SECONDS,
                )
            await waiting.add(transaction, messages, now)
    worker.messages_arrived.set()
    return MessagesAccepted(accepted=len(messages))
