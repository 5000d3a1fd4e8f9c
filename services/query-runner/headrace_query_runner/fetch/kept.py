"""The rows of hosts that answered, held after a run so that a retry need not ask them again."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from headrace_query_runner.drivers.base import FetchStopped, Shard
from headrace_query_runner.drivers.values.row_collector import RowCollector
from headrace_query_runner.fetch.budget import FetchBudget
from headrace_query_runner.fetch.fanout import HostResult, Target
from headrace_shared.core.notices import Notice
from headrace_shared.models.results import Window
from headrace_shared.models.runs import HostOutcome


@dataclass(frozen=True)
class KeptHost:
    """A `HostResult` that outlives its run's budget."""

    outcome: HostOutcome
    tables: Sequence[pa.Table]
    nbytes: int
    notices: Sequence[Notice]
    shard: Shard | None
    window: Window | None
    follow_ups: dict[str, RowCollector]

    @classmethod
    def of(cls, result: HostResult, run_id: str) -> Self:
        rows, outcome = result.rows, as_kept(result.outcome, run_id)
        return cls(
            outcome,
            tuple(rows.tables),
            rows.nbytes,
            tuple(rows.notices),
            rows.shard,
            rows.window,
            rows.follow_ups,
        )

    def replay(self, target: Target, budget: FetchBudget) -> HostResult:
        """As if the host had sent them again, so they count toward the new run's caps."""
        rows = budget.for_host(target.label if target.member else None)
        rows.time_zone, rows.shard, rows.window = self.outcome.time_zone, self.shard, self.window
        rows.follow_ups = self.follow_ups
        rows.notify(*self.notices)
        with suppress(FetchStopped):
            for table in self.tables:
                rows.add(table)
        counts = {"row_count": rows.row_count, "truncated": rows.is_truncated}
        return HostResult(self.outcome.model_copy(update=counts), rows)


def as_kept(outcome: HostOutcome, run_id: str) -> HostOutcome:
    """After several retries it still names the run that asked the host."""
    return outcome.model_copy(update={"kept_from": outcome.kept_from or run_id})


def bytes_shared(hosts: Iterable[KeptHost], result: pa.Table) -> int:
    """How much of their rows is the very memory that `result` holds, as when no step changed it."""
    held = {_place(chunk) for chunk in _chunks(result)}
    chunks = (chunk for host in hosts for table in host.tables for chunk in _chunks(table))
    return sum(chunk.nbytes for chunk in chunks if _place(chunk) in held)


def _chunks(table: pa.Table) -> Iterator[pa.Array]:
    return (chunk for column in table.columns for chunk in column.chunks)


def _place(chunk: pa.Array) -> tuple[int, ...]:
    return chunk.offset, len(chunk), *(each.address for each in chunk.buffers() if each is not None)
