"""One run's view of its check's history: it labels the run's differences, and counts them."""

import asyncio
import threading
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from headrace_query_runner.checks.history.differences import (
    Differences,
    Entries,
    Sightings,
    after_overtaken_run,
    after_run,
)
from headrace_query_runner.checks.history.entries import EntryReader
from headrace_query_runner.checks.history.fingerprints import FINGERPRINT_END
from headrace_query_runner.checks.rows.repeated import RepeatedRows
from headrace_shared.models.checks.compare import Comparison
from headrace_shared.rows import distinct_names

CHANGE = "change"
CHANGES = ("new", "persisting", "accepted")
"""In the order of a check's rows. Null comes last."""
_NEW, _PERSISTING, _ACCEPTED, _NOT_KNOWN, _NO_DIFFERENCE = range(5)
_LABELS = pa.array([*CHANGES, None, None], pa.string())
_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Past:
    """What a run starts from."""

    known: Differences
    accepted: Differences
    limit: int
    """How many differences are remembered."""
    as_of: datetime
    """When this run's rows were read. For a retry, that may be before it started."""
    scheduled_at: datetime | None
    """When this run started, if a schedule started it."""


def microseconds(moment: datetime | None) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1) if moment else 0


class RunHistory:
    """Get one from `History.open`, call `label` for all the differences, and then `finish`."""

    def __init__(self, reader: EntryReader, past: Past | None) -> None:
        """Without a `past`, as for an unsaved check, every difference is new."""
        self.reader = reader
        self.past = past
        self.is_finished = False
        """Whether it has been shown every difference, so that there is something to store."""
        self.key_positions = reader.key_columns(reader.layout.keys)
        """Where each key is among the columns that `label` was given."""
        self.digest = 0
        """See `LiveRun.differences_digest`."""
        self._counts = np.zeros(len(_LABELS), np.int64)
        self._by_scheduled_at: Counter[int] = Counter()
        self._lock = threading.Lock()
        self._seen: list[Entries] = []
        self._cutoff = FINGERPRINT_END
        if past:
            self._known = Sightings(past.known)
            # Nobody has accepted values that an outage hid.
            self._accepted = Sightings(past.accepted, unknown_matches=False)

    def label(self, unmatched: pa.Table, repeated: RepeatedRows | None = None) -> pa.Table:
        """Appends `change`. It blocks. All the rows with one key must come in the same call."""
        is_difference = self.reader.is_difference(unmatched)
        changes = np.where(is_difference, _NEW, _NO_DIFFERENCE).astype(np.int8)
        entries = None
        if self.past and is_difference.any():
            rows = unmatched if is_difference.all() else unmatched.filter(is_difference)
            entries = self.reader.read(rows, repeated)
        with self._lock:
            self.key_positions = self.reader.key_columns(unmatched.column_names)
            if self.past and entries is not None:
                changes[is_difference] = self._changes(entries, self.past)
            self._counts += np.bincount(changes, minlength=len(_LABELS))
        names = distinct_names(unmatched.column_names, reserved=[CHANGE])
        return unmatched.rename_columns(names).append_column(CHANGE, _LABELS.take(changes))

    async def finish(self, comparison: Comparison) -> Comparison:
        """Adds the four counts, and settles the verdict if every difference is accepted.

        So apply any other cause of `mismatch`, such as too few rows, afterwards. A count that is
        not certain stays null. The history is stored once the run has its rows, so a run that
        fails or is cancelled after this call leaves no trace.
        """
        new, persisting, accepted, not_known, _ = self._counts.tolist()
        total = comparison.different + comparison.missing + comparison.duplicate_keys
        if new + persisting + accepted + not_known != total:
            return comparison
        self.is_finished = True
        resolved = await asyncio.to_thread(self._resolved)
        settled: dict[str, object] = {"accepted": accepted, "resolved": resolved}
        if not not_known:
            settled |= {"new": new, "persisting": persisting}
        if accepted and accepted == total:
            settled["verdict"] = "inconclusive" if self.reader.unverifiable else "match"
        return comparison.model_copy(update=settled)

    @property
    def first_scheduled(self) -> dict[datetime, int]:
        """See `LiveRun.first_scheduled`."""
        counts = self._by_scheduled_at.items()
        return {_EPOCH + timedelta(microseconds=at): count for at, count in counts}

    def remembered_after(self, known: Differences, *, is_overtaken: bool) -> Differences:
        """`known` is what is stored now. Another run may have changed it since this one began."""
        assert self.past
        seen = self._seen_so_far(self.past)
        is_scheduled = self.past.scheduled_at is not None
        if is_overtaken:
            return after_overtaken_run(known, seen, is_scheduled=is_scheduled)
        hidden = self.reader.is_unverifiable(known.entries)
        is_complete = not self.reader.unverifiable
        after = after_run(known, seen, hidden, is_complete=is_complete, is_scheduled=is_scheduled)
        return after.limited_to(self.past.limit)

    def changed_acceptances(self) -> dict[int, Entries]:
        """What is still accepted, for each key with a difference that has changed or is gone."""
        entries = self._accepted.earlier.entries
        is_hidden = self._accepted.hidden(self.reader.is_unverifiable(entries))
        is_left = self._accepted.is_unchanged | is_hidden
        keys, left = np.unique(entries["key"][~is_left]), entries[is_left]
        starts, ends = np.searchsorted(left["key"], keys), np.searchsorted(left["key"], keys + 1)
        return {int(key): left[a:b] for key, a, b in zip(keys, starts, ends, strict=True)}

    def _changes(self, entries: Entries, past: Past) -> np.typing.NDArray[np.int8]:
        before, had_key = self._known.add(entries)
        is_accepted = self._accepted.add(entries)[0] >= 0
        may_be_forgotten = ~had_key & (entries["key"] >= past.known.cutoff)
        entries["seen_at"] = microseconds(past.as_of)
        if past.scheduled_at:
            times = np.zeros(len(entries), np.int64)
            times[before >= 0] = past.known.entries["scheduled_at"][before[before >= 0]]
            times[times == 0] = microseconds(past.scheduled_at)
            # So that the end of an acceptance is news to the schedule.
            entries["scheduled_at"] = np.where(is_accepted, 0, times)
            self._count_for_schedule(entries.compress(~is_accepted))
        self._seen.append(entries.compress(entries["key"] < self._cutoff))
        if sum(map(len, self._seen)) > past.limit * 3 // 2:
            self._seen_so_far(past)
        cases = [is_accepted, before >= 0, may_be_forgotten]
        return np.select(cases, [_ACCEPTED, _PERSISTING, _NOT_KNOWN], _NEW).astype(np.int8)

    def _count_for_schedule(self, entries: Entries) -> None:
        times, counts = np.unique(entries["scheduled_at"], return_counts=True)
        self._by_scheduled_at.update(dict(zip(times.tolist(), counts.tolist(), strict=True)))
        # Weighted by source, so that it matters which of them lacks a key.
        for number, total in enumerate(entries["values"].sum(axis=0).tolist()):
            self.digest = (self.digest + total * (2 * number + 1)) % FINGERPRINT_END

    def _seen_so_far(self, past: Past) -> Differences:
        """Drops those past the limit."""
        entries = np.concatenate([past.known.entries[:0], *self._seen])
        self._seen.clear()
        seen = Differences.of(entries, past.known.keys_repeat, self._cutoff).limited_to(past.limit)
        self._seen, self._cutoff = [seen.entries], seen.cutoff
        return seen

    def _resolved(self) -> int | None:
        if not self.past:
            return 0
        if not self.past.known.is_whole:
            return None
        return self._known.resolved(self.reader.is_unverifiable(self.past.known.entries))
