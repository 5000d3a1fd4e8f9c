"""From a topic's messages, in any format, to JSON text and the columns that their schemas give."""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import pyarrow as pa

from headrace_shared.kafka.batches import Headers
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.formats import framing
from headrace_shared.kafka.formats.columns import columns_of, paths_hiding_bytes
from headrace_shared.kafka.formats.debezium.events import Change, ChangeReader
from headrace_shared.kafka.formats.keys import KeyDecoder
from headrace_shared.kafka.formats.messages import ValueReader
from headrace_shared.kafka.formats.registry.cache import SchemaCache
from headrace_shared.kafka.formats.registry.lookups import Clock
from headrace_shared.kafka.formats.schema import FieldType, Schema, Undecodable
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.models.streams.columns import KeyPath, StreamColumn
from headrace_shared.models.streams.encoding import Encoding


@dataclass(frozen=True, eq=False)
class MessageSchema:
    """A decoder gives the same object for each message that was written with this schema."""

    columns: list[StreamColumn]
    """Valid as a stream's `columns`. They read the decoded JSON with nothing rounded."""
    hiding_bytes: frozenset[KeyPath]
    """The json columns in which a string may be bytes in base64."""


@dataclass
class Decoded:
    """Messages are identified by their position in the input."""

    values: Sequence[bytes]
    """JSON text for each message, or empty if it is in `problems` or `waiting`.

    Decimals are numbers with all their digits, dates and times are ISO 8601, and bytes are base64.
    A message that had no schema is passed on unchecked.
    """
    keys: Sequence[bytes | None]
    """A key with a schema as text: a string itself, and anything else as JSON. Others stay."""
    schemas: dict[MessageSchema, list[int]] = field(default_factory=dict)
    """The messages that were decoded with each schema, unless that schema names no fields."""
    problems: dict[int, str] = field(default_factory=dict)
    """Why a message cannot be decoded, as a clause such as "the message is cut short"."""
    unchanged: dict[int, list[str]] = field(default_factory=dict)
    """The fields whose value a change event leaves out. They are absent from its JSON."""
    doubtful: dict[int, list[str]] = field(default_factory=dict)
    """The fields of a change event that may not be as the table had them: those that a delete
    lacks, which are absent from its JSON, and defaults that may stand for null."""
    waiting: list[int] = field(default_factory=list)
    """Messages that may be sound, but cannot be decoded during `outage`."""
    outage: KafkaFailure | None = None


