"""Messages, sorted into the bodies of batches and the letters of those that cannot be mapped."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from headrace_ingest_writer.mapping.mapper import Mapper, RowProblem
from headrace_ingest_writer.outbox.batches import Rows
from headrace_ingest_writer.outbox.dead_letters import Cause, Letter

LEARNED_LIMIT_SECONDS = 60

Origin = Callable[[int], str | None]
"""Where the message at a position came from, in words."""


@dataclass(frozen=True)
class BatchLimits:
    max_rows: int
    max_bytes: int


class BatchSizer:
    """After a 413, batches start at a size that was not refused, and later try the full size."""

    def __init__(self, full: BatchLimits, clock: Callable[[], float] = time.monotonic) -> None:
        self._full = self._learned = full
        self._learned_at = -math.inf
        self._clock = clock

    def limits(self) -> BatchLimits:
        is_recent = self._clock() - self._learned_at < LEARNED_LIMIT_SECONDS
        return self._learned if is_recent else self._full

    def note_too_large(self, row_count: int) -> None:
        """One row that is too large alone explains the refusals that led to it."""
        max_rows = min(self.limits().max_rows, (row_count + 1) // 2)
        self._learned = BatchLimits(max_rows, self._full.max_bytes) if row_count > 1 else self._full
        self._learned_at = self._clock()


@dataclass
class Prepared:
    bodies: list[Rows] = field(default_factory=list)
    letters: list[Letter] = field(default_factory=list)
    skipped: int = 0

    def as_one_batch(self) -> "Prepared":
        """Also when there are no rows, since a table can be replaced with none."""
        body = b"".join(rows.body for rows in self.bodies)
        messages = [message for rows in self.bodies for message in rows.messages]
        return Prepared([Rows(body, messages)], self.letters, self.skipped)


def prepare(
    mapper: Mapper, messages: Sequence[bytes], limits: BatchLimits, origin: Origin
) -> Prepared:
    prepared = Prepared()
    for start in range(0, len(messages), limits.max_rows):
        mapped = mapper.map(messages[start : start + limits.max_rows])
        if mapped.messages:
            prepared.bodies += _within(Rows(mapped.body, mapped.messages), limits.max_bytes)
        for row, problems in mapped.problems.items():
            prepared.letters.append(_letter(messages[start + row], problems, origin(start + row)))
        prepared.skipped += len(mapped.skipped)
    return prepared


def _within(rows: Rows, max_bytes: int) -> Iterator[Rows]:
    if len(rows.body) <= max_bytes or len(rows.messages) == 1:
        yield rows
    else:
        for half in rows.halves():
            yield from _within(half, max_bytes)


def _letter(message: bytes, problems: list[RowProblem], origin: str | None) -> Letter:
    reasons = "; ".join(str(replace(problem, row=None)) for problem in problems)
    alone = [replace(problem, row=0) for problem in problems]
    return Letter(Cause("not_mapped", f"Set aside: {reasons}.", alone, origin), [message])
