"""Turns a check's rows into the entries that `differences` works on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from headrace_query_runner.checks.history.differences import Entries, Mask, entry_type
from headrace_query_runner.checks.history.fingerprints import Fingerprinter, Fingerprints
from headrace_query_runner.checks.rows.repeated import RepeatedRows
from headrace_query_runner.checks.unverifiable_keys import UnverifiableKeys

Columns = Mapping[str, pa.ChunkedArray]


@dataclass(frozen=True)
class FailingRows:
    """The layout of one source's own rows, each of which is a difference. Keys may repeat."""

    keys: Sequence[str]
    values: Sequence[str]


@dataclass(frozen=True)
class UnmatchedKeys:
    """The layout of a comparison's rows: keys, `reason`, `detail`, values, then `_rows`."""

    keys: Sequence[str]
    is_aggregated: bool


@dataclass(frozen=True)
class EntryReader:
    fingerprinter: Fingerprinter
    layout: FailingRows | UnmatchedKeys
    host_keys: Mapping[str, str | None]
    """Each source, in the order of the rows' columns, with its key column that names a host."""
    unverifiable: Mapping[str, UnverifiableKeys]

    def key_columns(self, names: Sequence[str]) -> dict[str, int]:
        """Where each key is among the columns."""
        if isinstance(self.layout, FailingRows):
            return {key: names.index(key) for key in self.layout.keys}
        return {key: position for position, key in enumerate(self.layout.keys)}

    def is_difference(self, rows: pa.Table) -> Mask:
        if isinstance(self.layout, FailingRows):
            return np.ones(rows.num_rows, bool)
        return _as_mask(pc.not_equal(rows.column(len(self.layout.keys)), "unknown"))

    def read(self, rows: pa.Table, repeated: RepeatedRows | None) -> Entries:
        keys = {key: rows.column(at) for key, at in self.key_columns(rows.column_names).items()}
        entries = np.zeros(rows.num_rows, entry_type(len(self.host_keys)))
        salt = entries["key"] = self.fingerprinter.of(keys, rows.num_rows)
        hosts = {key: self._hosts(key, keys[key]) for key in keys if key in self.host_keys.values()}
        totals = self._totals(repeated, salt) if repeated else None
        for number, (source, host_key) in enumerate(self.host_keys.items()):
            slot = self._slot(source)
            entries["hosts"][:, slot] = hosts.get(host_key or "", 0)
            if isinstance(self.layout, FailingRows):
                values = self._of_failing_rows(rows.select(self.layout.values), salt)
            else:
                values, has_row = self._of_side(rows, number, salt, totals)
                if outage := self.unverifiable.get(source):
                    is_sure = has_row & (outage.rows_are_valid and not self.layout.is_aggregated)
                    values[self._is_affected(entries, source) & ~is_sure] = 0
            entries["values"][:, slot] = values
        return entries

    def is_unverifiable(self, entries: Entries) -> Mask:
        """Also for keys that are in no row of this run, as when their only host is down."""
        affected = np.zeros(len(entries), bool)
        for source in self.unverifiable:
            affected |= self._is_affected(entries, source)
        return affected

    def _is_affected(self, entries: Entries, source: str) -> Mask:
        outage = self.unverifiable[source]
        if outage.key is None or outage.values is None:
            return np.ones(len(entries), bool)
        hosts = entries["hosts"][:, self._slot(source)]
        affected: Mask = (hosts == 0) | np.isin(hosts, self._hosts(outage.key, outage.values))
        return affected

    def _slot(self, source: str) -> int:
        """By name, as the order of the sources in the definition may change."""
        return sorted(self.host_keys).index(source)

    def _hosts(self, key: str, column: pa.ChunkedArray) -> NDArray[np.uint32]:
        """32 bits are enough: a collision only delays counting a difference as resolved."""
        fingerprints = self.fingerprinter.of({f"host {key}": column}, len(column))
        return np.maximum(fingerprints.astype(np.uint32), 1)

    def _of_side(
        self, rows: pa.Table, number: int, salt: Fingerprints, totals: Fingerprints | None
    ) -> tuple[Fingerprints, Mask]:
        """One source's values, and whether it has exactly one row for the key."""
        assert isinstance(self.layout, UnmatchedKeys)
        own = range(len(self.layout.keys) + 2 + number, rows.num_columns, len(self.host_keys))
        columns = {rows.field(at).name: rows.column(at) for at in own[:-1]}
        count = rows.column(own[-1])
        if totals is not None:
            columns["repeated"] = pc.if_else(pc.greater(count, 1), totals[number], None)
        # How many rows make up a total is not one of the compared values.
        shown = pc.min_element_wise(count, 1) if self.layout.is_aggregated else count
        values = self.fingerprinter.of(columns | {"rows": shown}, rows.num_rows, salt)
        return values, _as_mask(pc.equal(count, 1))

    def _totals(self, repeated: RepeatedRows, keys: Fingerprints) -> Fingerprints:
        """By source and key, the sum of its rows' fingerprints, so that their order is ignored."""
        count = len(repeated.sides)
        own_keys = self.fingerprinter.of(repeated.keys, count)
        rows = self.fingerprinter.of(repeated.values, count, own_keys)
        totals = np.zeros((len(self.host_keys), len(keys) + 1), np.int64)  # the last: other keys
        places = pc.index_in(own_keys, pa.array(keys)).fill_null(len(keys))
        np.add.at(totals, (repeated.sides.to_numpy(), places.to_numpy()), rows)
        return totals[:, :-1]

    def _of_failing_rows(self, values: pa.Table, salt: Fingerprints) -> Fingerprints:
        """Identical rows are numbered, so that one more of them is a new difference."""
        columns = dict(zip(values.column_names, values.columns, strict=True))
        alike = self.fingerprinter.of(columns, values.num_rows, salt)
        order = np.argsort(alike)
        ordered, numbers = alike[order], np.empty(len(alike), np.int64)
        numbers[order] = np.arange(len(alike)) - np.searchsorted(ordered, ordered)
        return self.fingerprinter.of({"copy": pa.chunked_array([numbers])}, len(alike), alike)


def _as_mask(truth: pa.ChunkedArray) -> Mask:
    return np.asarray(truth.to_numpy(), bool)
