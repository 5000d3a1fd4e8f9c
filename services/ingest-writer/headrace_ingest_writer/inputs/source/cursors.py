"""The value from which each host is read, and when it may advance. No I/O."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import msgspec
from msgspec.structs import replace

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.messages import SourceTypes

INPUT_PARTITION = "source"
MARKS_PER_PERIOD = 10

Stored = str | int | float
"""A cursor's value in JSON."""


class Watermark(msgspec.Struct, frozen=True, array_like=True):
    """At this time, every row up to this value was committed or in an open transaction."""

    at: datetime
    value: Stored


class HostCursor(msgspec.Struct, frozen=True, omit_defaults=True):
    value: Stored | None = None
    """No row with a lower value can still be committed. None until the first rows have settled."""
    start: Stored | None = None
    """Where to read from while `value` is None. Stored because a default such as `today` moves."""
    kind: str | None = None
    marks: list[Watermark] = []
    """What `value` will advance to as they settle, oldest first."""
    ties: list[str] = []
    """Digests of the rows sent with `value`, as stored before the `sent_rows` table existed."""

    @property
    def after(self) -> Stored | None:
        return self.start if self.value is None else self.value

    def value_like(self, example: Any) -> Any:
        """`value`, converted to the type of one that the host has just returned."""
        if self.kind not in (None, kind_of(example)):
            raise _changed_type()
        return None if self.value is None else _as_type_of(example, self.value)

    def settled(
        self, reached: Any, started_at: datetime, ended_at: datetime, settle_seconds: float
    ) -> "HostCursor":
        """The cursor after every row up to `reached` was read between these two times.

        A late row is committed within `settle_seconds` of a watermark, so only a read that
        started after that is sure to have seen it.
        """
        period, marks = timedelta(seconds=settle_seconds), self.marks
        highest = marks[-1].value if marks else self.value
        if highest is None or _as_type_of(reached, highest) < reached:
            if len(marks) > 1 and marks[-1].at - marks[-2].at < period / MARKS_PER_PERIOD:
                marks = marks[:-1]
            marks = [*marks, Watermark(ended_at, msgspec.to_builtins(reached))]
        due = [mark for mark in marks if not period or mark.at + period <= started_at]
        if not due:
            return replace(self, marks=marks)
        value = min(_as_type_of(reached, due[-1].value), reached)
        if self.value is not None and value <= _as_type_of(reached, self.value):
            return replace(self, marks=marks)
        later = [mark for mark in marks if _as_type_of(reached, mark.value) > value]
        return HostCursor(msgspec.to_builtins(value), kind=self.kind, marks=later)


class SourcePosition(msgspec.Struct, frozen=True, omit_defaults=True):
    """A source input's saved position."""

    input_digest: str = ""
    """Detects an edit of the input, whose schedule then starts afresh."""
    ran_at: datetime | None = None
    """The start time of the last finished poll."""
    cursors: dict[str, dict[str, HostCursor]] = {}
    """By the cursor's column, and then by host."""
    due_at: datetime | None = None
    """With `cron`, the earliest of its times for which no poll has finished."""
    types: SourceTypes | None = None
    """Of the latest rows. A dead letter has only its JSON, and its replay needs these."""
    in_doubt_except: list[str] | None = None
    """After a restore, a host's rows are in doubt until it is read to its end, as these were."""


def kind_of(value: object) -> str:
    """Values of one kind can be compared."""
    if isinstance(value, datetime):
        return "timestamptz" if value.tzinfo else "timestamp"
    if isinstance(value, date):
        return "date"
    return "text" if isinstance(value, str) else "number"


def _as_type_of(example: object, stored: Stored) -> Any:
    try:
        value = msgspec.convert(stored, type(example), strict=False)
    except msgspec.ValidationError:
        if not isinstance(example, int):
            raise _changed_type() from None
        return _as_type_of(Decimal(), stored)  # integers now, where there were fractions
    if kind_of(value) != kind_of(example):
        raise _changed_type()
    return value


def _changed_type() -> NeedsAction:
    return unusable("its column has changed its type. Rename it to start from the beginning")


def unusable(reason: str) -> NeedsAction:
    return NeedsAction("cursor_unusable", f"The cursor cannot be used: {reason}.")
