"""The limit on strings that a table has never held, as a bucket of one second's worth."""

from collections import Counter
from datetime import datetime

from headrace_cli.demo.tidepool_stand_in.batches import Refusal
from headrace_cli.demo.tidepool_stand_in.tables import Row, Table


class NewValues:
    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._full_at = 0.0
        self._known: set[tuple[Table, str, str]] = set()

    def admit(self, table: Table, rows: list[Row], now: datetime) -> None:
        """All columns count, but a refusal names only the one with the most."""
        cells = (cell for row in rows for cell in row.items())
        new = {(table, name, value) for name, value in cells if isinstance(value, str)}
        new -= self._known
        seconds_owed = max(self._full_at - now.timestamp(), 0) + len(new) / self._per_second
        if seconds_owed > 1:
            ((column, count),) = Counter(name for _, name, _ in new).most_common(1)
            limit = f"credential `ingest` may add {self._per_second}/s"
            raise Refusal(429, f"`{column}` would get {count} new values; {limit}")
        self._full_at = now.timestamp() + seconds_owed
        self._known |= new
