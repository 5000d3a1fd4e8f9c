"""What the ingest writer's routes take and give."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from headrace_ingest_writer.errors import State
from headrace_shared.core.notices import IncompleteReason
from headrace_shared.models.base import Model, explained
from headrace_shared.models.pipelines import ColumnMappings, OnExtraFields
from headrace_shared.models.results import Column, Failure

MAX_REPLAY_IDS = 10_000
ID_PATTERN = r"^[0-9]{1,18}$"

ResumeFrom = Literal["consumer_group", "saved"]
Attention = Literal["dead_letters", "run_incomplete"]
DeadLetterId = Annotated[
    str,
    Field(pattern=ID_PATTERN),
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
    explained("Give the `id` of a dead letter"),
]


class LastRun(Model):
    """The latest run of a source input."""

    id: str
    started_at: datetime
    row_count: int
    complete: bool
    incomplete_reasons: list[IncompleteReason]
    hosts_missing: int


class PipelineStatus(Model):
    state: State
    error: Failure | None
    """What holds the pipeline up or, until the next batch is written, why the last was not."""
    needs_attention: list[Attention]
    """What somebody should look at even while the pipeline runs."""
    partitions_held: list[int]
    """Those that wait at a gap or at messages that cannot be read. The others go on."""
    rows_written: int
    batches_written: int
    rows_dead_lettered: int
    """Ever, including those that have since been replayed or deleted."""
    rows_skipped: int
    """By `on_missing: skip_row` or `skip_tombstones`."""
    gaps_skipped: int
    """Ever: by `skip-gap`, or as a stream's rows left the query's period unread."""
    rows_passed_over: int
    """The messages in those gaps, as far as they could be counted."""
    gaps_of_unknown_size: int
    """The gaps that could not be counted, as when a topic was made anew or its log cut back."""
    lag: int | None
    """Messages in the outbox, and unread offsets of a topic. Null when Kafka cannot tell."""
    outbox_rows: int
    dead_letter_rows: int
    """Those held now."""
    last_run: LastRun | None


class MessagesAccepted(Model):
    accepted: int
    """They are durably held, and will each be written or become a dead letter."""


class GapSkipped(Model):
    skipped: int | None
    """How many messages were passed over. Null for a topic that was replaced or cut back."""


class ResolveRestoreRequest(Model):
    position: ResumeFrom
    """`consumer_group` goes on from where the pipeline had really got to. `saved` goes on from the
    older copy's position, and sends again all that was sent since."""


class RestoreResolved(Model):
    rows_in_doubt: int
    """Those that may or may not have been written. They become dead letters, and are not sent."""


class MessageProblem(Model):
    row: int | None
    """The message's position among the messages, from 0."""
    column: str | None
    message: str


class PreviewRequest(Model):
    messages: list[Any]
    columns: ColumnMappings | None = None
    """Try these in the place of the saved ones. An empty list passes messages through."""
    on_extra_fields: OnExtraFields | None = None


class Preview(Model):
    columns: list[Column]
    rows: list[list[Any]]
    problems: list[MessageProblem]
    """Of the messages that would become dead letters."""
    skipped: list[int]
    """The positions of the messages that `skip_row` would pass over."""


class DeadLetter(Model):
    id: str
    created_at: datetime
    error: Failure
    """Its code is `not_mapped`, `refused`, `replace_refused` or `in_doubt`."""
    in_doubt: bool
    """Its rows may be in the table already, so a replay may write them twice."""
    problems: list[MessageProblem]
    origin: str | None
    """The partition and offset of a message from Kafka that could not be mapped."""
    batch_key: str | None
    """The `Idempotency-Key` of a batch that was sent."""
    row_count: int
    messages: list[str]
    """Each as it came, byte for byte."""
    encoding: Literal["text", "base64"]
    """`base64` when a message is not UTF-8."""


class ReplayRequest(Model):
    """Exactly one of `ids` and `all`."""

    ids: list[DeadLetterId] | None = Field(None, max_length=MAX_REPLAY_IDS)
    all: bool = False
    include_in_doubt: bool = False
    """With `all`, also take the letters in doubt. One that is named in `ids` is always taken."""
    include_named_rows: bool = False
    """Also take the rows that Tidepool named in its refusal, once their cause is mended."""

    @model_validator(mode="after")
    def _chooses_letters(self) -> Self:
        if self.all == (self.ids is not None):
            raise ValueError('Give either `ids`, or `"all": true`')
        return self


class Replayed(Model):
    replayed: int
    """Rows that are back in the outbox."""
    left: int
    """Rows of the chosen letters that are still dead letters."""
