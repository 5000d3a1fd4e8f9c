"""How many events a stream may keep each second, and how long its window is at that rate."""

from dataclasses import dataclass

SHORTEST_SECONDS = 5 * 60
LONGEST_SECONDS = 30 * 60


@dataclass(frozen=True)
class Budget:
    rows: int
    nbytes: int
    max_events_per_second: int

    def ceiling(self, row_bytes: float) -> float:
        """The most events a second that can be kept, if the shortest window is to fit."""
        return min(self.max_events_per_second, self._rows_of(row_bytes) / SHORTEST_SECONDS)

    def window_seconds(self, kept_per_second: float, row_bytes: float) -> int:
        if not kept_per_second:
            return LONGEST_SECONDS
        seconds = self._rows_of(row_bytes) / kept_per_second
        return int(min(max(seconds, SHORTEST_SECONDS), LONGEST_SECONDS))

    def _rows_of(self, row_bytes: float) -> float:
        return min(self.rows, self.nbytes / max(row_bytes, 1))
