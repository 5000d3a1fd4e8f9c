"""The replica's memory limit for streams, split into pools, and each stream's share of them."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

WINDOWS_FRACTION = 3 / 4
FETCHED_FRACTION = 1 / 8
DECOMPRESSED_FRACTION = 1 / 32  # parsing makes up to three more copies


class MemoryPools:
    """The pools and their allocations are thread-safe."""

    def __init__(self, cap_bytes: int) -> None:
        self.windows = _Pool(int(cap_bytes * WINDOWS_FRACTION))
        self.fetched = _Pool(int(cap_bytes * FETCHED_FRACTION))
        self.decompressed = _Pool(int(cap_bytes * DECOMPRESSED_FRACTION))


class MemoryShare:
    """One stream's allocation in each pool."""

    def __init__(self, memory: MemoryPools) -> None:
        self.window = Allocation(memory.windows)
        self.fetched = Allocation(memory.fetched)
        self.decompressed = Allocation(memory.decompressed)

    def close(self) -> None:
        for allocation in (self.window, self.fetched, self.decompressed):
            allocation.close()


class _Pool:
    def __init__(self, capacity_bytes: int) -> None:
        self.capacity_bytes = capacity_bytes
        self.allocations: set[Allocation] = set()
        self.lock = threading.Lock()


class Allocation:
    def __init__(self, pool: _Pool) -> None:
        self.held_bytes = 0
        self._pool = pool
        with pool.lock:
            pool.allocations.add(self)

    def fair_limit(self) -> int:
        """The limit for long-lived data. A stream that is over it must shrink."""
        with self._pool.lock:
            return fair_limit(self._pool.capacity_bytes, self._others())

    def reserve(self, wanted_bytes: int) -> int:
        """Reserves memory for short-lived data, and returns the bytes granted.

        Half of the pool is guaranteed in equal shares, and half is first come, first served.
        """
        with self._pool.lock:
            others, half = self._others(), self._pool.capacity_bytes // 2
            guaranteed = half // (len(others) + 1)
            borrowed = sum(max(held - guaranteed, 0) for held in others)
            self.held_bytes = min(wanted_bytes, guaranteed + max(half - borrowed, 0))
            return self.held_bytes

    def reserve_guaranteed(self, wanted_bytes: int) -> int:
        """Like `reserve`, but leaves the half that is first come, first served to others."""
        with self._pool.lock:
            guaranteed = self._pool.capacity_bytes // 2 // (len(self._others()) + 1)
            self.held_bytes = min(wanted_bytes, guaranteed)
            return self.held_bytes

    @contextmanager
    def released_on_exit(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.held_bytes = 0

    def close(self) -> None:
        with self._pool.lock:
            self._pool.allocations.discard(self)

    def _others(self) -> list[int]:
        return [each.held_bytes for each in self._pool.allocations if each is not self]


def fair_limit(capacity: int, others: Sequence[int]) -> int:
    """Max-min fairness: an equal share, plus part of what smaller holders leave unused."""
    sharing = len(others) + 1
    for held in sorted(others):
        if held * sharing >= capacity:
            break
        capacity, sharing = capacity - held, sharing - 1
    return capacity // sharing
