"""Counts each key's recent messages, to find the keys that a sample by key cannot represent.

Every choice here depends on counts alone, and keys with equal counts are treated alike. A choice
that depended on a key's rank would bias the totals.
"""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace_stream_window.window.margins import FEWEST_KEYS
from headrace_stream_window.window.ranks import TOP_LEVEL, Array

STANDARD_ERROR = 0.02  # that the light keys may add to a count
LIGHT_KEYS_KEPT = 30  # with fewer in the sample, margins hold too rarely
DECAY_SECONDS = 30
MAX_KEYS = 2**16
FORGOTTEN_COUNT = 0.1
CHANCE_COUNT = 10  # one of many equal keys may get this far ahead by chance
PENDING_MESSAGES = 2**20


@dataclass(frozen=True)
class KeyLimits:
    """For each repeated key, the highest level at which it is light. Above that, it is busy."""

    ranks: Array
    levels: Array
    margin_level: int
    """The highest level at which a plain sample by key has enough keys for a margin."""

    def of(self, ranks: Array) -> Array:
        places = pc.index_in(pa.array(ranks), pa.array(self.ranks)).fill_null(len(self.ranks))
        return np.asarray(np.append(self.levels, TOP_LEVEL)[places.to_numpy()], np.uint8)


class KeyCounts:
    """Counts that decay exponentially, for the busiest `MAX_KEYS` keys."""

    def __init__(self) -> None:
        self._ranks, self._counts = np.empty(0, np.uint64), np.empty(0)
        self._messages = 0.0
        self._pending: list[Array] = []
        self._pending_messages = 0
        self._at = 0.0

    def move_to(self, now: float) -> None:
        """Time may run backwards, as it does while a window is filled."""
        decay, self._at = math.exp(-abs(now - self._at) / DECAY_SECONDS), now
        self._counts *= decay
        self._messages *= decay

    def add(self, ranks: Array, keyless: int) -> None:
        self._messages += len(ranks) + keyless
        self._pending.append(ranks)
        self._pending_messages += len(ranks)
        if self._pending_messages >= PENDING_MESSAGES:
            self._merge_pending()

    def limits(self) -> KeyLimits:
        self._merge_pending()
        is_repeated = self._counts > 1  # a key seen once is as good as a sample by position
        counts = self._counts[is_repeated]
        levels, margin_level = light_levels(counts, self._messages)
        return KeyLimits(self._ranks[is_repeated], levels, margin_level)

    def _merge_pending(self) -> None:
        pending = np.concatenate([self._ranks[:0], *self._pending])
        self._pending, self._pending_messages = [], 0
        ranks, counts = np.unique(pending, return_counts=True)
        places = np.searchsorted(self._ranks, ranks)
        is_known = places < len(self._ranks)
        is_known[is_known] = self._ranks[places[is_known]] == ranks[is_known]
        self._counts[places[is_known]] += counts[is_known]
        is_new = ~is_known
        ranks = np.insert(self._ranks, places[is_new], ranks[is_new])
        totals = np.insert(self._counts, places[is_new], counts[is_new])
        least = FORGOTTEN_COUNT
        if len(totals) > MAX_KEYS:
            least = max(least, np.partition(totals, -MAX_KEYS - 1)[-MAX_KEYS - 1])
        self._ranks, self._counts = ranks[totals > least], totals[totals > least]


def light_levels(counts: Array, messages: float) -> tuple[Array, int]:
    """The `levels` and the `margin_level` of `KeyLimits`, for counts above 1.

    The keys up to some count may all be light at 1 in N if they add little variance, which is
    (N - 1) times their pairs of messages with the same key, and if no few of them dominate it.
    """
    if not len(counts):
        return np.empty(0, np.uint8), TOP_LEVEL
    distinct, places, keys = np.unique(counts, return_inverse=True, return_counts=True)
    pairs_each = distinct * (distinct - 1)
    pairs = np.cumsum(keys * pairs_each)
    effective_keys = pairs**2 / np.cumsum(keys * pairs_each**2)
    effective_keys[(distinct < CHANCE_COUNT) | (pairs < messages / 100)] = math.inf
    one_in = np.minimum(
        1 + (STANDARD_ERROR * messages) ** 2 / pairs, effective_keys / LIGHT_KEYS_KEPT
    )
    # A key is light whenever a busier one is.
    one_in = np.maximum.accumulate(one_in[::-1])[::-1]
    return _level_within(one_in)[places], int(_level_within(effective_keys[-1] / FEWEST_KEYS))


def _level_within(one_in: Array) -> Array:
    return np.asarray(np.log2(np.clip(one_in, 1, 2**TOP_LEVEL))).astype(np.uint8)
