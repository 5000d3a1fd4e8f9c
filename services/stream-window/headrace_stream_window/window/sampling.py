"""Chooses the level, and the messages that survive, when a topic runs above its ceiling.

Two kinds of key are thinned, which means sampled by position: a hot key, which exceeds the ceiling
by itself, and under `auto` a busy key that is outside the sample.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from headrace_stream_window.window.busy_keys import KeyCounts
from headrace_stream_window.window.presampling import Presampler
from headrace_stream_window.window.ranks import TOP_LEVEL, Array, level_for, levels_of
from headrace_stream_window.window.weights import Sampling

COOLDOWN_SECONDS = 30
HEADROOM = 1.25
PEAK_SECONDS = 300
THINNED_FRACTION = 0.25  # of the ceiling, left for the thinned keys if there are any


@dataclass(frozen=True)
class Selection:
    level: int
    survives: Array
    sampling: Sampling
    """Of the survivors."""
    thinned_keys: frozenset[int]
    """The hot keys that are in the sample, and yet not whole."""
    margin_level: int
    """Above this level, so few keys dominate that a margin would mislead."""


class Sampler:
    """Raises N at once, and lowers it only after the rate has stayed lower for a while."""

    def __init__(self) -> None:
        self.key_counts = KeyCounts()
        self._level = 0
        self._overloads: deque[tuple[float, float]] = deque()

    def choose(self, batch: Presampler, overload: float, room: float, now: float) -> Selection:
        """Keeps at most `room` messages. `batch` must have counted its keys in `key_counts`."""
        messages, room, is_auto = batch.metadata(), max(room, 1), batch.sample_by == "auto"
        key_limits = self.key_counts.limits()
        levels, is_hot = levels_of(messages.ranks), _has_hot_key(messages.ranks, room)
        limits = key_limits.of(messages.ranks) if is_auto else np.full_like(levels, TOP_LEVEL)

        def split(level: int) -> tuple[Array, Array]:
            """The messages to keep whole, and those to thin."""
            is_in_sample = levels >= level
            return is_in_sample & ~is_hot, np.where(is_in_sample, is_hot, limits < level)

        needed = level_for(overload)
        while needed < TOP_LEVEL and not _fits(*split(needed), room):
            needed += 1
            overload = 2**needed
        level = self._smoothed_level(overload, now)
        is_whole, is_thinned = split(level)
        survives, thinning = is_whole, np.zeros_like(levels)
        if is_thinned.any():
            position_levels = levels_of(messages.position_ranks)
            # Outside the sample, the batch is already sampled by position at its own level.
            lowest = batch.level if (is_thinned & (levels < level)).any() else 0
            left = room - np.count_nonzero(is_whole)
            thinning[is_thinned] = _thinning(position_levels[is_thinned], lowest, left)
            survives = is_whole | (is_thinned & (position_levels >= thinning))
        limits[limits < level] = 0  # a busy key is kept whatever its rank, so it has no key weight
        sampling = Sampling.of(messages.ranks, messages.is_ranked_by_position, thinning, limits)
        thinned_keys = sampling.only((thinning > 0) & (levels >= level))["key"]
        return Selection(
            level,
            survives,
            sampling.only(survives),
            frozenset(np.unique(thinned_keys).tolist()),
            key_limits.margin_level if batch.sample_by == "key" else TOP_LEVEL,
        )

    def _smoothed_level(self, overload: float, now: float) -> int:
        self._overloads.append((now, overload))
        while abs(now - self._overloads[0][0]) >= PEAK_SECONDS:  # a fill goes back in time
            self._overloads.popleft()
        recent_peak = max(each for at, each in self._overloads if abs(now - at) < COOLDOWN_SECONDS)
        peak = max(each for _, each in self._overloads)
        enough = level_for(min(recent_peak * HEADROOM, peak))
        self._level = max(level_for(overload), min(self._level, enough))
        return self._level


def _has_hot_key(ranks: Array, room: float) -> Array:
    if len(ranks) <= room:
        return np.zeros(len(ranks), bool)
    _, keys, counts = np.unique(ranks, return_inverse=True, return_counts=True)
    return np.asarray(counts[keys] > room)


def _fits(is_whole: Array, is_thinned: Array, room: float) -> bool:
    share = 1 - THINNED_FRACTION if is_thinned.any() else 1
    return bool(np.count_nonzero(is_whole) <= room * share)


def _thinning(position_levels: Array, level: int, room: float) -> int:
    while level < TOP_LEVEL and np.count_nonzero(position_levels >= level) > room:
        level += 1
    return level
