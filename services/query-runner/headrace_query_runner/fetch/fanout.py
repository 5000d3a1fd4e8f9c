"""Querying every host of a collection, several at a time. A host's failure never fails the rest."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from headrace_query_runner.drivers.base import Driver, FetchStopped, HostError, ZonedSession
from headrace_query_runner.drivers.values.row_collector import RowCollector
from headrace_query_runner.fetch.budget import FetchBudget, HostRows
from headrace_query_runner.fetch.failures import host_failure
from headrace_query_runner.fetch.host_spans import describe_host, host_span
from headrace_query_runner.fetch.members import located
from headrace_shared.core.identity import Caller
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.models.results import Failure
from headrace_shared.models.runs import HostOutcome, Outcome
from headrace_shared.models.sources.members import Member
from headrace_shared.sql.binding.statements import Statement


@dataclass(frozen=True)
class Target:
    """One host to query."""

    label: str
    driver: Driver[Any]
    connection: BaseConnection
    """The member's own connection or else the source's, with its login and its time zone."""
    statement: Statement
    member: Member | None = None
    """None for the connection's own host."""
    error: Failure | None = None
    """Set for a host that fails without being contacted."""
    statement_in: Callable[[str], Statement] | None = None
    """Gives its statement for a time zone. Set when the host's own zone decides the values."""
    follow_ups: Callable[[Sequence[pa.Table]], Mapping[str, Statement]] = lambda _: {}
    """Small queries for the same session, chosen by the rows that came."""


@dataclass(frozen=True)
class FleetRequest:
    caller: Caller
    targets: Sequence[Target]
    timeout_seconds: float


@dataclass(frozen=True)
class HostResult:
    outcome: HostOutcome
    rows: HostRows


class FanOut:
    def __init__(self, hosts_at_once: int, hosts_at_once_per_run: int) -> None:
        self._slots = asyncio.Semaphore(hosts_at_once)
        self._per_run = hosts_at_once_per_run

    async def fetch(
        self, request: FleetRequest, budget: FetchBudget, on_done: Callable[[HostOutcome], None]
    ) -> list[HostResult]:
        """A result for each target, in their order. Calls `on_done` as each host finishes."""
        pending = deque(request.targets)
        results: dict[str, HostResult] = {}
        queued: set[asyncio.Task[None]] = set()

        async def worker(slot: AbstractAsyncContextManager[None]) -> None:
            this_task = asyncio.current_task()
            while pending:
                async with slot:
                    queued.discard(this_task)
                    target = pending.popleft()
                    if not pending:  # the workers queued for a slot have nothing left to do
                        for task in queued:
                            task.cancel()
                    results[target.label] = result = await _fetch_host(request, target, budget)
                    on_done(result.outcome)
                if this_task in extra_workers:
                    queued.add(this_task)

        async with asyncio.TaskGroup() as group:
            count = min(self._per_run, len(pending)) - 1
            extra_workers = {group.create_task(worker(self._slots)) for _ in range(count)}
            queued.update(extra_workers)
            # One worker needs no slot, so every run advances however busy the fleets are.
            await worker(nullcontext())
        return [results[target.label] for target in request.targets]


async def _fetch_host(request: FleetRequest, target: Target, budget: FetchBudget) -> HostResult:
    rows = budget.for_host(target.label if target.member else None)
    started = time.perf_counter()
    outcome: Outcome = "failed"
    error = target.error
    with host_span(target.label, target.connection) as span:
        try:
            if error is None:
                await _run_query(request, target, rows)
                outcome = "answered"
        except Exception as cause:
            outcome, error = host_failure(cause, target.connection)
        if error:
            rows.discard()
        describe_host(span, outcome, error, rows.row_count)
    summary = outcome_of(target, outcome, error, time.perf_counter() - started, rows)
    return HostResult(summary, rows)


class FetchedRows(Protocol):
    row_count: int
    time_zone: str | None

    @property
    def is_truncated(self) -> bool: ...


def outcome_of(
    target: Target, outcome: Outcome, error: Failure | None, seconds: float, rows: FetchedRows
) -> HostOutcome:
    has_own_connection = target.member and target.member.connection
    return HostOutcome(
        host=target.label,
        connection_type=target.connection.type if has_own_connection else None,
        outcome=outcome,
        row_count=rows.row_count,
        truncated=rows.is_truncated,
        duration_ms=round(seconds * 1000),
        error=error,
        time_zone=rows.time_zone,
    )


async def _run_query(request: FleetRequest, target: Target, rows: HostRows) -> None:
    connection = located(target.driver, target.connection, target.member)
    with suppress(FetchStopped):
        async with (
            target.driver.connect(connection, request.caller) as session,
            within_timeout(request.timeout_seconds),
        ):
            statement = target.statement
            if target.statement_in and isinstance(session, ZonedSession):
                statement = target.statement_in(await session.own_time_zone())
            await session.fetch(statement, rows, request.timeout_seconds)
            for subject, follow_up in target.follow_ups(rows.tables).items():
                rows.follow_ups[subject] = answer = RowCollector()
                await session.fetch(follow_up, answer, request.timeout_seconds)


@asynccontextmanager
async def within_timeout(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise HostError(
            "query_timeout",
            f"The query did not finish in {seconds:g} seconds and was stopped. "
            "Make it do less, or raise timeout_seconds.",
        ) from None