class MessageDecoder:
    """Caches schemas, so keep one for as long as its connection and encoding stay the same."""

    def __init__(
        self,
        connection: KafkaConnection,
        encoding: Encoding,
        topic: str | None = None,
        clock: Clock = time.monotonic,
    ) -> None:
        """`topic` helps to tell a framed key from a binary one."""
        self.connection = connection
        self.encoding = encoding
        registry = connection.schema_registry
        self.reads_only_json = not (registry or encoding.format or encoding.envelope)
        self._registry = SchemaCache(registry, clock) if registry else None
        self._values = ValueReader(self._registry, encoding.format, clock)
        self._changes = ChangeReader() if encoding.envelope else None
        read_key = self._changes.framed_key if self._changes else _read
        self._keys = self._registry and KeyDecoder(self._registry, topic, clock, read_key)
        self._described = WeakKeyDictionary[FieldType, MessageSchema]()

    def decode(
        self, values: Sequence[bytes], keys: Sequence[bytes | None], headers: Sequence[Headers]
    ) -> Decoded:
        """May wait for the registry, so call it in a thread, and from one thread at a time.

        Leave out tombstones. It raises nothing: the result has every failure.
        """
        if not values or (self.reads_only_json and min(values)[:1] == max(values)[:1] == b"{"):
            return Decoded(values, keys)
        self._start_batch()
        with suppress(Undecodable, KafkaFailure):  # one by one, they show which failed
            if alike := self._alike(values, keys, headers):
                schema, payloads = alike
                schemas = self._schemas({schema.root: list(range(len(values)))})
                return Decoded(schema.read_all_json(payloads), keys, schemas)
        return self._decode_each(values, keys, headers)

    def decode_to_arrow(
        self,
        values: Sequence[bytes],
        keys: Sequence[bytes | None],
        headers: Sequence[Headers],
        columns: list[StreamColumn],
    ) -> list[pa.Array] | None:
        """A quicker way for sound, flat messages whose schema gives just these columns.

        It leaves the keys as they are. For any other batch it returns None, and `decode` is needed.
        """
        self._start_batch()
        with suppress(Undecodable, KafkaFailure):
            if alike := self._alike(values, keys, headers):
                schema, payloads = alike
                has_each_field = len(columns) == len(schema.root.fields or ())
                if has_each_field and columns == self._describe(schema.root).columns:
                    return schema.read_arrow(payloads)
        return None

    def decode_key(self, key: bytes | None, headers: Headers) -> bytes | None:
        """A tombstone's key, as `decode` would give it. Raises `KafkaFailure` during an outage."""
        if self._changes:
            key = self._changes.json_key(key)
        if key is None or not (self._registry and self._keys):
            return key
        self._registry.start_batch()
        try:
            return self._keys.decode(key, headers, has_framed_value=False)
        except Undecodable:
            return key

    def close(self) -> None:
        """Closes the connection to the registry."""
        if self._registry:
            self._registry.close()

    def _start_batch(self) -> None:
        if self._registry:
            self._registry.start_batch()
        self._values.start_batch()

    def _alike(
        self, values: Sequence[bytes], keys: Sequence[bytes | None], headers: Sequence[Headers]
    ) -> tuple[Schema, Sequence[bytes]] | None:
        """The schema and payloads of the usual batch, which has one schema and plain keys."""
        may_have_framed_key = min(filter(None, keys), default=b"").startswith(b"\0")
        if self._changes or may_have_framed_key or framing.names_a_schema(headers):
            return None
        return self._values.payloads_if_alike(values)

    def _decode_each(
        self, values: Sequence[bytes], keys: Sequence[bytes | None], headers: Sequence[Headers]
    ) -> Decoded:
        texts, decoded_keys = list(values), list(keys)
        decoded, positions = Decoded(texts, decoded_keys), defaultdict[FieldType, list[int]](list)
        changes, read = self._changes, _read if self._changes else _read_json
        for position, (value, key, own) in enumerate(zip(values, keys, headers, strict=True)):
            try:
                found = self._values.read(value, own, read)
                if self._keys and key is not None and (own or key[:1] == b"\0"):
                    decoded_keys[position] = self._keys.decode(key, own, found is not None)
                if changes:
                    decoded_keys[position] = key = changes.json_key(decoded_keys[position])
                    change = changes.read(found or value, key, own)
                    texts[position] = change.text
                    positions[change.root].append(position)
                    _add_findings(decoded, position, change)
                elif found:
                    schema, texts[position] = found
                    positions[schema.root].append(position)
            except Undecodable as problem:
                texts[position], decoded.problems[position] = b"", str(problem)
            except KafkaFailure as failure:
                texts[position], decoded.outage = b"", failure
                decoded.waiting.append(position)
        decoded.schemas = self._schemas(positions)
        return decoded

    def _describe(self, root: FieldType) -> MessageSchema:
        if root not in self._described:
            columns = columns_of(root)
            self._described[root] = MessageSchema(columns, paths_hiding_bytes(root, columns))
        return self._described[root]

    def _schemas(self, positions: dict[FieldType, list[int]]) -> dict[MessageSchema, list[int]]:
        described = {self._describe(root): each for root, each in positions.items()}
        return {schema: each for schema, each in described.items() if schema.columns}


def _add_findings(decoded: Decoded, position: int, change: Change) -> None:
    if change.unchanged:
        decoded.unchanged[position] = change.unchanged
    if change.doubtful:
        decoded.doubtful[position] = change.doubtful


def _read(schema: Schema, payload: bytes) -> Any:
    return schema.read(payload)


def _read_json(schema: Schema, payload: bytes) -> bytes:
    return schema.read_json(payload)
