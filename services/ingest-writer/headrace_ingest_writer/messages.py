"""A pipeline's messages, as the outbox and the dead letters keep them."""

from typing import Self

import msgspec

from headrace_shared.kafka.batches import Headers, Record
from headrace_shared.models.results import ColumnType


class KafkaMessage(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """As the topic had it, not yet decoded. Stored by position, so add fields only at the end."""

    value: bytes | None
    key: bytes | None = None
    headers: Headers | None = None
    """None if only the value was kept."""
    partition: int | None = None
    offset: int | None = None
    timestamp_ms: int | None = None

    @classmethod
    def of(cls, partition: int, record: Record) -> Self:
        return cls(
            record.value, record.key, record.headers, partition, record.offset, record.timestamp
        )


Message = bytes | KafkaMessage
"""Bytes are JSON text: a posted message, a source's row, or the value of a plain JSON topic."""


class SourceTypes(msgspec.Struct, frozen=True):
    """What a source's rows lose in becoming JSON, and a pipeline's steps need."""

    columns: dict[str, tuple[ColumnType, int]] = {}
    """Each column's type, and its scale if it is a decimal."""
    time_zone: str | None = None
    """`local` if each of several hosts keeps its own."""


def value_of(message: Message) -> bytes:
    """Empty for a tombstone."""
    return message if isinstance(message, bytes) else message.value or b""


def origin_of(message: Message) -> str | None:
    if isinstance(message, bytes) or message.offset is None:
        return None
    return f"partition {message.partition}, offset {message.offset}"


def as_kafka_message(message: Message) -> KafkaMessage:
    return KafkaMessage(message or None) if isinstance(message, bytes) else message
