"""Decodes messages to be shown, and infers their columns as a stream would."""

import base64
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import msgspec

from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.decoding import DECODE_ERRORS, explain, json_texts
from headrace_shared.kafka.formats.decoder import Decoded, MessageDecoder
from headrace_shared.kafka.headers import header_values
from headrace_shared.kafka.topic_log import Message
from headrace_shared.models.streams.columns import StreamColumn
from headrace_stream_window.preview.models import TopicMessage
from headrace_stream_window.schema.events import EventReader

DECODE_SECONDS = 10
POSITION_BYTES = 40  # a row's times, partition, offset and weight
CLIENT_NESTING = 500  # the levels that are left for the parser that reads the reply

_EPOCH = datetime.fromtimestamp(0, UTC)
_TOO_SLOW = f"decoding the messages before it took over {DECODE_SECONDS} seconds"


@dataclass
class Contents:
    items: list[TopicMessage] = field(default_factory=list)
    """A decoded `value` is `msgspec.Raw`, so that no number is rounded."""
    columns: list[StreamColumn] = field(default_factory=list)
    row_bytes: float = POSITION_BYTES
    """The average size of a row in a window."""
    outage: KafkaFailure | None = None


def contents_of(messages: Sequence[Message], decoder: MessageDecoder, max_columns: int) -> Contents:
    """May wait for the registry, so call it in a thread."""
    contents, readable = Contents(), list[Message]()
    deadline = time.monotonic() + DECODE_SECONDS
    for message in messages:
        if time.monotonic() < deadline:
            decoded = _decoded(message, decoder)
        else:
            decoded = Decoded([b""], [message.key], problems={0: _TOO_SLOW})
        contents.outage = decoded.outage or contents.outage
        contents.items.append(item := _item(message, decoded))
        if item.value_encoding and not item.reason:
            readable.append(message)

    reader = EventReader(None, None, max_columns, decoder)
    events = reader.read(
        [each.value or b"" for each in readable],
        [each.key for each in readable],
        [each.headers for each in readable],
    )
    contents.columns = reader.columns or []
    if rows := int(events.is_row.sum()):
        contents.row_bytes += sum(array.nbytes for array in events.arrays.values()) / rows
    elif messages:
        contents.row_bytes += sum(each.nbytes for each in messages) / len(messages)
    return contents


def _decoded(message: Message, decoder: MessageDecoder) -> Decoded:
    if message.value is not None:
        return decoder.decode([message.value], [message.key], [message.headers])
    try:
        return Decoded([b""], [decoder.decode_key(message.key, message.headers)])
    except KafkaFailure as outage:
        return Decoded([b""], [message.key], outage=outage)


def _item(message: Message, decoded: Decoded) -> TopicMessage:
    value, reason = (None, None) if message.value is None else _json(decoded)
    is_undecoded = value is None and message.value is not None
    key = decoded.keys[0]
    return TopicMessage(
        partition=message.partition,
        offset=message.offset,
        timestamp=_instant(message.timestamp_ms),
        key=None if key is None else key.decode(errors="backslashreplace"),
        headers=header_values(message.headers),
        value=base64.b64encode(message.value or b"").decode() if is_undecoded else value,
        value_encoding="base64" if is_undecoded else None if value is None else "json",
        reason=reason,
        unchanged=decoded.unchanged.get(0, []),
    )


def _json(decoded: Decoded) -> tuple[msgspec.Raw | None, str | None]:
    """The message as JSON if it is any, and the reason if it is not an object."""
    if decoded.waiting and decoded.outage:
        return None, decoded.outage.detail
    if decoded.problems:
        return None, decoded.problems[0]
    if not decoded.values[0]:
        return None, "the message is empty"
    text = json_texts(decoded.values)[0].strip(b" \t\r\n")
    try:
        value = msgspec.json.decode(text, type=msgspec.Raw)
        msgspec.json.decode(b"[" * CLIENT_NESTING + text + b"]" * CLIENT_NESTING, type=msgspec.Raw)
    except DECODE_ERRORS as error:
        return None, explain(decoded.values[0], error)
    return value, None if text.startswith(b"{") else "the message is not a JSON object"


def _instant(timestamp_ms: int) -> datetime | None:
    try:
        return _EPOCH + timedelta(milliseconds=timestamp_ms) if timestamp_ms >= 0 else None
    except OverflowError:
        return None
