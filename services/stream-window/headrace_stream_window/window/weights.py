"""How each stored row was sampled, and what that makes of it when the window is read at one level.

A row stays in the sample up to its key's level. If its key becomes busy first, which it does above
the row's `limit`, the row stays for good and its weight stops growing.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from headrace_stream_window.window.ranks import TOP_LEVEL, Array, levels_of

SAMPLING = "_sampling"
"""A segment's last column, which packs the fields of `Sampling`."""

# Each field's lowest bit and its width.
_BITS = {
    "by_position": (0, 1),
    "thinning": (1, 6),
    "level": (7, 6),
    "limit": (13, 6),
    "key": (19, 44),
}


class Tally(NamedTuple):
    rows: int = 0
    added: int = 0
    """The rows that are shown only because their key is busy."""
    weight: int = 0
    """Of all the sampled messages, even those that turned out to be malformed."""


@dataclass(frozen=True)
class Sampling:
    packed: Array

    @classmethod
    def of(cls, ranks: Array, by_position: Array, thinning: Array, limits: Array) -> Self:
        fields = {"by_position": by_position, "thinning": thinning, "limit": limits}
        fields |= {"level": levels_of(ranks), "key": ranks}
        packed = np.zeros(len(ranks), np.int64)
        for name, (shift, width) in _BITS.items():
            packed |= (fields[name].astype(np.int64) & (2**width - 1)) << shift
        return cls(packed)

    def __getitem__(self, name: str) -> Array:
        shift, width = _BITS[name]
        return np.asarray(self.packed >> shift & (2**width - 1))

    def only(self, is_wanted: Array) -> "Sampling":
        return Sampling(self.packed[is_wanted])

    def as_all_keys(self) -> "Sampling":
        """For figures about each key, where no key stands for the ones that were left out."""
        shift, width = _BITS["limit"]
        without_limit = self.packed & ~((2**width - 1) << shift)
        return Sampling(np.where(self["by_position"], self.packed, without_limit))

    def is_shown(self, level: int | Array) -> Array:
        return np.asarray(self["level"] >= np.minimum(self["limit"], level))

    def is_in_sample(self, level: int | Array) -> Array:
        return np.asarray(self["level"] >= level)

    def weights(self, level: int | Array) -> Array:
        return np.asarray(1 << (np.minimum(self["limit"], level) + self["thinning"]))

    def keys_one_in(self, level: int) -> Array:
        """The part of each weight that comes from sampling keys."""
        return np.where(self["by_position"], 1, 1 << np.minimum(self["limit"], level))

    def tally(self, is_row: Array) -> Array:
        """A column for each level, with the fields of `Tally`."""
        kinds, places = np.unique(self.packed % 2 ** _BITS["key"][0], return_inverse=True)
        messages, rows = (
            np.bincount(each, minlength=len(kinds)) for each in (places, places[is_row])
        )
        sampling, levels = Sampling(kinds), np.arange(TOP_LEVEL + 1)[:, np.newaxis]
        is_shown = sampling.is_shown(levels)
        is_added = is_shown & ~sampling.is_in_sample(levels)
        weights = is_shown * sampling.weights(levels)
        return np.array([is_shown @ rows, is_added @ rows, weights @ messages])


class SamplingSql:
    """The same rules as SQL expressions."""

    def __init__(self, level: int) -> None:
        self._level = level
        self._key_level = f"least({_field('limit')}, {level})"
        self.is_shown = f"{_field('level')} >= {self._key_level}" if level else "true"
        doublings = f"{self._key_level} + {_field('thinning')}" if level else "0"
        self.weight = f"(1::bigint << ({doublings}))"
        self.keys_one_in = f"if({_field('by_position')} = 1, 1, 1::bigint << {self._key_level})"
        self.key = _field("key")

    def is_whole(self, thinned_keys: Collection[int]) -> str:
        if not self._level:
            return "true"
        whole = f"{_field('by_position')} = 0 and {_field('level')} >= {self._level}"
        thinned = ", ".join(map(str, sorted(thinned_keys)))
        return f"{whole} and {self.key} not in ({thinned})" if thinned else whole


def _field(name: str) -> str:
    shift, width = _BITS[name]
    return f"(({SAMPLING} >> {shift}) & {2**width - 1})"
