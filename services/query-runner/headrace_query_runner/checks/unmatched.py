"""Collects a check's rows as its parts are compared, within a cap on their bytes."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.checks.history.run_history import CHANGES
from headrace_query_runner.checks.rows.comparison_sql import REASONS
from headrace_query_runner.fetch.widening import widen


class UnmatchedRows:
    """Rows rank by their change and then their reason. At the cap, the last ranks are dropped.

    Its methods block.
    """

    def __init__(self, key_count: int, max_bytes: int) -> None:
        self.nbytes = 0
        self.is_truncated = False
        self._key_count = key_count
        self._max_bytes = max_bytes
        self._by_rank: defaultdict[int, list[pa.Table]] = defaultdict(list)
        self._schemas: list[pa.Schema] = []

    def add(self, rows: pa.Table) -> None:
        """Those of one reason must be in the order of their keys."""
        if rows.schema not in self._schemas:
            self._schemas.append(rows.schema)
        changes = _positions(rows.column(rows.num_columns - 1), CHANGES)
        ranks = changes * len(REASONS) + _positions(rows.column(self._key_count), REASONS)
        for rank in np.unique(ranks).tolist():
            self._by_rank[rank].append(some := rows.filter(ranks == rank))
            self.nbytes += some.nbytes
        while self.nbytes > self._max_bytes:
            self._drop_last()

    def _drop_last(self) -> None:
        self.is_truncated = True
        rank = max(self._by_rank)
        last = self._by_rank[rank].pop()
        self.nbytes -= last.nbytes
        if fitting := last.num_rows * max(self._max_bytes - self.nbytes, 0) // last.nbytes:
            # A slice would keep all of its table alive.
            self._by_rank[rank].append(kept := last.take(pa.arange(0, fitting)))
            self.nbytes += kept.nbytes
        if not self._by_rank[rank]:
            del self._by_rank[rank]

    def table(self) -> pa.Table:
        """In the order of rank and then key. Call it once, after at least one `add`."""
        ranked = [self._by_rank.pop(rank) for rank in sorted(self._by_rank)]
        no_rows = [schema.empty_table() for schema in self._schemas]
        if len(no_rows) > 1:
            alike = iter(_in_one_schema([part for parts in ranked for part in parts] or no_rows))
            ranked = [[next(alike) for _ in parts] for parts in ranked]
        return pa.concat_tables([*map(self._sorted, ranked)] or no_rows[:1])

    def _sorted(self, parts: list[pa.Table]) -> pa.Table:
        rows = pa.concat_tables(parts)
        if len(parts) == 1 or not self._key_count:
            return rows
        parts.clear()
        rows = rows.combine_chunks()  # sorting chunks is several times slower
        return rows.sort_by([(key, "ascending") for key in rows.column_names[: self._key_count]])


def _positions(column: pa.ChunkedArray, names: tuple[str, ...]) -> np.typing.NDArray[np.int32]:
    return np.asarray(pc.index_in(column, pa.array(names)).fill_null(len(names)))


def _in_one_schema(parts: list[pa.Table]) -> list[pa.Table]:
    """Where the values decide a type, such as a decimal's scale, the parts may differ."""
    names = parts[0].column_names
    columns = [widen([part[name] for part in parts]) for name in names]
    return [pa.table(list(own), names=names) for own in zip(*columns, strict=True)]
