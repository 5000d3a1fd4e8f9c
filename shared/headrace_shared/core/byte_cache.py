"""An LRU cache limited by bytes, for entries whose sizes differ greatly."""

from collections import OrderedDict
from collections.abc import Hashable, Set
from typing import Generic, TypeVar

V = TypeVar("V")


class ByteCache(Generic[V]):
    """An entry that is larger than the whole cache is not stored."""

    def __init__(self, cap_bytes: int) -> None:
        self._cap_bytes = cap_bytes
        self._held_bytes = 0
        self._entries: OrderedDict[Hashable, tuple[V, int]] = OrderedDict()

    def get(self, key: Hashable) -> V | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, value: V, nbytes: int) -> None:
        """`nbytes` is for the key and the value together."""
        if key in self._entries:
            self._remove(key)
        if nbytes > self._cap_bytes:
            return
        self._entries[key] = value, nbytes
        self._held_bytes += nbytes
        while self._held_bytes > self._cap_bytes:
            self._remove(next(iter(self._entries)))

    def keep_only(self, keys: Set[Hashable]) -> None:
        for key in self._entries.keys() - keys:
            self._remove(key)

    def _remove(self, key: Hashable) -> None:
        self._held_bytes -= self._entries.pop(key)[1]
