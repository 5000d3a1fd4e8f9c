"""Posting messages to a pipeline."""

import asyncio
import codecs
import re
from datetime import UTC, datetime
from typing import Annotated

import msgspec
from fastapi import Header, Request
from msgspec import Raw

from headrace_ingest_writer.api.dependencies import Writable
from headrace_ingest_writer.models import MessagesAccepted
from headrace_ingest_writer.outbox import waiting
from headrace_shared.core.errors import Conflict, Forbidden, Invalid, NotFound, Unavailable
from headrace_shared.core.settings import MB
from headrace_shared.http.bodies import received_body
from headrace_shared.http.routing import AnyCaller, public_router, refusals

RETRY_AFTER_SECONDS = 5

router = public_router("pipelines")

_read_array = msgspec.json.Decoder(list[Raw]).decode
_read_lines = msgspec.json.Decoder(Raw).decode_lines
_BYTE_AT_FAULT = re.compile(r" \(byte (\d+)\)")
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
    key: Annotated[str, Header(alias="Idempotency-Key", max_length=1024)] = "",
) -> MessagesAccepted:
    """Stores the messages in the pipeline's outbox, and returns once they are durable.

    For 24 hours, a repeat of the request with the same `Idempotency-Key` stores nothing.
    """
    if (kind := worker.pipeline.input.type) != "http":
        raise Conflict(
            f"This pipeline's input is {kind}. Only an http input accepts posted messages.",
            code="not_an_http_input",
        )
    async with received_body(request, "messages") as body:
        messages = await asyncio.to_thread(messages_in, body)
        now, max_mb = datetime.now(UTC), worker.settings.max_outbox_mb
        async with worker.state_store.write() as transaction:
            if not (key and await waiting.is_repeat(transaction, caller.user, key, messages, now)):
                transaction.require_open()
                if transaction.totals.waiting_bytes >= max_mb * MB:
                    raise Unavailable(
                        f"The pipeline's outbox is full ({max_mb:g} MB), so no "
                        "message was accepted. Check its status, and send them again later.",
                        code="outbox_full",
                        retry_after_seconds=RETRY_AFTER_SECONDS,
                    )
                await waiting.add(transaction, messages, now)
    worker.messages_arrived.set()
    return MessagesAccepted(accepted=len(messages))


def messages_in(body: bytes) -> list[bytes]:
    """Splits a JSON array or NDJSON, keeping each message's bytes. Refuses a broken body whole."""
    body = body.removeprefix(codecs.BOM_UTF8)
    try:
        body.decode()
        read = _read_array if body.lstrip().startswith(b"[") else _read_lines
        return list(map(bytes, read(body)))
    except UnicodeDecodeError as error:
        reason, position = "it is not UTF-8", error.start
    except msgspec.DecodeError as error:
        at_fault = _BYTE_AT_FAULT.search(str(error))
        reason = _BYTE_AT_FAULT.sub("", str(error))
        position = int(at_fault[1]) if at_fault else len(body.rstrip())
    except RecursionError:
        raise Invalid.at("body", "A message is nested too deeply.", code="invalid_json") from None
    line = body.count(b"\n", 0, position) + 1
    raise Invalid.at(
        "body",
        f"No message was accepted: line {line} cannot be read ({reason}). Send a JSON array or "
        "NDJSON, in UTF-8.",
        code="invalid_json",
    )
