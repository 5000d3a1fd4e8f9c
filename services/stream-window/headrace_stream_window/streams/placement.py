"""Which replica consumes a stream. One that has an owner stays, since a move costs its window."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

import sqlalchemy as sa

from headrace_shared.state.database import Database
from headrace_shared.state.leases import Lease, Leases
from headrace_stream_window.storage.tables import leases as lease_table

_PRESENCE = "replica "  # a replica shows that it is alive by a lease on its own URL


def place(
    stream_ids: Iterable[str], owners: Mapping[str, str], replicas: set[str]
) -> dict[str, str]:
    """Each stream's owner or, for one without, the least busy replica. All replicas agree."""
    loads, placed = Counter(owners.values()), {}
    for stream_id in sorted(stream_ids):
        placed[stream_id] = owners.get(stream_id) or min(
            replicas, key=lambda url: (loads[url], url)
        )
        loads[placed[stream_id]] += stream_id not in owners
    return placed


class Placement:
    def __init__(self, database: Database, leases: Leases, own_url: str) -> None:
        self._database = database
        self._leases = leases
        self._own_url = own_url
        self._presence: Lease | None = None

    async def announce(self) -> None:
        if self._database.is_shared:
            self._presence = await self._leases.acquire(_PRESENCE + self._own_url)

    async def withdraw(self) -> None:
        if self._presence:
            await self._leases.release(self._presence)

    async def elsewhere(self, stream_ids: Iterable[str], *, if_unowned: bool) -> dict[str, str]:
        """The URL for each that another replica owns or, with `if_unowned`, ought to take."""
        if not self._database.is_shared:
            return {}
        row = lease_table.c
        held = sa.select(row.name, row.owner_url).where(row.expires_at > datetime.now(UTC))
        async with self._database.read() as connection:
            owners = {each.name: each.owner_url for each in await connection.execute(held)}
        present = {owners.pop(name) for name in list(owners) if name.startswith(_PRESENCE)}
        return {
            stream_id: url
            for stream_id, url in place(stream_ids, owners, present | {self._own_url}).items()
            if url != self._own_url and (if_unowned or stream_id in owners)
        }
