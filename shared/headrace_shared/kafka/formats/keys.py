"""Decodes framed keys, and tells them from binary keys that merely start with a zero."""

from collections.abc import Callable
from typing import Any

from headrace_shared.kafka.batches import Headers
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.formats import framing
from headrace_shared.kafka.formats.registry.cache import MissBudget, SchemaCache
from headrace_shared.kafka.formats.registry.lookups import Clock
from headrace_shared.kafka.formats.schema import Schema, Undecodable
from headrace_shared.kafka.formats.values import to_json

_LONG_BYTES = 8
_UUID_BYTES = 16
_MAX_SIZES = 1000


class KeyDecoder:
    def __init__(
        self,
        schemas: SchemaCache,
        topic: str | None,
        clock: Clock,
        read: Callable[[Schema, bytes], Any],
    ) -> None:
        self._read = read
        self._schemas = schemas
        self._topic = topic
        self._misses = MissBudget(clock)
        self._raw_sizes: set[int] = set()
        self._key_schema_ids: set[int] = set()

    def decode(self, key: bytes, headers: Headers, has_framed_value: bool) -> bytes:
        """Raises `KafkaFailure`, and `Undecodable` only if a header says that the key is framed."""
        if headers and (header := framing.last_header(headers, framing.KEY_HEADER)):
            try:
                return key_text(self._read(self._schemas.in_header(header, self._misses), key))
            except Undecodable as problem:
                raise Undecodable(f"its key cannot be decoded: {problem}") from None
        if key[:1] != b"\0":
            return key
        try:
            if (text := self._decode_prefixed(key)) is not None:
                return text
        except Undecodable:
            pass
        except KafkaFailure:
            is_usual_size = len(key) in (_LONG_BYTES, _UUID_BYTES)
            if len(key) in self._raw_sizes or (is_usual_size and not has_framed_value):
                return key
            raise
        if len(self._raw_sizes) < _MAX_SIZES:
            self._raw_sizes.add(len(key))
        return key

    def _decode_prefixed(self, key: bytes) -> bytes | None:
        if not (schema_id := framing.prefix_id(key)):
            return None
        file = self._schemas.get(schema_id, self._misses)
        schema, start = file.select(key, framing.PREFIX_BYTES)
        text = key_text(self._read(schema, key[start:]))
        if len(key) == _LONG_BYTES and schema_id not in self._key_schema_ids:
            if not self._is_for_keys(schema_id):
                return None
            self._key_schema_ids.add(schema_id)
        return text

    def _is_for_keys(self, schema_id: int) -> bool:
        """A long of 2**24 or more holds a small id, and its last three bytes may well decode."""
        own = f"{self._topic or ''}-key"
        return any(
            subject.endswith(own)
            or own.endswith(f".{subject}")  # a mirror puts its source's name before the topic's
            or not subject.endswith(("-key", "-value"))  # named for its record
            for subject in self._schemas.subjects(schema_id)
        )


def key_text(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    return value.encode() if isinstance(value, str) else to_json(value)
