"""Reads a rollup from the stored partials and the minutes that are still in memory."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar
from weakref import WeakValueDictionary

from headrace_stream_window.rollups.measures import has_sketch
from headrace_stream_window.rollups.merge import RollupResult, roll_up
from headrace_stream_window.rollups.minute import Minute
from headrace_stream_window.rollups.plan import Plan
from headrace_stream_window.rollups.steps import Steps
from headrace_stream_window.storage.store import Origin, Storage
from headrace_stream_window.streams.snapshot import Snapshot

READS_AT_ONCE = 3  # each may hold a day of partials in memory

T = TypeVar("T")


class RollupReader:
    """Each user gets one read at a time, so one user's long reads cannot block the others."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._slots = asyncio.Semaphore(READS_AT_ONCE)
        self._slots_by_user = WeakValueDictionary[str, asyncio.Lock]()
        # A cancelled read still occupies its thread, so avoid the default pool, which saving uses.
        self._threads = ThreadPoolExecutor(READS_AT_ONCE, "rollup-read")

    async def read(
        self,
        origin: Origin,
        snapshot: Snapshot,
        plan: Plan,
        steps: Steps,
        user: str,
        first_minute: Minute | None = None,
    ) -> RollupResult:
        """A minute saved after `snapshot` was taken is in both places, and is counted once."""
        rest = replace(steps, first=steps.first + 1) if first_minute else steps
        minutes = [each for each in snapshot.minutes if rest.first <= each.number < rest.end]
        minutes += [first_minute] if first_minute else []
        async with self._slots_by_user.setdefault(user, asyncio.Lock()), self._slots:
            partials = await self._in_thread(
                lambda: [minute.partial(plan, steps.now) for minute in minutes]
            )
            fresh = {partial.id: partial for partial in partials if partial}
            stored = await self._storage.partials(origin, plan.name, rest)
            stored = [partial for partial in stored if partial.id not in fresh]
            has_sketches = any(has_sketch(each.measure) for each in plan.measures.values())
            merging = steps.to_be_merged([*stored, *fresh.values()])
            # A sampled minute also has sketches for its margins.
            if ids := {each.id for each in merging if has_sketches or each.one_in > 1}:
                stored = await self._storage.with_sketches(origin, plan, stored, ids)
            return await self._in_thread(lambda: roll_up(plan, [*stored, *fresh.values()], steps))

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)
