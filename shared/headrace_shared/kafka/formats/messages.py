"""Finds the schema that a message's value was written with, and the payload to read with it."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from headrace_shared.kafka.batches import Headers
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.formats import framing
from headrace_shared.kafka.formats.readers.loading import compile_format
from headrace_shared.kafka.formats.registry.cache import MissBudget, SchemaCache
from headrace_shared.kafka.formats.registry.lookups import BackOff, Clock
from headrace_shared.kafka.formats.schema import InvalidSchema, Schema, SchemaFile, Undecodable
from headrace_shared.models.streams.encoding import MessageFormat

NEEDS_REGISTRY = (
    "the message names a schema in a registry, but the connection has no `schema_registry`"
)
AMBIGUOUS = (
    "the message can be read both by `format` and as a framed one. Remove `format` if the topic's "
    "messages are framed, or else use a connection with no `schema_registry`"
)

T = TypeVar("T")


class ValueReader:
    def __init__(
        self, schemas: SchemaCache | None, unframed: MessageFormat | None, clock: Clock
    ) -> None:
        self._schemas = schemas
        self._format = unframed
        self._misses = MissBudget(clock)
        self._unframed: Schema | None = None
        self._back_off = BackOff(clock)
        self._in_batch: dict[bytes, SchemaFile] = {}

    def start_batch(self) -> None:
        self._in_batch.clear()

    def read(
        self, value: bytes, headers: Headers, read: Callable[[Schema, bytes], T]
    ) -> tuple[Schema, T] | None:
        """The schema, and `read(schema, payload)`. None for a message that has no schema.

        Raises `Undecodable`, or `KafkaFailure` during an outage.
        """
        if headers and (header := framing.last_header(headers, framing.VALUE_HEADER)):
            if self._schemas:
                schema = self._schemas.in_header(header, self._misses)
                return schema, read(schema, value)
            if not self._format and not value.startswith(b"{"):
                raise Undecodable(NEEDS_REGISTRY)
        if self._format:
            return self._read_unframed(self._format, value, read)
        if (file := self._in_batch.get(value[: framing.PREFIX_BYTES]) or self._file(value)) is None:
            return None
        return _read_framed(file, value, read)

    def payloads_if_alike(self, values: Sequence[bytes]) -> tuple[Schema, Sequence[bytes]] | None:
        """None unless all have one schema. No header may name one. Raises as `read` does."""
        if self._format:
            if self._schemas and any(map(framing.prefix_id, values)):
                return None
            return self._unframed or self._compile(self._format), values
        lowest, highest = min(values), max(values)
        if (file := self._file(lowest)) is None:
            return None
        schema, start = file.select(lowest, framing.PREFIX_BYTES)
        if lowest[:start] != highest[:start]:
            return None
        return schema, [value[start:] for value in values]

    def _file(self, value: bytes) -> SchemaFile | None:
        if not (schema_id := framing.prefix_id(value)):
            return None
        if not self._schemas:
            raise Undecodable(NEEDS_REGISTRY)
        file = self._schemas.get(schema_id, self._misses)
        self._in_batch[value[: framing.PREFIX_BYTES]] = file
        return file

    def _read_unframed(
        self, given: MessageFormat, value: bytes, read: Callable[[Schema, bytes], T]
    ) -> tuple[Schema, T]:
        """Unframed Avro may start with a zero too, so the framing is only the second choice."""
        schema = self._unframed or self._compile(given)
        try:
            found = read(schema, value)
        except Undecodable as problem:
            try:
                file = self._file(value)
            except Undecodable as as_framed:
                raise Undecodable(f"{problem}. If it is framed, {as_framed}") from None
            if file is None:
                raise
            return _read_framed(file, value, read)
        if self._reads_as_framed(value, schema):
            raise Undecodable(AMBIGUOUS)
        return schema, found

    def _reads_as_framed(self, value: bytes, unframed: Schema) -> bool:
        """Asks the registry only if the rest fits `format`, or any zero would depend on it."""
        if not (self._schemas and (schema_id := framing.prefix_id(value))):
            return False
        try:
            if schema_id not in self._schemas:
                unframed.read(value[framing.PREFIX_BYTES :])
            file = self._schemas.get(schema_id, self._misses)
            _read_framed(file, value, lambda schema, payload: schema.read(payload))
        except Undecodable:
            return False
        return True

    def _compile(self, given: MessageFormat) -> Schema:
        """A schema that cannot be used is no fault of any message, so it is an outage."""
        self._back_off.check()
        try:
            self._unframed = compile_format(given)
            return self._unframed
        except InvalidSchema as invalid:
            failure = KafkaFailure("invalid_format", f"`format.schema` cannot be used: {invalid}.")
        except KafkaFailure as raised:
            failure = raised
        self._back_off.start(failure)
        raise failure


def _read_framed(
    file: SchemaFile, value: bytes, read: Callable[[Schema, bytes], T]
) -> tuple[Schema, T]:
    schema, start = file.select(value, framing.PREFIX_BYTES)
    return schema, read(schema, value[start:])
