"""Each source's totals by bucket, and which buckets to fetch because of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

# A prime, so that integer keys spread evenly by their remainder. A hundred differences then cost a
# fetch of 0.6% of the rows, whatever their number.
BUCKETS = 16_381
CHECKSUM_MODULUS = 2**60

PerBucket: TypeAlias = NDArray[np.int64]


def zeros() -> PerBucket:
    return np.zeros(BUCKETS, np.int64)


def per_bucket(rows: pa.Table, column: int | str) -> PerBucket:
    """`rows` has each bucket at most once, in its first column."""
    values = zeros()
    values[_integers(rows.column(0))] = _integers(rows.column(column))
    return values


def _integers(column: pa.ChunkedArray) -> NDArray[np.int64]:
    return np.asarray(column.cast(pa.int64()).fill_null(0))


@dataclass
class Totals:
    """Checksums are added, since XOR would cancel a row that appears twice."""

    rows: PerBucket = field(default_factory=zeros)
    checksums: PerBucket = field(default_factory=zeros)
    text_bytes: PerBucket = field(default_factory=zeros)
    oddest: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each column with odd values: the highest rank of one, and its bucket."""

    def add(self, scanned: pa.Table) -> None:
        """Takes one host's answer to `HostSql.checksums`."""
        self.rows += per_bucket(scanned, 1)
        self.checksums = (self.checksums + per_bucket(scanned, 2)) % CHECKSUM_MODULUS
        self.text_bytes += per_bucket(scanned, 3)
        for name in scanned.column_names[4:]:
            ranks = per_bucket(scanned, name)
            if ranks.max() > self.oddest.get(name, (0, 0))[0]:
                self.oddest[name] = int(ranks.max()), int(ranks.argmax())

    def agree_with(self, buckets: Sequence[int], row_hashes: Iterable[pa.ChunkedArray]) -> bool:
        """Whether these are the rows that were scanned. An overflow keeps the low bits."""
        fetched = sum(int(_integers(each).sum()) for each in row_hashes)
        return (fetched - int(self.checksums[list(buckets)].sum())) % CHECKSUM_MODULUS == 0


@dataclass(frozen=True)
class FetchPlan:
    rounds: list[list[int]]
    """Each is a sorted list of buckets that fit in memory together."""
    matched: int
    """How many keys the other buckets hold."""


def plan_fetch(
    sides: Sequence[Totals],
    repeats: PerBucket | None,
    *,
    allows_repeats: bool,
    bytes_per_row: int,
    bytes_per_round: int,
) -> FetchPlan:
    """`repeats` counts the rows of any one side that repeat a key. None if that is not known.

    Where the checksums agree, all sides have the same rows, and so the same repeats.
    """
    first, *others = sides
    if repeats is None:
        repeats, allows_repeats = first.rows, False
    is_wanted = np.zeros(BUCKETS, np.bool_) if allows_repeats else repeats > 0
    for other in others:
        is_wanted |= (other.rows != first.rows) | (other.checksums != first.checksums)
    # An odd value changes how its whole column is compared, so one of each kind comes first.
    odd = sorted({bucket for side in sides for _, bucket in side.oddest.values()})
    is_wanted[odd] = False
    order = [*odd, *np.flatnonzero(is_wanted).tolist()]
    is_wanted[odd] = True
    sizes = sum((side.rows * bytes_per_row + side.text_bytes for side in sides), zeros())
    matched = int((first.rows - repeats)[~is_wanted].sum())
    return FetchPlan(list(in_groups(order, sizes, bytes_per_round)), matched)


def in_groups(buckets: Sequence[int], sizes: PerBucket, limit: int) -> Iterator[list[int]]:
    """Sorted groups of at most that size. A bucket that is larger is a group by itself."""
    group: list[int] = []
    total = 0
    for bucket in buckets:
        if group and total + sizes[bucket] > limit:
            yield sorted(group)
            group, total = [], 0
        group.append(bucket)
        total += int(sizes[bucket])
    if group:
        yield sorted(group)
