"""The stored state of schedules: when each is due, its last verdict, and the calls not yet made."""

from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from headrace_query_runner.schedules.notifications import NotificationState, after_run
from headrace_query_runner.schedules.scheduled_run import ScheduledRun
from headrace_query_runner.state.tables import schedules, webhook_calls
from headrace_shared.models.checks.schedule import CheckStatus, Schedule
from headrace_shared.models.cron import next_time
from headrace_shared.models.webhooks import RunEvent
from headrace_shared.state.database import Database
from headrace_shared.state.leases import Lease, Leases

IDS_IN_A_QUERY = 500

_schedule, _call = schedules.c, webhook_calls.c


@dataclass(frozen=True)
class WebhookCall:
    run_id: str
    check_id: str
    body: str
    attempts: int
    created_at: datetime


class ScheduleStore:
    """Keyed by check id, so a check that is deleted and created again starts afresh."""

    def __init__(self, database: Database, leases: Leases) -> None:
        self._database = database
        self._leases = leases

    async def update(
        self, wanted: Mapping[str, Schedule], deleted: Collection[str], now: datetime
    ) -> None:
        """A schedule with unchanged timing keeps its due time. Checks not named are untouched."""
        stored = await self._timings([*wanted, *deleted])
        changed = [id for id, schedule in wanted.items() if stored.get(id) != _timing(schedule)]
        gone = stored.keys() & deleted
        if not (changed or gone):
            return
        async with self._database.write() as connection:
            for check_id in sorted(changed):
                schedule = wanted[check_id]
                timing = {"timing": _timing(schedule), "due_at": _due(schedule, now)}
                insert = self._database.insert(schedules).values(check_id=check_id, **timing)
                await connection.execute(
                    insert.on_conflict_do_update(
                        index_elements=["check_id"],
                        set_=timing,
                        where=_schedule.timing != insert.excluded.timing,
                    )
                )
            await connection.execute(schedules.delete().where(_schedule.check_id.in_(gone)))

    async def clear_webhook_errors(self, check_ids: Container[str]) -> None:
        """For webhooks that work again or are gone. The next call may be months away."""
        failing = sa.select(_schedule.check_id).where(_schedule.webhook_error.is_not(None))
        async with self._database.read() as connection:
            found = [id for id in await connection.scalars(failing) if id in check_ids]
        if found:
            clear = schedules.update().values(webhook_error=None)
            async with self._database.write() as connection:
                await connection.execute(clear.where(_schedule.check_id.in_(found)))

    async def due(self, now: datetime) -> list[str]:
        query = sa.select(_schedule.check_id).where(_schedule.due_at <= now)
        async with self._database.read() as connection:
            return list(await connection.scalars(query.order_by(_schedule.due_at)))

    async def is_due(self, check_id: str, now: datetime) -> bool:
        is_due = sa.exists().where(_schedule.check_id == check_id, _schedule.due_at <= now)
        async with self._database.read() as connection:
            return bool(await connection.scalar(sa.select(is_due)))

    async def finish(
        self, lease: Lease, check_id: str, schedule: Schedule, run: ScheduledRun, now: datetime
    ) -> None:
        """In one transaction, so an interrupted run is repeated and no webhook call is lost."""
        this, outcome = _schedule.check_id == check_id, run.outcome
        async with self._database.write() as connection:
            await self._leases.check(connection, lease)
            before = await connection.execute(schedules.select().where(this).with_for_update())
            if not (row := before.first()):
                return
            state, notification = NotificationState(), None
            if outcome:
                state, notification = after_run(_state(row), outcome, schedule.notify_after_runs)
            changes: dict[str, object] = {
                "verdict": outcome and outcome.verdict,
                "last_run_id": run.record.id,
                "notification_state": state.model_dump_json(),
            }
            if row.timing == _timing(schedule):  # else it was edited meanwhile, and is set already
                changes["due_at"] = _due(schedule, now)
            await connection.execute(schedules.update().where(this).values(changes))
            if schedule.webhook and notification:
                event = RunEvent.of(
                    run.record, notification.previous_verdict, notification.new_differences
                )
                await connection.execute(
                    webhook_calls.insert().values(
                        run_id=event.run_id,
                        check_id=check_id,
                        body=event.model_dump_json(),
                        attempts=0,
                        created_at=now,
                        attempt_at=now,
                    )
                )

    async def claim_calls(
        self, check_ids: Container[str], now: datetime, until: datetime
    ) -> list[WebhookCall]:
        """Each check's oldest call, if it is due. No other replica gets it before `until`."""
        oldest = sa.select(sa.func.min(_call.run_id)).group_by(_call.check_id)
        is_due = _call.run_id.in_(oldest) & (_call.attempt_at <= now)
        async with self._database.read() as connection:
            due = await connection.scalars(sa.select(_call.check_id).where(is_due))
        if not (wanted := [check_id for check_id in due if check_id in check_ids]):
            return []
        claim = webhook_calls.update().where(is_due, _call.check_id.in_(wanted))
        claim = claim.values(attempt_at=until, attempts=_call.attempts + 1)
        fields = (_call.run_id, _call.check_id, _call.body, _call.attempts, _call.created_at)
        async with self._database.write() as connection:
            return [WebhookCall(*row) for row in await connection.execute(claim.returning(*fields))]

    async def finish_call(
        self, call: WebhookCall, error: str | None, retry_at: datetime | None
    ) -> None:
        of_check = schedules.update().where(_schedule.check_id == call.check_id)
        retry = webhook_calls.update().values(attempt_at=retry_at)
        change = retry if retry_at else webhook_calls.delete()
        async with self._database.write() as connection:
            await connection.execute(of_check.values(webhook_error=error))
            await connection.execute(change.where(_call.run_id == call.run_id))

    async def status(self, check_id: str) -> CheckStatus:
        pending = sa.select(sa.func.count()).where(_call.check_id == check_id).scalar_subquery()
        query = sa.select(
            _schedule.due_at.label("next_run_at"),
            _schedule.last_run_id,
            _schedule.verdict,
            _schedule.webhook_error,
            pending.label("webhook_calls_pending"),
        )
        async with self._database.read() as connection:
            rows = await connection.execute(query.where(_schedule.check_id == check_id))
            return CheckStatus.model_validate(dict(rows.mappings().first() or {}))

    async def _timings(self, check_ids: list[str]) -> dict[str, str]:
        query, timings = sa.select(_schedule.check_id, _schedule.timing), {}
        async with self._database.read() as connection:
            for start in range(0, len(check_ids), IDS_IN_A_QUERY):
                some = _schedule.check_id.in_(check_ids[start : start + IDS_IN_A_QUERY])
                rows = await connection.execute(query.where(some))
                timings.update({row.check_id: row.timing for row in rows})
        return timings


def _state(row: Any) -> NotificationState:
    if row.notification_state is None:  # earlier releases reported each verdict at once
        return NotificationState(reported_verdict=row.verdict)
    return NotificationState.model_validate_json(row.notification_state)


def _timing(schedule: Schedule) -> str:
    return f"{schedule.cron} {schedule.time_zone or 'UTC'}"


def _due(schedule: Schedule, now: datetime) -> datetime:
    return next_time(schedule.cron, schedule.time_zone or "UTC", now)
