"""When things go wrong, and what a crash or a freeze does to a process."""

import asyncio
import random
from collections import Counter


class Faults:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.seen = Counter()
        self.are_on = True

    def strikes(self, name, probability):
        if is_struck := self.are_on and self.chance.random() < probability:
            self.seen[name] += 1
        return is_struck


class Process:
    """One life of a replica. All its I/O passes through `step`."""

    def __init__(self, faults):
        self.faults = faults
        self.has_crashed = asyncio.Event()
        self._silent_from = self._silent_until = 0.0

    @property
    def is_frozen(self):
        return asyncio.get_running_loop().time() < self._silent_until

    @property
    def seconds_silent(self):
        is_silent = self.is_frozen or self.has_crashed.is_set()
        return asyncio.get_running_loop().time() - self._silent_from if is_silent else 0

    async def step(self, name, crash_probability=0.02):
        loop, faults = asyncio.get_running_loop(), self.faults
        await asyncio.sleep(faults.chance.uniform(0, 0.02))
        if not self.has_crashed.is_set() and not self.is_frozen:
            self._silent_from = loop.time()
            if faults.strikes(f"crash {name}", crash_probability):
                self.has_crashed.set()
            elif faults.strikes(f"freeze {name}", crash_probability / 4):
                self._silent_until = loop.time() + faults.chance.uniform(1, 20)
        while self.is_frozen:
            await asyncio.sleep(self._silent_until - loop.time() + 0.001)
        if self.has_crashed.is_set():
            raise asyncio.CancelledError  # nothing catches it, as nothing runs after a crash
