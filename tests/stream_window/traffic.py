"""Seeded keyed events, with their true totals."""

from collections import Counter

import numpy as np

ROLLUPS = {"r": {"measures": {"n": {"op": "count"}, "s": {"op": "sum", "column": "x"}}}}
_VALUES = [b'{"x":%d}' % x for x in range(100)]


class Traffic:
    """All of a key's events have the same `x`, which is the hardest case for a sample by key."""

    def __init__(self, distribution, keys, seed=0):
        self._random = np.random.default_rng(seed)
        shares = {
            "equal": np.ones(keys),
            "lognormal": self._random.lognormal(0, 1.5, keys),
            "zipf": np.arange(1, keys + 1) ** -1.1,
        }[distribution]
        self._shares, self._seed = shares / shares.sum(), seed
        self._xs = self._random.integers(1, 100, keys)
        self._sent = np.zeros(keys, int)

    def next(self, count):
        """Values and keys."""
        ids = self._random.choice(len(self._shares), count, p=self._shares)
        self._sent += np.bincount(ids, minlength=len(self._sent))
        return [_VALUES[x] for x in self._xs[ids].tolist()], list(map(self._key, ids.tolist()))

    def send(self, simulation, count):
        simulation.flush(*self.next(count))
        return self

    @property
    def counts(self):
        return self._by_key(self._sent)

    @property
    def sums(self):
        return self._by_key(self._sent * self._xs)

    def _key(self, number):
        return f"{self._seed}-{number}"

    def _by_key(self, totals):
        return Counter({self._key(n): int(totals[n]) for n in np.flatnonzero(totals).tolist()})
