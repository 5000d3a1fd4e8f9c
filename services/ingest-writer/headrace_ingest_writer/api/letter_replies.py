"""Dead letters as the API shows them, with binary messages decoded where that is possible."""

import asyncio
import base64
from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec

from headrace_ingest_writer.delivery.decoding import InputDecoder
from headrace_ingest_writer.errors import PipelineError
from headrace_ingest_writer.messages import KafkaMessage, Message, as_kafka_message, value_of
from headrace_ingest_writer.models import DeadLetter, KafkaRecord
from headrace_ingest_writer.outbox.dead_letters import StoredLetter
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.headers import header_values
from headrace_shared.models.results import Failure

DECODE_SECONDS = 5

_Readable = Mapping[int, tuple[bytes, bytes | None]]
"""The decoded value and key of messages, by their `id`."""


async def letter_replies(
    letters: Sequence[StoredLetter], decoder: InputDecoder
) -> list[DeadLetter]:
    messages = [each for stored in letters for each in stored.letter.messages]
    readable = await _decoded(messages, decoder)
    return [_reply(each, readable) for each in letters]


async def _decoded(messages: Sequence[Message], decoder: InputDecoder) -> _Readable:
    """Empty in an outage, which must not hide a letter."""
    from_kafka = [each for each in messages if isinstance(each, KafkaMessage)]
    try:
        async with asyncio.timeout(DECODE_SECONDS):
            decoded = await decoder.decode(from_kafka)
    except (KafkaFailure, PipelineError, TimeoutError):
        return {}
    found = zip(decoded.stored, decoded.texts, decoded.details, strict=True)
    return {id(message): (text, details.key) for message, text, details in found}


def _reply(stored: StoredLetter, readable: _Readable) -> DeadLetter:
    cause, messages = stored.letter.cause, stored.letter.messages
    shown, encoding = _as_text(list(map(value_of, messages)))
    has_records = KafkaMessage in map(type, messages)
    return DeadLetter(
        id=str(stored.number),
        created_at=stored.created_at,
        error=Failure(code=cause.code, detail=cause.detail),
        in_doubt=cause.code == "in_doubt",
        problems=msgspec.to_builtins(cause.problems),
        origin=cause.origin,
        batch_key=cause.batch_key,
        row_count=len(messages),
        messages=shown,
        encoding=encoding,
        records=[_record(each, readable) for each in messages] if has_records else None,
    )


def _record(stored: Message, readable: _Readable) -> KafkaRecord:
    message = as_kafka_message(stored)
    text, key = readable.get(id(stored), (b"", None))
    key = message.key if key is None else key
    return KafkaRecord(
        partition=message.partition,
        offset=message.offset,
        key=None if key is None else key.decode(errors="backslashreplace"),
        headers=None if message.headers is None else header_values(message.headers),
        decoded=text.decode(errors="backslashreplace") if text and text != message.value else None,
    )


def _as_text(messages: Sequence[bytes]) -> tuple[list[str], Literal["text", "base64"]]:
    try:
        return [message.decode() for message in messages], "text"
    except UnicodeDecodeError:
        return [base64.b64encode(message).decode() for message in messages], "base64"
