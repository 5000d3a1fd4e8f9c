"""What the stream window's routes answer."""

from datetime import datetime
from typing import Any, Literal

from headrace_shared.core.notices import IncompleteReason
from headrace_shared.models.base import Model
from headrace_shared.models.results import Column, Failure, Window
from headrace_shared.models.streams.columns import StreamColumn

# From best to worst. An estimate can be too high or too low, so it is worse than a lower bound.
Accuracy = Literal["exact", "approximate", "lower_bound", "estimated", "unavailable"]


class StreamStatus(Model):
    """The counters run from when the stream last woke."""

    state: Literal["idle", "starting", "consuming", "error"]
    error: Failure | None = None
    warnings: list[str] = []
    """What an admin may want to put right, such as a rollup's column that the stream lacks."""
    window: Window
    events_per_second: float = 0
    """Over the last five seconds, before sampling."""
    received: int = 0
    """Always `kept` + `sampled_away` + `malformed` + `tombstones`."""
    kept: int = 0
    sampled_away: int = 0
    malformed: int = 0
    """Messages that are not JSON objects."""
    tombstones: int = 0
    skipped: int = 0
    """Messages that were never read: the consumer was too far behind, or they were too large."""
    mistyped: int = 0
    """Values that did not fit their column, and were read as null."""
    ignored_fields: list[str] = []
    """Fields that events have had, and that no column reads."""


class StreamSchema(Model):
    columns: list[StreamColumn]
    """Without the built-in ones, so they can be put in the stream. None before its first event."""
    frozen: bool


class Coverage(Model):
    """What was seen of one step."""

    minute: datetime
    seconds: int
    """How many were watched. A quiet step has some, and an unwatched one has none."""
    events: int
    """The true count, before sampling."""
    skipped: int
    malformed: int
    sample_one_in: int
    """The largest N in the step."""
    accuracy: dict[str, Accuracy]


class RollupRows(Model):
    columns: list[Column]
    """`minute`, the groups, `is_other`, the measures."""
    rows: list[list[Any]]
    accuracy: dict[str, Accuracy]
    """For each measure, the worst among the steps."""
    coverage: list[Coverage]
    complete: bool
    """All of the time asked for was watched, and no event or value is missing from it."""
    incomplete_reasons: list[IncompleteReason]
    warnings: list[str]
