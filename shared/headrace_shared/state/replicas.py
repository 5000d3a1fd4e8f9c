"""Which replicas of a service are alive. Each holds a presence lease, named for its URL."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from headrace_shared.core.background import running
from headrace_shared.state.leases import Leases

PRESENCE_PREFIX = "replica "


class Replicas:
    """On SQLite a service has one process, so nothing here touches the database."""

    def __init__(self, leases: Leases) -> None:
        self.leases = leases
        self.own_url = leases.own_url
        self.are_several = leases.is_shared

    @asynccontextmanager
    async def joined(self) -> AsyncIterator[None]:
        """The other replicas see this one as alive from the start of the block to its end."""
        name, jobs = PRESENCE_PREFIX + self.own_url, []
        if self.are_several:
            lease = await self.leases.acquire(name)
            jobs = [self.leases.run_whenever_held(name, asyncio.Event().wait, lease)]
        async with running(*jobs):
            yield

    async def other_urls(self) -> set[str]:
        owners = await self.leases.owner_urls(PRESENCE_PREFIX)
        return set(owners.values()) - {self.own_url}

    async def is_another_alive_at(self, url: str) -> bool:
        return url != self.own_url and url in await self.other_urls()

    async def work_owner_urls(self) -> dict[str, str]:
        """The owner of every held lease other than a presence lease, by the lease's name."""
        owners = await self.leases.owner_urls()
        return {name: url for name, url in owners.items() if not name.startswith(PRESENCE_PREFIX)}
