"""Asking every host of a collection, some at a time. One bad host never fails the rest."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from headrace_query_runner.drivers.base import (
    Driver,
    FetchStopped,
    HostError,
    Unreachable,
    ZonedSession,
)
from headrace_query_runner.fetch.budget import FetchBudget, HostRows
from headrace_query_runner.fetch.failures import report_internal_error
from headrace_query_runner.query.statements import Statement
from headrace_shared.core.identity import Caller
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.models.results import Failure
from headrace_shared.models.runs import HostOutcome, Outcome
from headrace_shared.models.sources.collections import Member


@dataclass(frozen=True)
class Target:
    label: str
    statement: Statement
    member: Member | None = None
    """None for the connection's own host."""
    error: Failure | None = None
    """Why it is not to be dialled."""
    statement_in: Callable[[str], Statement] | None = None
    """Its statement for a time zone, where the host's own zone is to decide the values."""


@dataclass(frozen=True)
class FleetRequest:
    driver: Driver[Any]
    connection: BaseConnection
    caller: Caller
    targets: Sequence[Target]
    timeout_seconds: float


@dataclass(frozen=True)
class HostResult:
    outcome: HostOutcome
    rows: HostRows


class FanOut:
    def __init__(self, hosts_at_once: int, hosts_at_once_per_run: int) -> None:
        self._turns = asyncio.Semaphore(hosts_at_once)
        self._per_run = hosts_at_once_per_run

    async def ask(
        self, question: FleetRequest, budget: FetchBudget, report: Callable[[HostOutcome], None]
    ) -> list[HostResult]:
        """An answer for each target, in their order. `report` hears of each as it comes."""
        waiting = deque(question.targets)
        answers: dict[str, HostResult] = {}
        idle: set[asyncio.Task[None]] = set()

        async def work(turn: AbstractAsyncContextManager[None]) -> None:
            me = asyncio.current_task()
            while waiting:
                async with turn:
                    idle.discard(me)
                    target = waiting.popleft()
                    if not waiting:  # nobody need go on queueing for a turn
                        for helper in idle:
                            helper.cancel()
                    answers[target.label] = answer = await _ask_host(question, target, budget)
                    report(answer.outcome)
                if me in helpers:
                    idle.add(me)

        async with asyncio.TaskGroup() as group:
            count = min(self._per_run, len(waiting)) - 1
            helpers = {group.create_task(work(self._turns)) for _ in range(count)}
            idle.update(helpers)
            # One host at a time needs no turn, so a run moves on however busy the fleets are.
            await work(nullcontext())
        return [answers[target.label] for target in question.targets]


async def _ask_host(question: FleetRequest, target: Target, budget: FetchBudget) -> HostResult:
    rows = budget.for_host(target.label if target.member else None)
    started = time.perf_counter()
    outcome: Outcome = "failed"
    error = target.error
    try:
        if error is None:
            await _fetch(question, target, rows)
            outcome = "answered"
    except HostError as failure:
        outcome = "unreachable" if isinstance(failure, Unreachable) else "failed"
        error = Failure(code=failure.code, detail=question.connection.redact(failure.detail))
    except Exception as failure:
        error = report_internal_error(failure)
    if error:
        rows.discard()
    summary = HostOutcome(
        host=target.label,
        outcome=outcome,
        row_count=rows.row_count,
        truncated=rows.is_truncated,
        duration_ms=round((time.perf_counter() - started) * 1000),
        error=error,
        time_zone=rows.time_zone,
    )
    return HostResult(summary, rows)


async def _fetch(question: FleetRequest, target: Target, rows: HostRows) -> None:
    driver, connection = question.driver, question.connection
    if target.member:
        connection = driver.for_member(connection, target.member)
    try:
        async with (
            driver.connect(connection, question.caller) as session,
            asyncio.timeout(question.timeout_seconds),
        ):
            statement = target.statement
            if target.statement_in and isinstance(session, ZonedSession):
                statement = target.statement_in(await session.own_time_zone())
            await session.fetch(statement, rows, question.timeout_seconds)
    except FetchStopped:
        pass
    except TimeoutError:
        raise HostError(
            "query_timeout",
            f"The query did not finish in {question.timeout_seconds:g} seconds and was stopped. "
            "Make it do less, or raise timeout_seconds.",
        ) from None
