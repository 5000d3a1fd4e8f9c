"""A semaphore shared fairly between users, so that one user's queries cannot block another's."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar

_user: ContextVar[str] = ContextVar("user", default="")


@contextmanager
def on_behalf_of(user: str) -> Iterator[None]:
    """Slots taken in the block, or in tasks that it starts, count against this user."""
    token = _user.set(user)
    try:
        yield
    finally:
        _user.reset(token)


class FairSemaphore:
    """`count` slots for anyone, plus a spare one for a user who holds none.

    A free slot goes to the waiting user who holds the fewest, and then to the longest waiting.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._held: Counter[str] = Counter()
        self._waiting: dict[asyncio.Event, str] = {}

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        user, granted = _user.get(), asyncio.Event()
        self._waiting[granted] = user
        self._grant()
        try:
            await granted.wait()
            yield
        finally:
            if granted.is_set():
                self._held -= Counter([user])
                self._grant()
            else:
                del self._waiting[granted]

    def _grant(self) -> None:
        while self._waiting:
            granted, user = min(self._waiting.items(), key=lambda each: self._held[each[1]])
            spare = 0 if self._held[user] else 1
            if self._held.total() >= self._count + spare:
                return
            del self._waiting[granted]
            self._held[user] += 1
            granted.set()
