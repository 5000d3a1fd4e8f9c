"""The hashes that decide which messages a sample keeps.

Each message has a 64-bit hash, its rank, and survives 1-in-N sampling when `rank < 2**64 / N`. So
a coarser sample is a subset of a finer one. N is `2**level`, and a message's own level, the number
of leading zeros in its rank, is the highest level that keeps it.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

TOP_LEVEL = 40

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


def survives(ranks: Array, level: int) -> Array:
    return np.asarray(ranks <= np.uint64(2 ** (64 - level) - 1))


def level_for(overload: float) -> int:
    """The lowest level that brings a rate of `overload` times the ceiling under it."""
    return 0 if overload <= 1 else min(math.ceil(math.log2(overload)), TOP_LEVEL)
