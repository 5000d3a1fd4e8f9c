"""Gives each run of a saved check its history, and stores what the run found."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from headrace_query_runner.checks.history.acceptances import AcceptanceStore, InForce
from headrace_query_runner.checks.history.differences import Differences, entry_type
from headrace_query_runner.checks.history.entries import EntryReader, FailingRows, UnmatchedKeys
from headrace_query_runner.checks.history.fingerprints import Fingerprinter
from headrace_query_runner.checks.history.run_history import Past, RunHistory
from headrace_query_runner.checks.history.store import ShownRun, StoredTrack, TrackStore
from headrace_query_runner.checks.history.tracks import Track
from headrace_query_runner.checks.history.written_keys import KeyColumn
from headrace_query_runner.checks.unverifiable_keys import UnverifiableKeys, host_key_of
from headrace_query_runner.results.kept_rows import KeptRows
from headrace_query_runner.runs.live import LiveRun, RunPlan
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.core.errors import Unavailable
from headrace_shared.core.identity import SYSTEM
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.internal.resolved import ResolvedCheck
from headrace_shared.models.runs import RunRequest
from headrace_shared.rows import type_name

# A difference has a fingerprint for each source.
MAX_FINGERPRINTS = 2_000_000

_NOT_READ = Notice(
    Code.HISTORY_UNAVAILABLE,
    "Headrace could not read its own database, so it cannot say which differences are new or "
    "accepted. Run the check again shortly.",
)
_NOT_STORED = Notice(
    Code.HISTORY_UNAVAILABLE,
    "Headrace could not write to its own database, so it will not remember this run's differences.",
)
_NOT_KEPT = Notice(
    Code.HISTORY_UNAVAILABLE,
    "Headrace could not write to its own database, so this run's rows are only in memory.",
)
_RESTARTED = Notice(
    Code.HISTORY_RESTARTED,
    "The check's sources, keys, values or condition have changed, or HEADRACE_SERVICE_KEY has. So "
    "every difference is new, and earlier acceptances have ended.",
)


@dataclass
class _Tracked:
    """A run in progress. All but `track` is set once it has opened its history."""

    track: Track
    history: RunHistory | None = None
    stored: StoredTrack | None = None
    accepted: InForce | None = None
    notice: Notice | None = None


class History:
    def __init__(
        self,
        settings: QueryRunnerSettings,
        tracks: TrackStore,
        acceptances: AcceptanceStore,
        rows: KeptRows,
    ) -> None:
        self._settings = settings
        self._tracks = tracks
        self._acceptances = acceptances
        self._rows = rows
        self._running: dict[LiveRun, _Tracked] = {}

    def tracked(
        self, plan: RunPlan, resolved: ResolvedCheck, request: RunRequest, now: datetime
    ) -> RunPlan:
        """The same plan, whose run may `open` its history, and stores it on ending with rows."""
        if resolved.id is None:
            return plan

        async def execute(run: LiveRun) -> pa.Table:
            tracked = _Tracked(Track.of(resolved, request, now, self._settings))
            self._running[run] = tracked
            try:
                rows = await plan.execute(run)
            finally:
                del self._running[run]
            if tracked.notice:
                run.add_notices(tracked.notice)
            if resolved.check.keep_differences_days and run.record.comparison:
                try:
                    await self._rows.put(run.record, tracked.track.basis.check_id, rows)
                except Unavailable:
                    run.add_notices(_NOT_KEPT)
            try:
                await self._store(tracked, run, rows.schema)
            except Unavailable:
                run.add_notices(_NOT_STORED)
            return rows

        return replace(plan, execute=execute, check_id=resolved.id)

    async def open(
        self,
        run: LiveRun,
        resolved: ResolvedCheck,
        unverifiable: Mapping[str, UnverifiableKeys],
        layout: FailingRows | None = None,
    ) -> RunHistory:
        """Without a `layout`, the rows are a comparison's, with the sources in `resolved`'s order.

        `unverifiable` has each incomplete source. It is read at each use, so it may still grow.
        """
        compare = resolved.check.compare
        if layout is None:
            assert compare
            shape: FailingRows | UnmatchedKeys = UnmatchedKeys(
                compare.keys, is_aggregated=not compare.expects_one_row_a_key
            )
        else:
            shape = layout
        host_keys = {
            name: await asyncio.to_thread(host_key_of, source, shape.keys)
            for name, source in resolved.sources.items()
        }
        if not (tracked := self._running.get(run)):
            return RunHistory(EntryReader(Fingerprinter(b""), shape, host_keys, unverifiable), None)
        reader = EntryReader(tracked.track.basis.fingerprinter, shape, host_keys, unverifiable)
        tracked.history = RunHistory(reader, await self._past(tracked, run))
        return tracked.history

    async def _past(self, tracked: _Tracked, run: LiveRun) -> Past:
        track, record = tracked.track, run.record
        limit = MAX_FINGERPRINTS // max(track.basis.sources, 2)
        scheduled_at = record.started_at if record.author == SYSTEM.user else None
        try:
            stored = await self._tracks.load(track.id, track.basis)
            accepted = await self._acceptances.in_force(track, datetime.now(UTC))
            # A retry that reuses rows is no more recent than they are.
            reused = (
                await self._tracks.find_run(track.basis, record.retry_of) if run.earlier else None
            )
            if not stored.version and await self._tracks.has_other_basis(track.basis):
                tracked.notice = _RESTARTED
        except Unavailable:
            tracked.notice = _NOT_READ
            entries = np.zeros(0, entry_type(track.basis.sources))
            forgotten = Differences(entries, track.basis.keys_repeat, cutoff=0)
            return Past(forgotten, forgotten, 0, record.started_at, scheduled_at)
        tracked.stored, tracked.accepted = stored, accepted
        as_of = reused.as_of if reused else record.started_at
        return Past(stored.known, accepted.differences, limit, as_of, scheduled_at)

    async def _store(self, tracked: _Tracked, run: LiveRun, schema: pa.Schema) -> None:
        history, stored, accepted = tracked.history, tracked.stored, tracked.accepted
        if not (history and history.past and history.is_finished):
            return
        run.first_scheduled, run.differences_digest = history.first_scheduled, history.digest
        if not (stored and accepted):
            return
        track, past = tracked.track, history.past
        key_columns = [
            KeyColumn(name=name, column=schema.names[at], type=type_name(schema.types[at]))
            for name, at in history.key_positions.items()
        ]
        shown = ShownRun(run.record.id, track.id, past.as_of, run.connection_ids, key_columns)
        is_scheduled = past.scheduled_at is not None
        changed = history.changed_acceptances()
        still_accepted = {accepted.ids_by_key[key]: left for key, left in changed.items()}
        while True:  # until no other run is saved in between
            is_overtaken = stored.as_of is not None and stored.as_of > past.as_of
            known = await asyncio.to_thread(
                history.remembered_after, stored.known, is_overtaken=is_overtaken
            )
            left = {} if is_overtaken else still_accepted
            if await self._tracks.save(
                track, stored, known, shown, left, is_scheduled=is_scheduled
            ):
                break
            stored = await self._tracks.load(track.id, track.basis)
        if not (known.is_whole and past.known.is_whole):
            cause = (
                f"A run of this check had more than the {past.limit:,} differences that Headrace "
                "remembers. Where it cannot tell, `change` and the counts of changes are null."
            )
            run.add_notices(Notice(Code.HISTORY_FULL, cause))
