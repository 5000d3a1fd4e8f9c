"""A vectorised GROUP BY: each row gets a group number, and values are aggregated by it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace_stream_window.window.ranks import Array


@dataclass(frozen=True)
class Groups:
    ids: Array
    """For each row, a number below `count`."""
    count: int

    @classmethod
    def by(cls, columns: Sequence[pa.Array], rows: int) -> Self:
        """Null is a group like any other."""
        ids, count = np.zeros(rows, np.int64), min(rows, 1)
        for column in columns:
            codes, values = encoded(column)
            if count > 1:
                codes, values = encoded(pa.array(ids * len(values) + codes))
            ids, count = codes, len(values)
        return cls(ids, count)

    def busiest(self, weights: Array, limit: int) -> "Groups":
        """Renumbers the groups, busiest first. Those past `limit` all become group `limit`."""
        order = np.argsort(-np.bincount(self.ids, weights, self.count), kind="stable")[:limit]
        renumbered = np.full(self.count, limit)
        renumbered[order] = np.arange(len(order))
        return Groups(renumbered[self.ids], min(self.count, limit + 1))

    def only(self, is_wanted: Array) -> "Groups":
        return Groups(self.ids[is_wanted], self.count)

    def one_row_each(self) -> Array:
        rows = np.zeros(self.count, np.int64)
        rows[self.ids] = np.arange(len(self.ids))
        return rows

    def aggregate(self, values: pa.Array, function: str) -> pa.Array:
        """Null for a group with no values."""
        rows = pa.table({"id": self.ids, "value": values})
        found = rows.group_by("id", use_threads=False).aggregate([("value", function)])
        places = pc.index_in(pa.array(np.arange(self.count)), found["id"].combine_chunks())
        return found[f"value_{function}"].combine_chunks().take(places)

    def distinct_pairs(self, codes: Array, code_count: int) -> tuple[Array, Array]:
        """Each pair of a group and a code, once."""
        pairs, possible = self.ids * code_count + codes, self.count * code_count
        if possible <= pairs.nbytes:  # a bitmap is then small, and much faster than hashing
            is_present = np.zeros(possible, bool)
            is_present[pairs] = True
            pairs = np.flatnonzero(is_present)
        else:
            pairs = pc.unique(pa.array(pairs)).to_numpy()
        return np.divmod(pairs, max(code_count, 1))

    def split(self, values: Array) -> Iterator[Array]:
        """Each group's values, in the order of the groups."""
        # numpy sorts 16-bit numbers in linear time.
        ids = self.ids.astype(np.uint16) if self.count < 2**16 else self.ids
        ends = np.cumsum(np.bincount(self.ids, minlength=self.count))
        return iter(np.split(values[np.argsort(ids, kind="stable")], ends[:-1]))


def encoded(values: pa.Array) -> tuple[Array, pa.Array]:
    """Dictionary encoding: a code for each value, and the distinct values."""
    coded = values.dictionary_encode(null_encoding="encode")
    return coded.indices.to_numpy().astype(np.int64), coded.dictionary
