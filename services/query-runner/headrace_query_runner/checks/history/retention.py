"""Deletes what is no longer wanted: a deleted check's history, old tracks, and expired rows."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from headrace_query_runner.checks.history.acceptances import AcceptanceStore
from headrace_query_runner.checks.history.store import TrackStore
from headrace_query_runner.results.kept_rows import KeptRows
from headrace_shared.core.background import repeat, running
from headrace_shared.models.checks.check import Check
from headrace_shared.models.internal.changes import Changes

PURGE_EVERY_SECONDS = 60
PURGE_UNUSED_EVERY_SECONDS = 600
PAUSE_SECONDS = 1
FAILED = "purging_history_failed"


class Retention:
    def __init__(
        self, tracks: TrackStore, acceptances: AcceptanceStore, rows: KeptRows, unused_days: float
    ) -> None:
        self._tracks = tracks
        self._acceptances = acceptances
        self._rows = rows
        self._unused_days = unused_days
        self._keep_days: dict[str, float] = {}
        # Never forgotten, as a run that was in progress may store more afterwards.
        self._deleted: set[str] = set()
        self._is_due = asyncio.Event()

    def apply(self, changes: Changes[Check]) -> None:
        existing = changes.keep_differences_days
        deleted = changes.deleted_ids - existing.keys()
        self._keep_days |= {id: existing.get(id) or 0 for id in {*existing, *deleted}}
        self._deleted = (self._deleted | deleted) - existing.keys()
        self._is_due.set()

    def rows_kept_since(self, check_id: str, now: datetime) -> datetime:
        """A check that the catalog lacks, but has not deleted, may yet be restored."""
        return now - timedelta(days=self._keep_days.get(check_id, self._unused_days))

    async def run_forever(self, catch_up: Callable[[], Awaitable[None]]) -> None:
        """`catch_up` must pass the catalog's latest changes to `apply`."""

        async def purge_and_wait() -> None:
            now = datetime.now(UTC)
            # So that the options of every run that started before `now` are known.
            await catch_up()
            self._is_due.clear()
            await self.purge(now)
            with suppress(TimeoutError):
                async with asyncio.timeout(PURGE_EVERY_SECONDS):
                    await self._is_due.wait()

        async with running(repeat(self._purge_unused, PURGE_UNUSED_EVERY_SECONDS, FAILED)):
            await repeat(purge_and_wait, PAUSE_SECONDS, FAILED)

    async def purge(self, now: datetime) -> None:
        """What must go promptly. It writes only if there is something to delete."""
        for check_id in await self._rows.check_ids():
            await self._rows.delete_started_before(check_id, self.rows_kept_since(check_id, now))
        for check_id in await self._tracks.check_ids() & self._deleted:
            await self._tracks.delete_check(check_id)

    async def _purge_unused(self) -> None:
        now = datetime.now(UTC)
        await self._acceptances.purge(now)
        await self._tracks.purge(now - timedelta(days=self._unused_days))
