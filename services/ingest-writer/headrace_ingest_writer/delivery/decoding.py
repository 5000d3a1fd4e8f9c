"""Decodes a pipeline's Kafka messages to JSON, by its input's format, registry and envelope."""

import asyncio
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import cast

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.mapping.changes import mark_deletes
from headrace_ingest_writer.mapping.decoded import DecodedMessages, MessageDetails
from headrace_ingest_writer.messages import KafkaMessage, Message, value_of
from headrace_shared.kafka.formats.decoder import MessageDecoder
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.models.internal.resolved import ResolvedConnection
from headrace_shared.models.pipelines import KafkaInput, Pipeline
from headrace_shared.models.results import Failure


class InputDecoder:
    """For any input, since a dead letter can outlast the input that it came from."""

    def __init__(self, pipeline: Pipeline, connections: Mapping[str, ResolvedConnection]) -> None:
        # Its own thread, so that a registry that hangs holds up no other pipeline.
        self._thread = ThreadPoolExecutor(1, "decoder")
        self._decoder: MessageDecoder | None = None
        self._unusable: Failure | None = None
        self.skips_tombstones = False
        self.needs_only_values = True
        """Whether the mapper can read the values as they are."""
        self._reads_changes = pipeline.reads_changes
        if isinstance(given := pipeline.input, KafkaInput):
            connection = connections[given.connection]
            settings = connection.settings
            assert isinstance(settings, KafkaConnection)
            self._decoder = MessageDecoder(settings, given, given.topic)
            self._unusable = connection.unusable if settings.schema_registry else None
            self.skips_tombstones = given.skip_tombstones or pipeline.reads_changes
            self.needs_only_values = self._decoder.reads_only_json

    async def decode(self, messages: Sequence[Message]) -> DecodedMessages:
        """Raises `KafkaFailure` while the registry is down, or `NeedsAction`."""
        if KafkaMessage not in map(type, messages):
            return DecodedMessages.of_json(cast(Sequence[bytes], messages))
        if self._unusable:
            raise NeedsAction(self._unusable.code, self._unusable.detail)
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, self._decode, messages)

    def close(self) -> None:
        """Does not wait for a call to the registry that is under way."""
        if self._decoder:
            self._thread.submit(self._decoder.close)

    def _decode(self, messages: Sequence[Message]) -> DecodedMessages:
        kept = [each for each in messages if not self._skips(each)]
        texts = list(map(value_of, kept))
        details = list(map(MessageDetails.of, kept))
        encoded = {
            row: each
            for row, each in enumerate(kept)
            if isinstance(each, KafkaMessage) and each.value is not None
        }
        if self._decoder and (rows := list(encoded)):
            decoded = self._decoder.decode(
                [texts[row] for row in rows],
                [each.key for each in encoded.values()],
                [each.headers or () for each in encoded.values()],
            )
            if decoded.outage:
                raise decoded.outage
            for row, text, key in zip(rows, decoded.values, decoded.keys, strict=True):
                texts[row], details[row].key = text, key
            for position, problem in decoded.problems.items():
                details[rows[position]].problem = problem
            for position, names in decoded.unchanged.items():
                details[rows[position]].unchanged = names
            for position, names in decoded.doubtful.items():
                details[rows[position]].doubtful = names
        if self._reads_changes:
            mark_deletes(texts, details)
        return DecodedMessages(texts, kept, kept.__getitem__, details, len(messages) - len(kept))

    def _skips(self, message: Message) -> bool:
        return self.skips_tombstones and isinstance(message, KafkaMessage) and message.value is None
