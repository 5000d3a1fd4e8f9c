"""`Second` is the result of one flush, and `Span` adds up many of them."""

import enum
import functools
import operator
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa

from headrace_shared.models.streams.columns import KeyPath
from headrace_shared.sandbox import Segment
from headrace_stream_window.window.sampling import TOP_LEVEL, Array

ESTIMATE_TOLERANCE = 0.1
SAMPLING = "_sampling"
"""A segment's last column: `level << 8 | thinning << 1 | ranked by position`."""


def packed_sampling(levels: Array, thinning: Array, by_position: Array) -> Array:
    return np.asarray(levels.astype(np.uint16) << 8 | thinning << 1 | by_position, np.uint16)


class Counts(NamedTuple):
    received: int = 0
    kept: int = 0
    sampled_away: int = 0
    malformed: int = 0
    tombstones: int = 0
    skipped: int = 0
    mistyped: int = 0

    @property
    def events(self) -> int:
        return self.kept + self.sampled_away

    @classmethod
    def total(cls, *counts: Self) -> Self:
        return cls(*map(sum, zip(*counts, strict=True)))


class RankedBy(enum.Flag):
    """How messages were ranked for sampling. One flush can use several ways."""

    NONE = 0
    KEY = enum.auto()
    NO_KEY = enum.auto()  # by position, because the message had no key
    POSITION = enum.auto()
    THINNED = enum.auto()


@dataclass(frozen=True, slots=True)
class Second:
    at: float
    covered_seconds: int
    counts: Counts = field(default_factory=Counts)
    level: int = 0
    ranked_by: RankedBy = RankedBy.NONE
    segment: Segment | None = None
    by_level: Array | None = None
    """From `tally_by_level`."""
    mistyped_columns: frozenset[str] = frozenset()
    mixed_columns: frozenset[str] = frozenset()
    """Columns that were inferred as text, but had numbers."""
    ignored_paths: frozenset[KeyPath] = frozenset()
    """Every ignored field seen so far. Finding those of this second alone would be slow."""
    has_break: bool = False
    """The topic was recreated or truncated, so an unknown number of messages may be lost."""

    @property
    def nbytes(self) -> int:
        return self.segment.nbytes if self.segment else 0


def tally_by_level(levels: Array, thinning: Array, is_row: Array) -> Array:
    """For each level: the stored rows, and the sampled messages as they were before thinning."""
    rows = np.bincount(levels[is_row], minlength=TOP_LEVEL + 1)
    sampled = np.bincount(levels, np.exp2(thinning, dtype=float), minlength=TOP_LEVEL + 1)
    return np.array([rows, sampled], np.int64)


class Span:
    """Several seconds, viewed at their largest N so that each key shown has all its events."""

    def __init__(self, seconds: Sequence[Second]) -> None:
        self.seconds = seconds
        self.counts = Counts.total(*(second.counts for second in seconds))
        self.covered_seconds = sum(second.covered_seconds for second in seconds)
        self.level = max((second.level for second in seconds if second.counts.events), default=0)
        self.one_in: int = 2**self.level
        self.ranked_by = functools.reduce(
            operator.or_, {each.ranked_by for each in seconds}, RankedBy.NONE
        )
        self.segments = [second.segment for second in seconds if second.segment]

    @property
    def rows(self) -> int:
        return self._tally[0]

    @property
    def estimate_ratio(self) -> float:
        """The count estimated from the sample, divided by the true count."""
        return self._tally[1] * self.one_in / max(self.counts.events + self.counts.malformed, 1)

    @property
    def is_skewed(self) -> bool:
        return self.level > 0 and abs(self.estimate_ratio - 1) > ESTIMATE_TOLERANCE

    @property
    def mistyped_columns(self) -> frozenset[str]:
        return frozenset().union(*(second.mistyped_columns for second in self.seconds))

    @property
    def mixed_columns(self) -> frozenset[str]:
        return frozenset().union(*(second.mixed_columns for second in self.seconds))

    @property
    def ignored_paths(self) -> frozenset[KeyPath]:
        return frozenset().union(*{second.ignored_paths for second in self.seconds})

    @property
    def has_break(self) -> bool:
        return any(second.has_break for second in self.seconds)

    @property
    def sampled_by(self) -> Literal["key", "position", "mixed"] | None:
        if not self.level:
            return None
        if RankedBy.KEY not in self.ranked_by:
            return "position"
        return "key" if self.ranked_by == RankedBy.KEY else "mixed"

    @property
    def events_view(self) -> str:
        """SQL over the segments as the table `_kept`. `weighted_rows` is the same in Arrow."""
        columns = f"select * exclude ({SAMPLING}), {self.one_in}::bigint"
        if not self.level:
            return f"{columns} as _weight from _kept"
        thinning = f"(({SAMPLING} & 255) >> 1)"
        return (
            f"{columns} << {thinning} as _weight from _kept where {SAMPLING} >> 8 >= {self.level}"
        )

    def weighted_rows(
        self, references: Collection[str], *, per_key: bool
    ) -> tuple[pa.Table, Array]:
        """With `per_key`, rows sampled by key are not scaled up, since each key is complete."""
        rows = pa.concat_tables(segment.read() for segment in self.segments)
        wanted = [f"{each}." for each in (*references, SAMPLING)]
        names = [n for n in rows.schema.names if any(path.startswith(f"{n}.") for path in wanted)]
        rows = rows.select(names)
        if not self.level:
            return rows, np.ones(rows.num_rows, np.int64)
        rows = rows.filter(rows[SAMPLING].to_numpy() >> 8 >= self.level)
        sampling = rows[SAMPLING].to_numpy().astype(np.int64)
        one_in = np.where(sampling & 1, self.one_in, 1) if per_key else self.one_in
        return rows, one_in << ((sampling & 255) >> 1)

    @functools.cached_property
    def _tally(self) -> tuple[int, int]:
        tallies = [second.by_level for second in self.seconds if second.by_level is not None]
        rows, sampled = np.sum(tallies, axis=0)[:, self.level :].sum(axis=1) if tallies else (0, 0)
        return int(rows), int(sampled)
