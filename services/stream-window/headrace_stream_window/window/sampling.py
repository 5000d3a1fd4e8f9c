"""Which messages survive when a topic runs above its ceiling.

Each message has a 64-bit hash, its rank, and survives 1-in-N sampling when `rank < 2**64 / N`. So
a coarser sample is a subset of a finer one. N is `2**level`, and a message's own level, the number
of leading zeros in its rank, is the highest level that keeps it.

A hot key exceeds the ceiling by itself. Its messages are thinned: sampled again, by position.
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
COOLDOWN_SECONDS = 30
HEADROOM = 1.25
PEAK_SECONDS = 300
HOT_KEYS_FRACTION = 0.25

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)

Array = NDArray[Any]


def key_ranks(keys: Sequence[bytes]) -> Array:
    """Not CRC32 or murmur2: producers partition by them, so a sample would be one partition."""
    return np.fromiter(map(xxh3_64_intdigest, keys), np.uint64, len(keys))


def position_ranks(partition: int, offsets: Array) -> Array:
    """Fibonacci hashing: as even as every Nth offset, but immune to periodic patterns."""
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
    """For each message, the level at which its key was thinned, or 0."""


class Sampler:
    """Raises N at once, and lowers it only after the rate has stayed lower for a while."""

    def __init__(self) -> None:
        self._level = 0
        self._overloads: deque[tuple[float, float]] = deque()

    def choose(
        self, ranks: Array, by_position: Array, overload: float, limit: float, now: float
    ) -> Selection:
        """Keeps at most `limit` messages. The caller may omit those below `level_for(overload)`."""
        limit = max(limit, 1)
        levels, needed = levels_of(ranks), level_for(overload)
        is_hot = _has_hot_key(ranks, limit)
        while needed < TOP_LEVEL and not _fits(levels >= needed, is_hot, limit):
            needed += 1
            overload = 2**needed
        level = self._smoothed_level(overload, now)
        survives, thinning = levels >= level, np.zeros(len(ranks), np.uint8)
        if (survives & is_hot).any():
            position_levels = levels_of(by_position)
            room = limit - np.count_nonzero(survives & ~is_hot)
            thinning[is_hot] = _thinning(position_levels[survives & is_hot], room)
            survives &= position_levels >= thinning
        return Selection(level, survives, thinning)

    def _smoothed_level(self, overload: float, now: float) -> int:
        self._overloads.append((now, overload))
        while not 0 <= now - self._overloads[0][0] < PEAK_SECONDS:
            self._overloads.popleft()
        recent_peak = max(each for at, each in self._overloads if now - at < COOLDOWN_SECONDS)
        peak = max(each for _, each in self._overloads)
        enough = level_for(min(recent_peak * HEADROOM, peak))
        self._level = max(level_for(overload), min(self._level, enough))
        return self._level


def _has_hot_key(ranks: Array, limit: float) -> Array:
    if len(ranks) <= limit:
        return np.zeros(len(ranks), bool)
    _, keys, counts = np.unique(ranks, return_inverse=True, return_counts=True)
    return np.asarray(counts[keys] > limit)


def _fits(survives: Array, is_hot: Array, limit: float) -> bool:
    share = 1 - HOT_KEYS_FRACTION if (survives & is_hot).any() else 1
    return bool(np.count_nonzero(survives & ~is_hot) <= limit * share)


def _thinning(levels: Array, room: float) -> int:
    level = level_for(len(levels) / room)
    while level < TOP_LEVEL and np.count_nonzero(levels >= level) > room:
        level += 1
    return level
