"""Collects hosts' rows as they arrive, and stops the fetch at the run's caps in rows and bytes."""

import pyarrow as pa

from headrace_query_runner.drivers.base import FetchStopped, Shard
from headrace_query_runner.drivers.values.row_collector import RowCollector
from headrace_query_runner.results.memory import MemoryReservation
from headrace_shared.core.notices import Notice, reasons_of
from headrace_shared.core.settings import MB
from headrace_shared.models.results import Window
from headrace_shared.models.runs import Exchange, Exchanges

OFFSET_BYTES = 4  # what Arrow adds to each string
EXCHANGES_KEPT = 5


class ExchangeLog:
    """A run's first few HTTP exchanges and its last, which show how paging began and ended.

    Like its rows, they are never stored.
    """

    def __init__(self) -> None:
        self._kept: list[Exchange] = []
        self._count = 0

    def add(self, exchange: Exchange) -> None:
        self._kept[EXCHANGES_KEPT - 1 :] = [exchange]
        self._count += 1

    @property
    def nbytes(self) -> int:
        return sum(len(exchange.model_dump_json()) for exchange in self._kept)

    def as_model(self) -> Exchanges:
        return Exchanges(items=self._kept, count=self._count)


class FetchBudget:
    """The rows and bytes that all of one run's hosts may return, together."""

    def __init__(self, max_rows: int, max_bytes: int, memory: MemoryReservation) -> None:
        self.max_rows = max_rows
        self.max_bytes = max_bytes
        self.row_count = 0
        self.exchanges = ExchangeLog()
        self._nbytes = 0
        self._memory = memory
        self._hosts: list[HostRows] = []

    def for_host(self, label: str | None) -> "HostRows":
        """With a label, each row is also charged for its `_source`."""
        self._hosts.append(HostRows(self, label))
        return self._hosts[-1]

    def close(self) -> None:
        """Frees the hosts' rows, which a cancelled task's frames might keep for long."""
        for host in self._hosts:
            host.tables.clear()
        self._hosts.clear()

    def release(self) -> None:
        """Gives back the memory of rows that the run no longer holds."""
        self._memory.grow(-self._nbytes)
        self._nbytes = 0

    def admit(self, rows: pa.Table, label_bytes: int) -> tuple[pa.Table, int, str | None]:
        """The leading rows that fit, what they cost, and the cap that kept out the rest."""
        cap = None
        if rows.num_rows > self.max_rows - self.row_count:
            rows = rows.slice(0, self.max_rows - self.row_count)
            cap = f"max_rows ({self.max_rows:,}). Raise it, or ask for fewer rows"
        budget_left = self.max_bytes - self._nbytes
        available = max(min(budget_left, self._memory.available_bytes), 0)
        while (cost := rows.nbytes + label_bytes * rows.num_rows) > available and rows.num_rows:
            rows = rows.slice(0, rows.num_rows * available // cost)
            cap = self._bytes_cap() if available == budget_left else self._memory_cap()
        if cap:  # a slice would keep all of its table alive
            rows = rows.take(pa.arange(0, rows.num_rows))
        cost = cost if rows.num_rows else 0
        self.charge(rows.num_rows, cost)
        return rows, cost, cap

    def charge(self, row_count: int, nbytes: int) -> None:
        """Negative amounts give the budget back."""
        self.row_count += row_count
        self._nbytes += nbytes
        self._memory.grow(nbytes)

    def _bytes_cap(self) -> str:
        return (
            f"the {self.max_bytes / MB:g} MB that one run may hold. Ask for fewer rows or "
            "columns, or raise HEADRACE_RESULT_MEMORY_MB"
        )

    def _memory_cap(self) -> str:
        cause = (
            "your share of the result memory, which your own runs and downloads were using"
            if self._memory.is_limited_by_share
            else "the limit of the result memory, which other runs and downloads were using"
        )
        return f"{cause}. Try again, or raise HEADRACE_RESULT_MEMORY_MB"


class HostRows:
    """One host's rows as they arrive: the `RowSink` that its driver fills."""

    def __init__(self, budget: FetchBudget, label: str | None) -> None:
        self.tables: list[pa.Table] = []
        self.row_count = 0
        self.notices: list[Notice] = []
        self.time_zone: str | None = None
        self.shard: Shard | None = None
        self.window: Window | None = None
        self.follow_ups: dict[str, RowCollector] = {}
        """The answers to its target's follow-up queries."""
        self.stopped_at: str | None = None
        self.nbytes = 0
        self._budget = budget
        self._label_bytes = 0 if label is None else len(label.encode()) + OFFSET_BYTES

    # These two ignore what other hosts have returned. One of those may yet fail and release its
    # share, and a limit sent ahead would then have truncated this host unnoticed.
    @property
    def rows_wanted(self) -> int:
        return self._budget.max_rows - self.row_count + 1

    @property
    def bytes_wanted(self) -> int:
        return self._budget.max_bytes - self.nbytes + 1

    @property
    def is_truncated(self) -> bool:
        return bool(self.stopped_at) or "truncated" in reasons_of(self.notices)

    def add(self, rows: pa.Table) -> None:
        if not self.stopped_at:
            rows, cost, self.stopped_at = self._budget.admit(rows, self._label_bytes)
            self.tables.append(rows)
            self.row_count += rows.num_rows
            self.nbytes += cost
        if self.stopped_at:
            raise FetchStopped

    def notify(self, *notices: Notice) -> None:
        self.notices += notices

    def set_time_zone(self, name: str) -> None:
        self.time_zone = name

    def set_shard(self, shard: Shard) -> None:
        self.shard = shard

    def set_window(self, window: Window) -> None:
        self.window = window

    def record_exchange(self, exchange: Exchange) -> None:
        self._budget.exchanges.add(exchange)

    def discard(self) -> None:
        """A host that fails halfway contributes nothing."""
        self._budget.charge(-self.row_count, -self.nbytes)
        self.tables, self.notices, self.shard = [], [], None
        self.row_count, self.nbytes, self.stopped_at = 0, 0, None
