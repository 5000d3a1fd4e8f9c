"""`Second` is the result of one flush, and `Span` adds up many of them."""

import enum
import functools
import operator
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa

from headrace_shared.models.results import Failure
from headrace_shared.models.streams.columns import KeyPath
from headrace_shared.models.streams.stream import SampleBy
from headrace_shared.sandbox import Segment
from headrace_stream_window.window.ranks import TOP_LEVEL, Array
from headrace_stream_window.window.weights import SAMPLING, Sampling, Tally

ESTIMATE_TOLERANCE = 0.1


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


@dataclass(frozen=True, slots=True)
class Second:
    at: float
    covered_seconds: int
    counts: Counts = field(default_factory=Counts)
    level: int = 0
    sample_by: SampleBy = "auto"
    ranked_by: RankedBy = RankedBy.NONE
    thinned_keys: frozenset[int] = frozenset()
    margin_level: int = TOP_LEVEL
    segment: Segment | None = None
    by_level: Array | None = None
    """From `Sampling.tally`."""
    mistyped_columns: frozenset[str] = frozenset()
    doubtful_columns: frozenset[str] = frozenset()
    """Columns whose value a change event left out, or may have replaced with a default."""
    mixed_columns: frozenset[str] = frozenset()
    """Columns that were inferred as text, but had numbers."""
    ignored_paths: frozenset[KeyPath] = frozenset()
    """Every ignored field seen so far. Finding those of this second alone would be slow."""
    undecoded: int = 0
    """The skipped messages that were in the sample."""
    outage: Failure | None = None
    """Why some of those could not be decoded."""
    problem: str | None = None
    """Why one of the malformed messages could not be read."""
    has_break: bool = False
    """The topic was recreated or truncated, so an unknown number of messages may be lost."""
    is_filled: bool = False
    filled_minute: int | None = None
    """The rollup minute of messages from before the wake, if no rollup had counted them."""

    @property
    def minute(self) -> int:
        return int(self.at // 60) if self.filled_minute is None else self.filled_minute

    @property
    def nbytes(self) -> int:
        return self.segment.nbytes if self.segment else 0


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
        return self._tally.rows

    @property
    def estimate_ratio(self) -> float:
        """The count estimated from the sample, divided by the true count."""
        undecoded = sum(second.undecoded for second in self.seconds)
        return self._tally.weight / max(self.counts.events + self.counts.malformed + undecoded, 1)

    @property
    def has_equal_weights(self) -> bool:
        """Also false if the sample had malformed messages."""
        return self._tally.weight == self._tally.rows * self.one_in

    @property
    def is_skewed(self) -> bool:
        return self.level > 0 and abs(self.estimate_ratio - 1) > ESTIMATE_TOLERANCE

    @property
    def mistyped_columns(self) -> frozenset[str]:
        return frozenset().union(*(second.mistyped_columns for second in self.seconds))

    @property
    def doubtful_columns(self) -> frozenset[str]:
        return frozenset().union(*(second.doubtful_columns for second in self.seconds))

    @property
    def skipped_cause(self) -> str | None:
        return next((each.outage.detail for each in reversed(self.seconds) if each.outage), None)

    @property
    def malformed_cause(self) -> str | None:
        return next((each.problem for each in reversed(self.seconds) if each.problem), None)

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
        return "key" if self.has_whole_keys and not self._tally.added else "mixed"

    @property
    def thinned_keys(self) -> frozenset[int]:
        return frozenset().union(*(second.thinned_keys for second in self.seconds))

    @property
    def has_whole_keys(self) -> bool:
        """Every row of the sample, leaving aside the busy keys added to it, has its whole key."""
        return self.ranked_by == RankedBy.KEY and not self.thinned_keys

    @property
    def is_plain_key_sample(self) -> bool:
        return any(
            each.sample_by == "key" and RankedBy.KEY in each.ranked_by for each in self.seconds
        )

    @property
    def has_margins(self) -> bool:
        """False if a few keys dominate a plain sample by key, which cannot tell that by itself."""
        return all(self.level <= second.margin_level for second in self.seconds)

    def shown_rows(self, references: Collection[str]) -> tuple[pa.Table, Sampling]:
        """The columns that hold `references`. The view `events` is the same in SQL."""
        rows = pa.concat_tables(segment.read() for segment in self.segments)
        wanted = [f"{each}." for each in (*references, SAMPLING)]
        names = [n for n in rows.schema.names if any(path.startswith(f"{n}.") for path in wanted)]
        rows, sampling = rows.select(names), Sampling(rows[SAMPLING].to_numpy())
        if not self.level:
            return rows, sampling
        is_shown = sampling.is_shown(self.level)
        return rows.filter(is_shown), sampling.only(is_shown)

    @functools.cached_property
    def _tally(self) -> Tally:
        tallies = [
            each.by_level[:, self.level] for each in self.seconds if each.by_level is not None
        ]
        return Tally(*np.sum(tallies, axis=0).tolist()) if tallies else Tally()
