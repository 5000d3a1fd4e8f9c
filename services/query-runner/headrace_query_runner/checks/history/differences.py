"""Differences as fingerprints, and how those of one run relate to those of the run before."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from headrace_query_runner.checks.history.fingerprints import FINGERPRINT_END, Fingerprints

Entries = NDArray[np.void]
Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]


def entry_type(sources: int) -> np.dtype[np.void]:
    """One difference. Entries are stored in this form, so a change here needs a migration."""
    return np.dtype(
        [
            ("key", "<i8"),
            # For each source. 0 while an outage hides its values.
            ("values", "<i8", (sources,)),
            # For each source, the key column that identifies a row's host. 0 if none does.
            ("hosts", "<u4", (sources,)),
            # In microseconds, the first run that showed it.
            ("seen_at", "<i8"),
            # The first scheduled run that showed it since it was last accepted, or 0.
            ("scheduled_at", "<i8"),
            # Whether it is kept from an earlier run, because the latest could not verify it.
            ("is_carried", "?"),
        ]
    )


@dataclass(frozen=True)
class Differences:
    entries: Entries
    """In the order of `key`."""
    keys_repeat: bool
    """If so, there is one source, and each row is a difference with `values` of its own."""
    cutoff: int = FINGERPRINT_END
    """Differences with a `key` from here on may have been left out, as there were too many."""

    @classmethod
    def of(cls, entries: Entries, keys_repeat: bool, cutoff: int = FINGERPRINT_END) -> Self:
        if keys_repeat:  # whatever order the rows came in, so that nothing is stored twice
            order = np.lexsort((entries["values"][:, 0], entries["key"]))
        else:
            order = np.argsort(entries["key"])
        return cls(entries.take(order), keys_repeat, cutoff)

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def is_whole(self) -> bool:
        return self.cutoff == FINGERPRINT_END

    def limited_to(self, count: int) -> Self:
        """Keeps the lowest keys, so that each run keeps the same ones."""
        if len(self) <= count:
            return self
        first_dropped = int(self._keys[count])
        kept = self.entries[: np.searchsorted(self._keys, first_dropped)].copy()
        return type(self)(kept, self.keys_repeat, min(self.cutoff, first_dropped))

    def find_keys(self, keys: Fingerprints) -> Positions:
        """The first entry with each key, or -1."""
        return _find(self._keys, keys)

    def find(self, others: Entries, *, unknown_matches: bool = True) -> Positions:
        """The entry that is the same difference as each of these, or -1.

        A source that an outage hides in `others` is ignored. So is one that was hidden here, if
        `unknown_matches`.
        """
        if not len(self):
            return np.full(len(others), -1)
        if self.keys_repeat:
            order, values = self._by_values
            found = _find(values, others["values"][:, 0])
            return np.where(found >= 0, order[found], -1)
        found = self.find_keys(others["key"])
        own, theirs = self.entries["values"][found], others["values"]
        same = (own == theirs) | (theirs == 0) | ((own == 0) & unknown_matches)
        return np.where(same.all(axis=1), found, -1)

    @cached_property
    def _keys(self) -> Fingerprints:
        return np.ascontiguousarray(self.entries["key"])

    @cached_property
    def _by_values(self) -> tuple[Positions, Fingerprints]:
        values = self.entries["values"][:, 0]
        order = np.argsort(values)
        return order, values[order]


class Sightings:
    """What a run has seen of some earlier differences."""

    def __init__(self, earlier: Differences, *, unknown_matches: bool = True) -> None:
        self.earlier = earlier
        self.is_unchanged = np.zeros(len(earlier), bool)
        self._unknown_matches = unknown_matches
        self._rows_by_key = np.zeros(len(earlier), np.int64)  # at each key's first entry

    def add(self, entries: Entries) -> tuple[Positions, Mask]:
        """For each entry, the earlier one that it repeats or -1, and whether its key was there."""
        same = self.earlier.find(entries, unknown_matches=self._unknown_matches)
        keys = self.earlier.find_keys(entries["key"])
        self.is_unchanged[same[same >= 0]] = True
        np.add.at(self._rows_by_key, keys[keys >= 0], 1)
        return same, keys >= 0

    def hidden(self, is_unverifiable: Mask) -> Mask:
        """The earlier differences that the run did not show, and that may still be there."""
        is_replaced = (self._rows_by_key > 0) & (not self.earlier.keys_repeat)
        return is_unverifiable & ~self.is_unchanged & ~is_replaced

    def resolved(self, is_unverifiable: Mask) -> int:
        """A difference whose values have changed is replaced, and not resolved."""
        _, firsts, before = np.unique(self.earlier.entries["key"], True, return_counts=True)
        fewer = np.maximum(before - self._rows_by_key[firsts], 0)
        return int(fewer[~is_unverifiable[firsts]].sum())


def after_run(
    known: Differences,
    seen: Differences,
    is_unverifiable: Mask,
    *,
    is_complete: bool,
    is_scheduled: bool,
) -> Differences:
    """What to remember once a run has shown `seen`. The mask is for the entries of `known`."""
    sightings, entries = Sightings(known), seen.entries.copy()
    found, _ = sightings.add(entries)
    again = found >= 0
    before, now = known.entries.take(found[again]), entries.compress(again)
    is_revealed = ((before["values"] == 0) & (now["values"] != 0)).any(axis=1)
    entries["values"][again] = np.where(now["values"] != 0, now["values"], before["values"])
    entries["seen_at"][again] = np.where(is_revealed, now["seen_at"], before["seen_at"])
    if not is_scheduled:
        entries["scheduled_at"][again] = before["scheduled_at"]
    # Past the cutoff, the run may have shown the key with other values.
    is_kept = sightings.hidden(is_unverifiable) & (known.entries["key"] < seen.cutoff)
    carried = known.entries.compress(is_kept)
    carried["is_carried"] = True
    cutoff = seen.cutoff if is_complete else min(seen.cutoff, known.cutoff)
    if not len(carried):
        return Differences(entries, seen.keys_repeat, cutoff)
    return Differences.of(np.concatenate([entries, carried]), seen.keys_repeat, cutoff)


def after_overtaken_run(
    known: Differences, seen: Differences, *, is_scheduled: bool
) -> Differences:
    """`known` is from a later run, so it only learns which differences the schedule has seen."""
    if not is_scheduled:
        return known
    entries, found = known.entries.copy(), known.find(seen.entries)
    entries["scheduled_at"][found[found >= 0]] = seen.entries["scheduled_at"][found >= 0]
    return Differences(entries, known.keys_repeat, known.cutoff)


def _find(ordered: Fingerprints, wanted: Fingerprints) -> Positions:
    if not len(ordered):
        return np.full(len(wanted), -1)
    order = np.argsort(wanted)  # searching in order is several times faster
    found = np.empty(len(wanted), np.intp)
    found[order] = np.minimum(np.searchsorted(ordered, wanted[order]), len(ordered) - 1)
    return np.where(ordered[found] == wanted, found, -1)
