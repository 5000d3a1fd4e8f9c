"""A run in this process: under way, or ended with its rows still in memory."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from headrace_query_runner.fetch.exchanges import ExchangeLog
from headrace_query_runner.results.memory import MemoryReservation
from headrace_shared.core.notices import Notice, reasons_of, warning_codes_of, warnings_of
from headrace_shared.models.runs import HostOutcome, RunProgress, RunRecord, SentRequest

WARNINGS_KEPT = 100


@dataclass(frozen=True)
class RunPlan:
    """What a run is to do, worked out in full before it starts."""

    work: Callable[["LiveRun"], Coroutine[Any, Any, pa.Table]]
    """Gives the rows or raises `RunFailed`, and tells the run all else by `note`."""
    identity: str
    """Equal for two jobs that ask the same thing. See `identity.py`."""
    connection_ids: frozenset[str]
    """Whoever reads the run must see them all."""
    request: SentRequest
    source: str | None = None
    check: str | None = None
    host_count: int = 0
    """The members that it holds while it is under way."""


class LiveRun:
    def __init__(self, record: RunRecord, job: RunPlan, reservation: MemoryReservation) -> None:
        self.record = record
        self.identity = job.identity
        self.connection_ids = job.connection_ids
        self.reservation = reservation
        self.table: pa.Table | None = None
        """Set once the run has ended with rows."""
        self.notices: Sequence[Notice] = ()
        self.exchanges = ExchangeLog()
        self.progress = RunProgress()
        self.finished_hosts: list[HostOutcome] = []
        """In the order of their answers."""
        self.count_rows: Callable[[], int] = int
        """Tells how many rows have been fetched so far."""
        self.is_detached = False
        """Whether it goes on when the caller who started it has gone."""
        self.ended = asyncio.Event()
        """Set once the last record is stored."""

    def update_record(self, **fields: object) -> None:
        """Sets fields of the record. Its status and `complete` follow from them at the end."""
        self.record = self.record.model_copy(update=fields)

    def set_notices(self, notices: Sequence[Notice]) -> None:
        """The one way to the record's `warnings` and `incomplete_reasons`."""
        self.notices = notices
        warnings = warnings_of(notices)
        if (more := len(warnings) - WARNINGS_KEPT) > 0:
            # Those that explain why the run is not complete are the last to be left out.
            warnings = warnings_of(sorted(notices, key=lambda each: each.code.effect == "note"))
            warnings[WARNINGS_KEPT:] = [f"And {more:,} more warnings."]
        codes = warning_codes_of(notices)
        self.update_record(
            warnings=warnings, warning_codes=codes, incomplete_reasons=reasons_of(notices)
        )

    def add_notices(self, *notices: Notice) -> None:
        self.set_notices([*self.notices, *notices])

    def update_progress(self, **fields: object) -> None:
        self.progress = self.progress.model_copy(update=fields)

    def current_progress(self) -> RunProgress:
        counts = {"hosts_done": len(self.finished_hosts), "rows_fetched": self.count_rows()}
        return self.progress.model_copy(update=counts)
