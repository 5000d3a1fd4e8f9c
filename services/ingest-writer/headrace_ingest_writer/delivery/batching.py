"""Maps messages and cuts them into batches. Those that cannot be mapped become dead letters."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from headrace_ingest_writer.mapping.changes import is_one_key_change
from headrace_ingest_writer.mapping.decoded import DecodedMessages
from headrace_ingest_writer.mapping.mapper import Mapper
from headrace_ingest_writer.mapping.null_streaks import NullStreaks
from headrace_ingest_writer.mapping.rows import RowProblem
from headrace_ingest_writer.messages import Message, origin_of
from headrace_ingest_writer.outbox.dead_letters import Cause, Letter
from headrace_ingest_writer.sinks.base import Sink
from headrace_ingest_writer.sinks.batch import Layout, Rows

LEARNED_LIMIT_SECONDS = 60


@dataclass(frozen=True)
class BatchLimits:
    max_rows: int
    max_bytes: int


class BatchSizer:
    """Halves the batch size after a 413, and returns to the full size a minute later."""

    def __init__(self, full: BatchLimits, clock: Callable[[], float] = time.monotonic) -> None:
        self._full = self._learned = full
        self._learned_at = -math.inf
        self._clock = clock

    def limits(self) -> BatchLimits:
        is_recent = self._clock() - self._learned_at < LEARNED_LIMIT_SECONDS
        return self._learned if is_recent else self._full

    def note_too_large(self, row_count: int) -> None:
        """If a single row is too large, the batch size was not at fault, so it is reset."""
        max_rows = min(self.limits().max_rows, (row_count + 1) // 2)
        self._learned = BatchLimits(max_rows, self._full.max_bytes) if row_count > 1 else self._full
        self._learned_at = self._clock()


@dataclass
class Prepared:
    batches: list[Rows] = field(default_factory=list)
    letters: list[Letter] = field(default_factory=list)
    skipped: int = 0
    filtered: int = 0
    ambiguous: int = 0
    nulls: NullStreaks = field(default_factory=NullStreaks)
    layout: Layout = None
    replaces_table: bool = False

    def as_replacement(self) -> "Prepared":
        """One batch that replaces the table. With no rows, it empties the table."""
        body = b"".join(rows.body for rows in self.batches)
        messages = [message for rows in self.batches for message in rows.messages]
        whole = Rows(body, messages, self.layout)
        return dataclasses.replace(self, batches=[whole], replaces_table=True)


def prepare(sink: Sink, mapper: Mapper, messages: DecodedMessages, limits: BatchLimits) -> Prepared:
    messages = messages.with_details() if mapper.metadata else messages
    prepared = Prepared(skipped=messages.skipped, layout=sink.layout(mapper.table, mapper.columns))
    for part in _parts(messages, limits.max_rows):
        mapped = mapper.map(messages.texts[part], messages.details[part])
        stored = messages.stored[part]
        if left_out := mapped.left_out:
            stored = [each for row, each in enumerate(stored) if row not in left_out]
        for rows in sink.encode(mapped.rows, stored) if stored else ():
            prepared.batches += _split(rows, limits.max_bytes)
        for row, problems in mapped.problems.items():
            prepared.letters.append(_letter(messages.original(part.start + row), problems))
        prepared.skipped += len(mapped.skipped)
        prepared.filtered += len(mapped.filtered)
        prepared.ambiguous += sum(
            mapper.may_have_lost_a_null(event)
            for row, event in enumerate(messages.details[part])
            if event.doubtful and row not in left_out
        )
        prepared.nulls.add(mapped.rows, mapper.watched)
    return prepared


def _parts(messages: DecodedMessages, max_rows: int) -> Iterator[slice]:
    """A part has one row more if it would end between the two events of a change of key."""
    start = 0
    while start < len(messages.texts):
        stop = start + max_rows
        if len(events := messages.details[stop - 1 : stop + 1]) == 2 and events[1].unchanged:
            stop += is_one_key_change(*events)
        yield slice(start, stop)
        start = stop


def _split(rows: Rows, max_bytes: int) -> Iterator[Rows]:
    if len(rows.body) <= max_bytes or len(rows.messages) == 1:
        yield rows
    else:
        for half in rows.halves():
            yield from _split(half, max_bytes)


def _letter(message: Message, problems: list[RowProblem]) -> Letter:
    reasons = "; ".join(str(replace(problem, row=None)) for problem in problems)
    alone = [replace(problem, row=0) for problem in problems]
    detail = f"The message cannot be mapped: {reasons}."
    return Letter(Cause("not_mapped", detail, alone, origin_of(message)), [message])
