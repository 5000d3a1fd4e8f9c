"""Maps messages and cuts them into batches. Those that cannot be mapped become dead letters."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from msgspec.structs import replace

from headrace_ingest_writer.mapping.changes import is_one_key_change
from headrace_ingest_writer.mapping.decoded import DecodedMessages
from headrace_ingest_writer.mapping.mapper import CHUNK, Mapper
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
        whole = _joined(self.batches, self.layout)
        return dataclasses.replace(self, batches=[whole], replaces_table=True)


def prepare(sink: Sink, mapper: Mapper, messages: DecodedMessages, limits: BatchLimits) -> Prepared:
    messages = messages.with_details() if mapper.metadata else messages
    prepared = Prepared(skipped=messages.skipped, layout=sink.layout(mapper.table, mapper.columns))
    encode = partial(_map_and_encode, sink, mapper, messages, prepared)
    for start, stop in _batch_bounds(messages, limits.max_rows):
        if mapper.mirrors:  # its events depend on their neighbours
            encoded = encode(slice(start, stop))
        else:  # a chunk's values are encoded while they are in the CPU's cache
            chunks = (slice(first, min(first + CHUNK, stop)) for first in range(start, stop, CHUNK))
            encoded = [_joined([rows for each in chunks for rows in encode(each)], prepared.layout)]
        for rows in encoded:
            prepared.batches += _split(rows, limits.max_bytes) if rows.messages else ()
    return prepared


def _map_and_encode(
    sink: Sink, mapper: Mapper, messages: DecodedMessages, prepared: Prepared, part: slice
) -> list[Rows]:
    """Records in `prepared` what becomes of the messages that make no row."""
    details, stored = messages.details[part], messages.stored[part]
    mapped = mapper.map(messages.texts[part], details)
    if left_out := mapped.left_out:
        stored = [each for row, each in enumerate(stored) if row not in left_out]
    for row, problems in mapped.problems.items():
        prepared.letters.append(_letter(messages.original(part.start + row), problems))
    prepared.skipped += len(mapped.skipped)
    prepared.filtered += len(mapped.filtered)
    prepared.ambiguous += sum(
        mapper.may_have_lost_a_null(event)
        for row, event in enumerate(details)
        if event.doubtful and row not in left_out
    )
    prepared.nulls.add(mapped.rows, mapper.watched)
    return sink.encode(mapped.rows, stored) if stored else []


def _batch_bounds(messages: DecodedMessages, max_rows: int) -> Iterator[tuple[int, int]]:
    """A batch has one row more if it would end between the two events of a change of key."""
    start = 0
    while start < len(messages.texts):
        stop = start + max_rows
        if len(events := messages.details[stop - 1 : stop + 1]) == 2 and events[1].unchanged:
            stop += is_one_key_change(*events)
        yield start, min(stop, len(messages.texts))
        start = stop


def _joined(parts: Sequence[Rows], layout: Layout) -> Rows:
    messages = list(chain.from_iterable(rows.messages for rows in parts))
    return Rows(b"".join(rows.body for rows in parts), messages, layout)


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
