"""Deletes what is no longer wanted: a deleted check's history, old tracks, and expired rows."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from headrace_query_runner.checks.history.acceptances import AcceptanceStore
from headrace_query_runner.checks.history.store import TrackStore
from headrace_query_runner.results.kept_rows import KeptRows
from headrace_shared.core.background import repeat
from headrace_shared.models.checks.check import Check
from headrace_shared.models.internal.changes import Changes

PURGE_EVERY_SECONDS = 60
PAUSE_SECONDS = 1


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
        days = {id: each or 0 for id, each in existing.items()} | dict.fromkeys(deleted, 0)
        if deleted or any(each < self._keep_days.get(id, 0) for id, each in days.items()):
            self._is_due.set()
        self._keep_days |= days
        self._deleted = (self._deleted | deleted) - existing.keys()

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

        await repeat(purge_and_wait, PAUSE_SECONDS, "purging_history_failed")

    async def purge(self, now: datetime) -> None:
        for check_id in await self._rows.check_ids():
            await self._rows.delete_started_before(check_id, self.rows_kept_since(check_id, now))
        for check_id in await self._tracks.check_ids() & self._deleted:
            await self._tracks.delete_check(check_id)
        await self._acceptances.purge(now)
        await self._tracks.purge(now - timedelta(days=self._unused_days))
