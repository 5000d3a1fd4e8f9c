"""The requests and responses of the ingest writer's routes."""

import re
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BeforeValidator, Field, model_validator

from headrace_shared.core.notices import IncompleteReason
from headrace_shared.models.base import Model, explained, is_none
from headrace_shared.models.results import Failure

MAX_REPLAY_IDS = 10_000
ID_PATTERN = r"^[0-9]{1,18}$"

State = Literal["starting", "running", "retrying", "paused", "held", "failed"]
ResumeFrom = Literal["consumer_group", "set_aside", "saved"]
Attention = Literal["dead_letters", "run_incomplete"]
DeadLetterId = Annotated[
    str,
    Field(pattern=ID_PATTERN),
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
    explained("Give the `id` of a dead letter"),
]
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:\d\d)")


def _written_out(time: object) -> object:
    """Pydantic would also take a number, and guess its unit."""
    if isinstance(time, str) and _RFC_3339.fullmatch(time):
        return time
    raise ValueError("It is not an RFC 3339 time")


SeekTarget = Annotated[
    Literal["start", "end"] | Annotated[AwareDatetime, BeforeValidator(_written_out)],
    explained("Give `start`, `end`, or a time with its offset, such as 2026-03-01T06:00:00Z"),
]


class TaskStatus(Model):
    state: State
    error: Failure | None = None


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
    """`held` lasts from `headrace restore` until `resolve-restore`."""
    error: Failure | None
    """The current error. Otherwise, why the last batch failed, until another is written."""
    needs_attention: list[Attention]
    """Problems that do not stop the pipeline, but that somebody should look at."""
    partitions_held: list[int]
    """The Kafka partitions that have stopped at a gap or an unreadable message."""
    rows_written: int
    batches_written: int
    rows_dead_lettered: int
    """All rows that ever became dead letters, including those since replayed or deleted."""
    rows_skipped: int
    """Messages left out by `on_missing: skip_row` or `skip_tombstones`."""
    rows_filtered: int
    """Messages left out by `filters`."""
    rows_ambiguous: int
    """Change events that were sent with a column's default, where the source may have null."""
    null_columns: list[str]
    """The mapped columns that got no value in the last 1,000 rows. A field may be renamed."""
    gaps_skipped: int
    """Gaps skipped with `skip-gap` or `seek`, and times that a stream's rows expired unread."""
    rows_passed_over: int
    """The messages that a seek moved past, and those in skipped gaps whose size is known."""
    gaps_of_unknown_size: int
    """Skipped gaps whose size is unknown, as when a topic was recreated or truncated."""
    lag: int | None
    """Rows in the outbox plus unread Kafka offsets. Null if Kafka cannot report its offsets."""
    outbox_rows: int
    dead_letter_rows: int
    """The rows that are in the dead letters now."""
    last_run: LastRun | None
    next_run_at: datetime | None
    """When a source input is next due. It is in the past while that run is under way or being
    retried. Null for a paused or held pipeline, and for other inputs."""


class PipelineSummary(Model):
    """The main fields of a pipeline's status."""

    name: str
    state: State
    error: Failure | None
    needs_attention: list[Attention]
    partitions_held: list[int]
    null_columns: list[str]
    rows_written: int
    dead_letter_rows: int


class MessagesAccepted(Model):
    accepted: int
    """How many messages were stored. Each will be written or become a dead letter."""


class GapSkipped(Model):
    skipped: int | None
    """How many messages were skipped. Null if the topic was recreated or truncated."""


class ResolveRestoreRequest(Model):
    position: ResumeFrom
    """`consumer_group` resumes from the offsets committed to Kafka. `set_aside` makes dead letters
    of all rows that may have been sent after the backup. `saved` resumes from the position in the
    backup, and sends those rows again."""


class RestoreResolved(Model):
    rows_in_doubt: int
    """Rows that may already be in the table. They become dead letters instead of being sent.
    A source's rows are not counted until it is read."""


class SeekRequest(Model):
    to: SeekTarget
    """`start`, `end`, or a time: each partition's first message stamped then or later."""
    dry_run: bool = False
    """Only say what it would do. The pipeline need not be paused."""


class PartitionMove(Model):
    partition: int
    from_: int | None = Field(serialization_alias="from")
    """The offset that was next to read. Null if the pipeline had none in this partition."""
    to: int
    """The offset that is next to read after the seek."""


class SeekResult(Model):
    """The counts are of offsets. A compacted or transactional topic has fewer messages."""

    repeated: int | None
    """How many messages it moves back over. Null if the topic was recreated or truncated."""
    passed_over: int | None
    """How many unread messages it moves past. Null if the topic was recreated or truncated."""
    partitions: list[PartitionMove]


class MessageProblem(Model):
    row: int | None
    """The message's index in the list, starting at 0. Null if it is about no single message."""
    column: str | None
    message: str


class KafkaRecord(Model):
    """What else is known of a message from Kafka. Bytes that are not UTF-8 are shown as `\\xff`."""

    partition: int | None
    offset: int | None
    key: str | None
    headers: dict[str, str | None] | None
    """Null if only the message's value was kept."""
    decoded: str | None
    """The JSON text that a replay would map. Null if it is the message itself, or if the message
    cannot be decoded now."""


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
    """The original messages, byte for byte."""
    encoding: Literal["text", "base64"]
    """`base64` when a message is not UTF-8."""
    records: list[KafkaRecord] | None
    """One for each of `messages`, if they are known to be from Kafka."""


class ReplayRequest(Model):
    """Give exactly one of `ids` and `all`."""

    ids: list[DeadLetterId] | None = Field(None, max_length=MAX_REPLAY_IDS)
    all: bool = False
    include_in_doubt: bool = False
    """With `all`, also replay `in_doubt` letters. Those listed in `ids` are always replayed."""
    include_named_rows: bool = False
    """Also replay the rows that Tidepool reported as invalid. Fix the cause first."""
    allow_out_of_order: bool = False
    """Replay change events into an upsert table, where each overwrites any later change."""
    wait_seconds: float = Field(0, ge=0, le=20)
    """How long to wait for the rows to leave the outbox, so that the reply has their outcome."""

    @model_validator(mode="after")
    def _chooses_letters(self) -> Self:
        if self.all == (self.ids is not None):
            raise ValueError('Give either `ids`, or `"all": true`')
        return self


class Replayed(Model):
    replayed: int
    """How many rows were moved back to the outbox."""
    left: int
    """How many rows of the selected dead letters were not replayed."""
    failed_again: int | None = Field(None, exclude_if=is_none)
    """How many of `replayed` are dead letters again. Absent unless all left the outbox within
    `wait_seconds`, and nobody deleted or replayed a new dead letter meanwhile."""
    written: int | None = Field(None, exclude_if=is_none)
    """How many of `replayed` were written. Also absent if the pipeline filtered out or skipped any
    message meanwhile, as that may have been one of them."""
