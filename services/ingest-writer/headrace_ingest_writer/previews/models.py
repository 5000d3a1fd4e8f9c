"""The requests and responses of the two preview routes."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from headrace_ingest_writer.mapping.rows import Action
from headrace_ingest_writer.models import MessageProblem
from headrace_shared.models.base import Model
from headrace_shared.models.pipelines import (
    ColumnMapping,
    ColumnMappings,
    MappingType,
    OnExtraFields,
    Pipeline,
)
from headrace_shared.models.results import Column

DEFAULT_MESSAGES = 20
MAX_MESSAGES = 1000
MAX_HEADERS = 100
MAX_HEADER_BYTES = 16_384


def _are_short(headers: dict[str, str | None]) -> dict[str, str | None]:
    """Every row may get a copy of them."""
    size = sum(len(f"{name}{text or ''}".encode()) for name, text in headers.items())
    if size > MAX_HEADER_BYTES or len(headers) > MAX_HEADERS:
        raise ValueError(
            f"Give at most {MAX_HEADERS} headers, of {MAX_HEADER_BYTES:,} bytes in all"
        )
    return headers


SampleHeaders = Annotated[dict[str, str | None], AfterValidator(_are_short)]


class PreviewRequest(Model):
    messages: list[Any]
    columns: ColumnMappings | None = None
    """Column mappings to try instead of the saved ones. An empty list maps fields by name."""
    on_extra_fields: OnExtraFields | None = None
    headers: SampleHeaders = {}
    """The Kafka headers to give each of the messages."""


class UnsavedPipeline(Pipeline):
    """A pipeline as it would be saved, and which messages to try it on."""

    messages: list[Any] | None = None
    """Samples to use instead of reading the input. An http input needs them."""
    headers: SampleHeaders = {}
    """The Kafka headers to give each of `messages`."""
    limit: int = Field(DEFAULT_MESSAGES, ge=1, le=MAX_MESSAGES)
    """How many messages to read from the input. It does not apply to `messages`."""

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(**{name: getattr(self, name) for name in Pipeline.model_fields})


class Preview(Model):
    """Messages are identified by their index, starting at 0."""

    columns: list[Column]
    rows: list[list[Any]]
    row_messages: list[int]
    """For each row, the index of its message."""
    actions: list[Action]
    """For each row: `write` adds or replaces it, and `delete` removes it. `update` changes a row
    that must exist. `move` takes its omitted values from the row that was deleted just before."""
    omitted: list[list[str]]
    """For each row, the columns that it does not send, though `rows` has null for them. A new row
    gets the column's default, and an existing one keeps its value."""
    problems: list[MessageProblem]
    """Why any of the messages would become dead letters."""
    skipped: list[int]
    """The indexes of the tombstones, and the messages with `skip_row`, that would be left out."""
    filtered: list[int]
    """The indexes of the messages that `filters` would leave out."""


class PreviewMessage(Model):
    """All but `text` are null unless it was read from Kafka."""

    text: str | None
    """Its JSON, decoded but before any step. Null for a tombstone, or if it cannot be decoded."""
    partition: int | None
    offset: int | None
    timestamp: datetime | None
    key: str | None
    """Bytes that are not UTF-8 are shown as `\\xff`."""
    headers: dict[str, str | None] | None


class DestinationColumn(Model):
    name: str
    type: str
    """As the destination spells it."""
    nullable: bool
    has_default: bool
    generated: bool
    """The destination fills it, so it must not be mapped."""
    key: bool
    """It is part of the key by which rows are upserted."""
    mapping_types: list[MappingType]
    """Those that can write it, the most usual first."""


class PipelinePreview(Preview):
    """A problem whose `row` is null would stop the pipeline. A mapping's misfit gives no rows."""

    messages: list[PreviewMessage]
    fields: list[str]
    """The paths that the messages have after the steps. Each can be a mapping's `field`."""
    table_columns: list[DestinationColumn]
    suggested_mapping: list[ColumnMapping]
    """A value for `output.columns`."""
    complete: bool
    """False if part of the input could not be read, such as a partition or a host."""
    warnings: list[str]
    """What was not read, and the warnings of a source's run."""
