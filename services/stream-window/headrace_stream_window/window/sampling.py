"""Which messages survive when a topic runs above its ceiling.

Each message has a 64-bit rank, and survives 1 in N when `rank < 2**64 / N`, so the sets nest. N is
a power of two, so a message's level, the leading zeros of its rank, is the last N that keeps it.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

TOP_LEVEL = 40
CALM_SECONDS = 30
CALM_HEADROOM = 1.25
MEMORY_SECONDS = 300
BUSY_KEYS_SHARE = 0.25

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)

Array = NDArray[Any]


def key_ranks(keys: Sequence[bytes]) -> Array:
    """Not CRC32 or murmur2: producers partition by them, so a sample would be one partition."""
    return np.fromiter(map(xxh3_64_intdigest, keys), np.uint64, len(keys))


def position_ranks(partition: int, offsets: Array) -> Array:
    """As even as every Nth offset, yet it falls in step with no pattern in the topic."""
    start = np.uint64(xxh3_64_intdigest(partition.to_bytes(4)))
    return offsets.astype(np.uint64) * _GOLDEN_RATIO + start


def levels_of(ranks: Array) -> Array:
    _, bit_lengths = np.frexp((ranks >> np.uint64(64 - TOP_LEVEL)).astype(np.float64))
    return np.asarray(TOP_LEVEL - bit_lengths, np.uint8)


def level_for(overload: float) -> int:
    """The lowest level that brings a rate of `overload` times the ceiling under it."""
    return 0 if overload <= 1 else min(math.ceil(math.log2(overload)), TOP_LEVEL)


@dataclass(frozen=True)
class Selection:
    level: int
    survives: Array
    thinning: Array
    """For each message, the further level by position that a busy key's were held to."""


class Sampler:
    """Raises N at once, and lowers it only once the topic has been calmer for a while."""

    def __init__(self) -> None:
        self._level = 0
        self._overloads: deque[tuple[float, float]] = deque()

    def choose(
        self, ranks: Array, by_position: Array, overload: float, allowance: float, now: float
    ) -> Selection:
        """Keeps at most `allowance` messages. Those under `level_for(overload)` may be left out."""
        allowance = max(allowance, 1)
        levels, needed = levels_of(ranks), level_for(overload)
        is_busy = _of_busy_keys(ranks, allowance)
        while needed < TOP_LEVEL and not _fits(levels >= needed, is_busy, allowance):
            needed += 1
            overload = 2**needed
        level = self._settle(overload, now)
        survives, thinning = levels >= level, np.zeros(len(ranks), np.uint8)
        if (survives & is_busy).any():
            further = levels_of(by_position)
            room = allowance - np.count_nonzero(survives & ~is_busy)
            thinning[is_busy] = _thinning(further[survives & is_busy], room)
            survives &= further >= thinning
        return Selection(level, survives, thinning)

    def _settle(self, overload: float, now: float) -> int:
        self._overloads.append((now, overload))
        while not 0 <= now - self._overloads[0][0] < MEMORY_SECONDS:
            self._overloads.popleft()
        recent_peak = max(each for at, each in self._overloads if now - at < CALM_SECONDS)
        peak = max(each for _, each in self._overloads)
        enough = level_for(min(recent_peak * CALM_HEADROOM, peak))
        self._level = max(level_for(overload), min(self._level, enough))
        return self._level


def _of_busy_keys(ranks: Array, allowance: float) -> Array:
    """Marks the messages of each key that breaks the ceiling alone."""
    if len(ranks) <= allowance:
        return np.zeros(len(ranks), bool)
    _, keys, counts = np.unique(ranks, return_inverse=True, return_counts=True)
    return np.asarray(counts[keys] > allowance)


def _fits(survives: Array, is_busy: Array, allowance: float) -> bool:
    share = 1 - BUSY_KEYS_SHARE if (survives & is_busy).any() else 1
    return bool(np.count_nonzero(survives & ~is_busy) <= allowance * share)


def _thinning(levels: Array, room: float) -> int:
    level = level_for(len(levels) / room)
    while level < TOP_LEVEL and np.count_nonzero(levels >= level) > room:
        level += 1
    return level
