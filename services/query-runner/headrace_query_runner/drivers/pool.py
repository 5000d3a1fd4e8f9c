"""One pool of open connections to all hosts, with a single cap on their number."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from headrace_shared.core.fair_semaphore import FairSemaphore

GRACE_SECONDS = 5
"""How long a server may take to reset a connection, or to stop its query and let it go."""
TRUSTED_IDLE_SECONDS = 5
"""After this long idle, a connection is pinged before reuse: a firewall may have dropped it."""


class Poolable(Protocol):
    @property
    def is_open(self) -> bool:
        """False once the server is known to have hung up."""

    async def ping(self) -> None: ...

    async def reset(self) -> None:
        """Clears all state of the last run. If it raises, the connection is closed."""

    async def close(self) -> None:
        """Stops any running query on the server. Must free the socket even when cancelled."""


P = TypeVar("P", bound=Poolable)


@dataclass(eq=False)
class _Idle(Generic[P]):
    key: Hashable
    group: Hashable
    session: P
    since: float
    resetting: asyncio.Task[bool]


class Pool:
    """When the pool is full, the connection that has been idle longest is closed to make room."""

    def __init__(self, max_connections: int, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        # `_slots` counts callers and `_open_count` counts connections. So whenever a caller waits
        # to open one, another is idle or closing. One slot is kept for a user who holds none.
        self._slots = FairSemaphore(max_connections - 1)
        self._open_count = asyncio.Semaphore(max_connections)
        self._oldest_first: dict[_Idle[Any], None] = {}
        self._by_key: dict[Hashable, list[_Idle[Any]]] = {}
        self._closing: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def lease(
        self, key: Hashable | None, dial: Callable[[], Awaitable[P]], group: Hashable = None
    ) -> AsyncIterator[P]:
        """`key` is everything that `dial` depends on, secrets included. None disables reuse.

        The connection is reset or closed in the background afterwards. `group` is for
        `close_idle_of`.
        """
        async with self._slots.take():
            session: P = await self._reuse(key) or await self._dial(dial)
            try:
                yield session
            except BaseException:
                self._close_later(session)
                raise
            if key is None:
                self._close_later(session)
            else:
                self._keep(key, group, session)

    async def close_idle(self) -> None:
        """Runs for the life of the service."""
        while True:
            await asyncio.sleep(self._idle_seconds / 4)
            oldest_kept = time.monotonic() - self._idle_seconds
            for idle in [idle for idle in self._oldest_first if idle.since < oldest_kept]:
                self._evict(idle)

    def close_idle_of(self, group: Hashable) -> None:
        for idle in [idle for idle in self._oldest_first if idle.group == group]:
            self._evict(idle)

    async def close(self) -> None:
        for idle in list(self._oldest_first):
            self._evict(idle)
        await asyncio.gather(*self._closing)

    async def _reuse(self, key: Hashable) -> Any:
        if key not in self._by_key:
            return None
        idle = self._by_key[key][-1]
        self._forget(idle)
        is_alive = False
        try:
            is_alive = await asyncio.shield(idle.resetting) and await _is_alive(idle)
        finally:
            if not is_alive:
                self._close_later(idle.session, idle.resetting)
        return idle.session if is_alive else None

    async def _dial(self, dial: Callable[[], Awaitable[P]]) -> P:
        if self._open_count.locked() and self._oldest_first:
            self._evict(next(iter(self._oldest_first)))
        await self._open_count.acquire()
        try:
            return await dial()
        except BaseException:
            self._open_count.release()
            raise

    def _keep(self, key: Hashable, group: Hashable, session: Poolable) -> None:
        resetting = asyncio.create_task(_succeeds_in_time(session.reset))
        idle = _Idle(key, group, session, time.monotonic(), resetting)
        self._oldest_first[idle] = None
        self._by_key.setdefault(key, []).append(idle)
        idle.resetting.add_done_callback(lambda _: self._evict_if_broken(idle))

    def _evict_if_broken(self, idle: _Idle[Any]) -> None:
        if idle in self._oldest_first and (
            idle.resetting.cancelled() or not idle.resetting.result()
        ):
            self._evict(idle)

    def _evict(self, idle: _Idle[Any]) -> None:
        self._forget(idle)
        self._close_later(idle.session, idle.resetting)

    def _forget(self, idle: _Idle[Any]) -> None:
        del self._oldest_first[idle]
        self._by_key[idle.key].remove(idle)
        if not self._by_key[idle.key]:
            del self._by_key[idle.key]

    def _close_later(self, session: Poolable, resetting: asyncio.Task[bool] | None = None) -> None:
        async def close() -> None:
            if resetting:
                await resetting
            await _succeeds_in_time(session.close)
            self._open_count.release()

        task = asyncio.create_task(close())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)


async def _is_alive(idle: _Idle[Any]) -> bool:
    is_fresh = time.monotonic() - idle.since < TRUSTED_IDLE_SECONDS
    return idle.session.is_open and (is_fresh or await _succeeds_in_time(idle.session.ping))


async def _succeeds_in_time(step: Callable[[], Awaitable[None]]) -> bool:
    """Any failure counts the same, because the caller then uses another connection."""
    with suppress(Exception):
        async with asyncio.timeout(GRACE_SECONDS):
            await step()
        return True
    return False
