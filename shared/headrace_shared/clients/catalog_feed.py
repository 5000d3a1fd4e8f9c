"""Polls the catalog for changed definitions."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import Context
from typing import Any, Generic

from prometheus_client import Gauge

from headrace_shared.core.background import repeat
from headrace_shared.core.identity import Caller
from headrace_shared.models.internal.changes import Changes
from headrace_shared.models.internal.resolved import D

POLL_SECONDS = 1  # most of an idle Headrace's work, but a change must apply within 2 s

_AGE = Gauge(
    "headrace_definitions_age_seconds", "The time since this replica last heard from the catalog."
)


class Follower(Generic[D]):
    """Calls `apply` with all definitions at the start, and then with each change.

    Calls to `apply` never overlap, and requests wait for it: keep it quick. If it raises, it gets
    the same changes again.
    """

    def __init__(
        self,
        changes_since: Callable[[str | None], Awaitable[Changes[D]]],
        apply: Callable[[Changes[D]], Coroutine[Any, Any, None]],
    ) -> None:
        self._changes_since = changes_since
        self._apply = apply
        self._revision: str | None = None
        self._lock = asyncio.Lock()
        self._synced_at = time.monotonic()

    async def follow(self) -> None:
        """While the catalog is down, the service keeps its last definitions."""
        _AGE.set_function(lambda: time.monotonic() - self._synced_at)
        await repeat(self._sync, POLL_SECONDS, "following_the_catalog_failed")

    async def catch_up(self, caller: Caller) -> None:
        """Await this first in a route, so that callers see what they have just saved."""
        if not self._is_at(caller.revision):
            await self._sync(unless_at=caller.revision)

    def _is_at(self, revision: str | None) -> bool:
        return revision is not None and revision == self._revision

    async def _sync(self, unless_at: str | None = None) -> None:
        async with self._lock:
            if not self._is_at(unless_at):
                changes = await self._changes_since(self._revision)
                if not changes.is_empty:
                    # The tasks that it starts must not keep the id or trace of a waiting request.
                    await asyncio.create_task(self._apply(changes), context=Context())
                self._revision, self._synced_at = changes.revision, time.monotonic()
