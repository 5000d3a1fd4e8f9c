"""The memory of the request bodies that a service is handling, shared fairly between users."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from headrace_shared.core.errors import TooManyRequests, Unavailable

WAIT_SECONDS = 60


class BodyMemory:
    """Two pools, so that bodies waiting to be parsed cannot use up the memory for parsing."""

    def __init__(self, capacity_bytes: int) -> None:
        self.arriving = FairPool(capacity_bytes // 4)
        self.parsed = FairPool(capacity_bytes * 3 // 4)


class FairPool:
    """One user gets half at most. Freed memory goes first to the user who holds the least."""

    def __init__(self, capacity_bytes: int, wait_seconds: float = WAIT_SECONDS) -> None:
        self._capacity_bytes = capacity_bytes
        self._share_bytes = capacity_bytes // 2
        self._wait_seconds = wait_seconds
        self._held = Counter[str]()
        self._waiting: dict[asyncio.Event, tuple[str, int]] = {}

    @asynccontextmanager
    async def reserve(self, user: str, nbytes: int) -> AsyncIterator[None]:
        """A request for more than one user's share reserves the whole share, so it can run."""
        nbytes, granted = min(nbytes, self._share_bytes), asyncio.Event()
        self._waiting[granted] = user, nbytes
        self._grant()
        try:
            await self._wait(granted, user)
            yield
        finally:
            if granted.is_set():
                self._held -= Counter({user: nbytes})
            else:
                del self._waiting[granted]
            self._grant()

    async def _wait(self, granted: asyncio.Event, user: str) -> None:
        try:
            async with asyncio.timeout(self._wait_seconds):
                await granted.wait()
        except TimeoutError:
            kind = TooManyRequests if self._held[user] else Unavailable
            whose = "Your" if self._held[user] else "Other users'"
            raise kind(
                f"{whose} large requests are using the memory that this one needs. Try again "
                "when they have ended, or raise HEADRACE_BODY_MEMORY_MB.",
                code="body_memory_full",
                retry_after_seconds=5,
            ) from None

    def _grant(self) -> None:
        """A user who holds memory cannot overtake a waiting user who holds none."""
        free_bytes, is_newcomer_waiting = self._capacity_bytes - self._held.total(), False
        queue = sorted(self._waiting.items(), key=lambda each: self._held[each[1][0]])
        for granted, (user, nbytes) in queue:
            held_bytes = self._held[user]
            if held_bytes and is_newcomer_waiting:
                continue
            if nbytes <= min(free_bytes, self._share_bytes - held_bytes):
                del self._waiting[granted]
                self._held[user] += nbytes
                free_bytes -= nbytes
                granted.set()
            elif not held_bytes:
                is_newcomer_waiting = True
