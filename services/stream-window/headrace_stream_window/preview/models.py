"""The request and the reply of a look at a topic."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from headrace_shared.models.base import Model, ShortText
from headrace_shared.models.streams.columns import StreamColumn
from headrace_shared.models.streams.encoding import Encoding

DEFAULT_MESSAGES = 20
MAX_MESSAGES = 1000


class TopicCursor(Model):
    """A place in each partition. Send it back unchanged."""

    topic_id: ShortText | None
    offsets: list[Annotated[int, Field(ge=0, lt=2**63)] | None]
    """Each partition's next offset. Null if that partition has not answered yet."""


class PreviewRequest(Encoding):
    last: int = Field(DEFAULT_MESSAGES, ge=1, le=MAX_MESSAGES)
    """The most messages to return."""
    after: TopicCursor | None = None
    """An earlier reply's `cursor`. With it, `items` are the first messages that came later."""


class TopicMessage(Model):
    partition: int
    offset: int
    timestamp: datetime | None
    key: str | None
    """As in the column `_key`."""
    headers: dict[str, str | None]
    value: Any
    """Decoded, with all of each number's digits, or else the message's bytes as base64."""
    value_encoding: Literal["json", "base64"] | None
    """Null for a tombstone."""
    reason: str | None
    """Why a stream could not make a row of the message."""
    unchanged: list[str]
    """The fields that a change event leaves out, because they are large and did not change."""


class ExpectedWindow(Model):
    """What a stream with the default budget would hold, at this rate and size of message."""

    seconds: int
    rows: int
    sample_one_in: int


class TopicMessages(Model):
    items: list[TopicMessage]
    """Oldest first."""
    columns: list[StreamColumn]
    """What a stream would infer from `items`. Valid as a stream's `columns`."""
    events_per_second: float | None
    """An estimate for the last five minutes. Null with `after`, or if a partition is unreadable."""
    window: ExpectedWindow | None
    """Null if `events_per_second` is."""
    cursor: TopicCursor
    has_more: bool
    """With `after`: more messages were waiting than this reply could hold."""
    complete: bool
    """False if messages that belong in `items` may be missing. `warnings` says why."""
    warnings: list[str]
