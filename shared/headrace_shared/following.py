"""How a service follows the catalog's changes."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

import structlog

from headrace_shared.catalog_client import CatalogClient
from headrace_shared.errors import Unavailable
from headrace_shared.identity import Caller

POLL_SECONDS = 1  # most of what an idle Headrace does. A change must be followed within 2 s

T = TypeVar("T")

log = structlog.get_logger()


class Follower(Generic[T]):
    """Hands `apply` what `fetch` gives, at the start and after each change in the catalog.

    Calls to `apply` never overlap. Most bring nothing new, and requests wait for it: keep it quick.
    """

    def __init__(
        self,
        catalog: CatalogClient,
        fetch: Callable[[], Awaitable[T]],
        apply: Callable[[T], Awaitable[None]],
    ) -> None:
        self._catalog = catalog
        self._fetch = fetch
        self._apply = apply
        self._revision: int | None = None
        self._turn = asyncio.Lock()

    async def follow(self) -> None:
        while True:
            try:
                await self._sync()
            except Unavailable:
                pass  # work goes on by the last definitions until the catalog is back
            except Exception:
                log.exception("following_the_catalog_failed")
            await asyncio.sleep(POLL_SECONDS)

    async def catch_up(self, caller: Caller) -> None:
        """Await this first in a route, so that callers see what they have just saved."""
        if self._revision is None or caller.revision is None or self._revision < caller.revision:
            await self._sync()

    async def _sync(self) -> None:
        async with self._turn:
            revision = await self._catalog.revision()
            if revision != self._revision:
                await self._apply(await self._fetch())
                self._revision = revision
