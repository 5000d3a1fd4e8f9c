"""Runs each check that is due, on one replica: the one that takes its lease."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from datetime import UTC, datetime, timedelta
from typing import Any

import structlog

from headrace_query_runner.schedules.scheduled_run import ScheduledRun
from headrace_query_runner.schedules.store import ScheduleStore, WebhookCall
from headrace_query_runner.schedules.webhooks import CALL_WITHIN_SECONDS, call_webhook, retry_time
from headrace_shared.clients.catalog_feed import Follower
from headrace_shared.core.background import cancel_until_done, logging_failure, repeat
from headrace_shared.core.telemetry import new_trace
from headrace_shared.models.checks.check import Check
from headrace_shared.models.checks.schedule import Schedule
from headrace_shared.models.internal.changes import Changes
from headrace_shared.models.internal.resolved import Definition
from headrace_shared.models.webhooks import RunEvent, WebhookTest
from headrace_shared.state.leases import Lease, LeaseLost, Leases

TICK_SECONDS = 0.5
FAILED = "scheduling_failed"
# Another replica may make a webhook call that has not finished in this time.
CALL_CLAIMED_FOR = timedelta(seconds=CALL_WITHIN_SECONDS + 5)

RunCheck = Callable[[Definition[Check]], Awaitable[ScheduledRun]]

log = structlog.get_logger()


class CheckFollower(Follower[Check]):
    """Passes the catalog's changes to checks on to the scheduler."""


class Scheduler:
    def __init__(
        self,
        store: ScheduleStore,
        leases: Leases,
        run_check: RunCheck,
        runs_at_once: int,
        public_url: str,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._store = store
        self._leases = leases
        self._run_check = run_check
        self._slots = asyncio.Semaphore(runs_at_once)
        self._public_url = public_url
        self._clock = clock
        self._scheduled: dict[str, tuple[Definition[Check], Schedule]] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def apply(self, changes: Changes[Check]) -> None:
        changed = {c.id: (c, c.document.schedule) for c in changes.changed if c.document.schedule}
        schedules = {id: schedule for id, (_, schedule) in changed.items()}
        await self._store.update(schedules, changes.deleted_ids, self._clock())
        if without_webhook := {id for id, schedule in schedules.items() if not schedule.webhook}:
            await self._store.clear_webhook_errors(without_webhook)
        for check_id in changes.gone_from(self._scheduled):
            del self._scheduled[check_id]
        self._scheduled |= changed

    async def run_forever(self) -> None:
        try:
            await repeat(self.tick, TICK_SECONDS, FAILED)
        finally:
            for task in self._tasks.values():
                cancel_until_done(task)
            await self.until_idle()

    async def tick(self) -> None:
        """Starts whatever is due and not already running on this replica."""
        if not self._scheduled:
            return
        now = self._clock()
        for check_id in await self._store.due(now):
            if check_id in self._scheduled and check_id not in self._tasks:
                self._start(check_id, self._run_under_lease(check_id))
        for call in await self._store.claim_calls(self._scheduled, now, now + CALL_CLAIMED_FOR):
            self._start(f"{call.run_id} {call.attempts}", self._deliver(call))

    def has_webhook(self, check_id: str) -> bool:
        return check_id in self._scheduled and self._scheduled[check_id][1].webhook is not None

    async def send_test_call(self, check_id: str) -> str | None:
        """Returns why it failed, or None. A failure is neither retried nor stored."""
        if not self.has_webhook(check_id):
            return "The check's webhook has just been removed."
        check, _ = self._scheduled[check_id]
        event = WebhookTest(check=check.name)
        error = await call_webhook(check.document, event, self._public_url, self._clock())
        if not error:
            await self._store.clear_webhook_errors({check_id})
        return error

    async def until_idle(self) -> None:
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def _start(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        self._tasks[name] = asyncio.create_task(_logging_failure(work))
        self._tasks[name].add_done_callback(lambda _: self._tasks.pop(name))

    async def _run_under_lease(self, check_id: str) -> None:
        async with self._slots:
            if check_id not in self._scheduled:
                return
            check, schedule = self._scheduled[check_id]
            if not (lease := await self._leases.acquire(f"schedule {check_id}")):
                return
            try:
                await self._leases.run_under(lease, self._run_if_due(lease, check, schedule))
            except LeaseLost:
                log.warning("schedule_taken_over", check=check.name)

    async def _run_if_due(self, lease: Lease, check: Definition[Check], schedule: Schedule) -> None:
        # Another replica may have run it before this one got the lease.
        if await self._store.is_due(check.id, self._clock()):
            with new_trace("scheduled check", {"headrace.check": check.name}):
                run = await self._run_check(check)
                await self._store.finish(lease, check.id, schedule, run, self._clock())

    async def _deliver(self, call: WebhookCall) -> None:
        if call.check_id not in self._scheduled:
            return  # its schedule has just been removed
        check, _ = self._scheduled[call.check_id]
        event = RunEvent.model_validate_json(call.body)
        error = await call_webhook(check.document, event, self._public_url, self._clock())
        retry_at = retry_time(call, self._clock()) if error else None
        if error:
            log.warning("webhook_failed", check=check.name, cause=error, will_retry=bool(retry_at))
        await self._store.finish_call(call, error, retry_at)


async def _logging_failure(work: Coroutine[Any, Any, None]) -> None:
    with logging_failure(FAILED):  # it is still due at the next tick
        await work
