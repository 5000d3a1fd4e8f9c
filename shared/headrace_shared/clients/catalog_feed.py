"""How a service follows the catalog's changes."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic

from headrace_shared.core.background import repeat
from headrace_shared.core.identity import Caller
from headrace_shared.models.internal.changes import Changes
from headrace_shared.models.internal.resolved import D

POLL_SECONDS = 1  # most of what an idle Headrace does. A change must be followed within 2 s


class Follower(Generic[D]):
    """Hands `apply` everything at the start, and from then on what has changed.

    Calls to `apply` never overlap, and requests wait for it: keep it quick. If it raises, it gets
    the same changes again.
    """

    def __init__(
        self,
        changes_since: Callable[[str | None], Awaitable[Changes[D]]],
        apply: Callable[[Changes[D]], Awaitable[None]],
    ) -> None:
        self._changes_since = changes_since
        self._apply = apply
        self._revision: str | None = None
        self._turn = asyncio.Lock()

    async def follow(self) -> None:
        """While the catalog is away, work goes on by the last definitions."""

        async def sync_in_turn() -> None:
            async with self._turn:
                await self._sync()

        await repeat(sync_in_turn, POLL_SECONDS, "following_the_catalog_failed")

    async def catch_up(self, caller: Caller) -> None:
        """Await this first in a route, so that callers see what they have just saved."""
        if not self._is_at(caller.revision):
            async with self._turn:
                if not self._is_at(caller.revision):
                    await self._sync()

    def _is_at(self, revision: str | None) -> bool:
        return revision is not None and revision == self._revision

    async def _sync(self) -> None:
        changes = await self._changes_since(self._revision)
        if not changes.is_empty:
            await self._apply(changes)
        self._revision = changes.revision
