"""Takes samples through a pipeline's steps and mapping, and stops before the outbox."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from pydantic import BaseModel

from headrace_ingest_writer.delivery.destination import Destination, mapper_for, misfits_of
from headrace_ingest_writer.errors import TransientError, as_pipeline_error
from headrace_ingest_writer.mapping import suggestions
from headrace_ingest_writer.mapping.decoded import DecodedMessages
from headrace_ingest_writer.mapping.rows import RowProblem
from headrace_ingest_writer.mapping.table import Table
from headrace_ingest_writer.previews import replies, topic
from headrace_ingest_writer.previews.samples import Samples, given_samples
from headrace_ingest_writer.settings import IngestWriterSettings
from headrace_ingest_writer.steps.pipeline import Steps
from headrace_shared.clients.peers import Peers
from headrace_shared.core.settings import MB
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.models.internal.resolved import ResolvedConnection
from headrace_shared.models.pipelines import KafkaInput, Pipeline, SourceInput

TABLE_SECONDS = 15
INPUT_SECONDS = 40  # a topic's own limits, which give better errors, come first


class Previewer:
    """For one request. Its methods raise `PipelineError`."""

    def __init__(
        self, pipeline: Pipeline, connections: Mapping[str, ResolvedConnection], steps: Steps
    ) -> None:
        self._steps = steps
        self._pipeline = pipeline
        self._connections = connections

    async def table(self) -> Table:
        output = self._pipeline.output
        destination = Destination(self._pipeline, self._connections[output.connection])
        try:
            async with _within(TABLE_SECONDS, f"Describing the table '{output.table}'"):
                return await destination.describe()
        finally:
            await destination.sink.close()

    async def decode(self, samples: Sequence[bytes], headers: Mapping[str, str | None]) -> Samples:
        async with _within(INPUT_SECONDS, "Decoding the messages"):
            return await given_samples(self._pipeline, self._connections, samples, headers)

    async def read(self, limit: int, peers: Peers, settings: IngestWriterSettings) -> Samples:
        """Not for an http input."""
        if isinstance(given := self._pipeline.input, KafkaInput):
            max_bytes = settings.max_decompressed_mb * MB
            async with _within(INPUT_SECONDS, f"Reading the topic '{given.topic}'"):
                return await topic.latest_messages(
                    self._pipeline, self._connections, limit, max_bytes
                )
        assert isinstance(given, SourceInput)
        # Arrow and the SQL parser are large and slow to import, and most pipelines need neither.
        await asyncio.to_thread(importlib.import_module, f"{__package__}.source")
        from headrace_ingest_writer.previews import source

        async with _within(INPUT_SECONDS, "Running the source"):
            return await source.first_rows(given, peers, limit)

    async def rows(self, table: Table, samples: Samples) -> bytes:
        """A `Preview` as JSON. A mapping that does not fit is an error."""
        mapper, shaped = mapper_for(self._pipeline, table), await self._shaped(table, samples)
        return await asyncio.to_thread(lambda: _json(replies.mapped_rows(mapper, samples, shaped)))

    async def rows_and_suggestion(self, table: Table, samples: Samples) -> bytes:
        """A `PipelinePreview` as JSON."""
        shaped = await self._shaped(table, samples)
        return await asyncio.to_thread(self._with_suggestion, table, samples, shaped)

    async def _shaped(self, table: Table, samples: Samples) -> DecodedMessages:
        mirrors = self._pipeline.reads_changes and bool(table.key)
        async with _within(INPUT_SECONDS, "Running the steps"):
            return await self._steps.apply(samples.decoded, mirrors=mirrors)

    def _with_suggestion(self, table: Table, samples: Samples, shaped: DecodedMessages) -> bytes:
        pipeline = self._pipeline
        if reasons := misfits_of(pipeline, table):
            rows = replies.no_rows(table, reasons, samples, shaped)
        else:
            rows = replies.mapped_rows(mapper_for(pipeline, table), samples, shaped)
        if samples.refusal:
            rows["problems"].insert(0, RowProblem(samples.refusal))
        seen = suggestions.SeenFields(shaped, is_from_kafka=isinstance(pipeline.input, KafkaInput))
        suggested = suggestions.suggest_mapping(table, seen)
        rest = {
            "messages": replies.messages_read(samples),
            "fields": seen.paths,
            "table_columns": replies.destination_columns(table),
            "suggested_mapping": [each.model_dump(exclude_defaults=True) for each in suggested],
            "complete": samples.complete,
            "warnings": samples.warnings,
        }
        return _json(rows | rest)


@asynccontextmanager
async def _within(seconds: float, doing: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except KafkaFailure as failure:
        raise as_pipeline_error(failure) from None
    except TimeoutError:
        detail = f"{doing} took over {seconds} seconds, which is as long as a preview waits."
        raise TransientError("preview_timed_out", detail) from None


def _json(reply: dict[str, Any]) -> bytes:
    return msgspec.json.encode(reply, enc_hook=BaseModel.model_dump)
