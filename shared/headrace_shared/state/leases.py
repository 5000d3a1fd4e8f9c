"""One owner at a time for a piece of work, however many replicas there are.

The expiry only decides when another replica may take over. Safety comes from the epoch: it rises
with each new owner, and every write by an owner checks it in the same transaction.
"""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn, TypeVar

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from headrace_shared.core.background import logging_failure, stop
from headrace_shared.core.errors import Unavailable
from headrace_shared.core.settings import DEFAULT_LEASE_SECONDS
from headrace_shared.state.database import Database, UtcDateTime

RENEWALS_PER_LEASE = 5
POLLS_PER_LEASE = 10
RELEASE_WITHIN_SECONDS = 2

T = TypeVar("T")


def lease_columns() -> list[sa.Column[object]]:
    """For a service's table of leases. Released migrations call this, so it must not change."""
    return [
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("owner_url", sa.Text, nullable=False),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("expires_at", UtcDateTime, nullable=False),
    ]


@dataclass(frozen=True)
class Lease:
    name: str
    epoch: int


class LeaseLost(Exception):
    """Another replica owns the work now. Stop, and write nothing more."""


class Leases:
    def __init__(
        self,
        database: Database,
        table: sa.Table,
        own_url: str,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        *,
        seconds: float = DEFAULT_LEASE_SECONDS,
    ) -> None:
        self.own_url = own_url
        self.is_shared = database.is_shared
        self.renew_every_seconds = seconds / RENEWALS_PER_LEASE
        self.poll_every_seconds = seconds / POLLS_PER_LEASE
        self._database = database
        self._table = table
        self._seconds = seconds
        self._clock = clock
        self._expiries: dict[Lease, datetime] = {}

    async def acquire(self, name: str) -> Lease | None:
        """None while another replica holds it. This replica's own lease gets a new epoch."""
        row, ours = self._table.c, {"owner_url": self.own_url, "expires_at": self._expiry()}
        is_free = (row.expires_at <= self._clock()) | (row.owner_url == self.own_url)
        take = (
            self._database.insert(self._table)
            .values(name=name, epoch=1, **ours)
            .on_conflict_do_update(
                index_elements=["name"],
                set_={**ours, "epoch": row.epoch + 1},
                where=is_free if self.is_shared else None,
            )
        )
        async with self._database.write() as connection:
            epoch = await connection.scalar(take.returning(row.epoch))
        return None if epoch is None else Lease(name, epoch)

    async def run_under(self, lease: Lease, work: Coroutine[Any, Any, T]) -> T:
        """Renews the lease while the work lasts, and releases it once the work has ended.

        If the lease is lost, the work is cancelled and `LeaseLost` is raised.
        """
        working = asyncio.create_task(work)
        renewing = asyncio.create_task(self._keep_renewing(lease))
        try:
            await asyncio.wait([working, renewing], return_when=asyncio.FIRST_COMPLETED)
            return working.result() if working.done() else renewing.result()
        finally:
            try:
                await stop(working)
            finally:
                await stop(renewing)
            with suppress(Unavailable, TimeoutError):  # it then expires by itself
                async with asyncio.timeout(RELEASE_WITHIN_SECONDS):
                    await self.release(lease)

    async def run_whenever_held(
        self, name: str, work: Callable[[], Coroutine[Any, Any, object]], held: Lease | None = None
    ) -> NoReturn:
        """Starts the work each time this replica gets the lease. Pass `held` if it has it now."""
        while True:
            with logging_failure("leased_work_failed"), suppress(LeaseLost):
                if lease := held or await self.acquire(name):
                    await self.run_under(lease, work())
            held = None
            await asyncio.sleep(self.poll_every_seconds)

    async def is_held(self, lease: Lease) -> bool:
        """Queries the database only if the lease may have expired, as after a long pause."""
        now = self._clock()
        is_unexpired = not self.is_shared or now < self._expiries.get(lease, now)
        return is_unexpired or await self.renew(lease)

    async def renew(self, lease: Lease) -> bool:
        """False if it has been lost."""
        expiry = self._expiry()
        extend = self._table.update().where(self._row_of(lease)).values(expires_at=expiry)
        async with self._database.write() as connection:
            is_held = (await connection.execute(extend)).rowcount == 1
        if is_held:
            self._expiries[lease] = expiry
        return is_held

    async def release(self, lease: Lease) -> None:
        self._expiries.pop(lease, None)
        expire = self._table.update().where(self._row_of(lease)).values(expires_at=self._clock())
        async with self._database.write() as connection:
            await connection.execute(expire)

    async def check(self, connection: AsyncConnection, lease: Lease) -> None:
        """Call it inside a write. No other replica can take over before that write has ended."""
        held = sa.select(self._table.c.name).where(self._row_of(lease)).with_for_update(read=True)
        if await connection.scalar(held) is None:
            raise LeaseLost(lease.name)

    async def owner_urls(self, name_prefix: str = "") -> dict[str, str]:
        """The owner of each held lease, by its name. Empty when there can be no other replica."""
        if not self.is_shared:
            return {}
        row = self._table.c
        held = sa.select(row.name, row.owner_url).where(
            row.name.startswith(name_prefix), row.expires_at > self._clock()
        )
        async with self._database.read() as connection:
            return {each.name: each.owner_url for each in await connection.execute(held)}

    async def _keep_renewing(self, lease: Lease) -> NoReturn:
        while True:
            await asyncio.sleep(self.renew_every_seconds)
            with suppress(Unavailable):  # the work goes on, since each of its writes is checked
                if self.is_shared and not await self.renew(lease):
                    raise LeaseLost(lease.name)

    def _row_of(self, lease: Lease) -> sa.ColumnElement[bool]:
        return (self._table.c.name == lease.name) & (self._table.c.epoch == lease.epoch)

    def _expiry(self) -> datetime:
        return self._clock() + timedelta(seconds=self._seconds)
