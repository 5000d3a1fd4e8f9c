"""Each check's last run and schedule as Prometheus metrics. Every replica gives the same."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, get_args

import sqlalchemy as sa
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from headrace_query_runner.runs.records.store import RecordStore, start_of_run
from headrace_query_runner.state.tables import IS_MANUAL_CHECK_RUN, runs, schedules, webhook_calls
from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.core.errors import Unavailable
from headrace_shared.http.metrics import ScrapedComponent
from headrace_shared.models.checks.compare import Verdict
from headrace_shared.state.database import Database

# For the catalog and for the database. Prometheus waits 10 seconds by default.
READ_WITHIN_SECONDS = 4

_SCHEDULES = sa.select(
    *schedules.c["check_id", "last_run_id", "verdict", "due_at", "webhook_error"],
    sa.select(runs.c.status)
    .where(runs.c.id == schedules.c.last_run_id)
    .scalar_subquery()
    .label("status"),
    sa.select(sa.func.count())
    .where(webhook_calls.c.check_id == schedules.c.check_id)
    .scalar_subquery()
    .label("calls"),
)
_LAST_MANUAL = (
    sa.select(runs.c.check_id, sa.func.max(runs.c.id))
    .where(IS_MANUAL_CHECK_RUN, runs.c.status.not_in(["running", "cancelled"]))
    .group_by(runs.c.check_id)
)


@dataclass(frozen=True)
class _LastRun:
    check_id: str
    trigger: Literal["schedule", "manual"]
    """Kept apart, so that a manual run with other values cannot silence a schedule's alert."""
    run_id: str
    verdict: Verdict | None


class CheckMetrics(ScrapedComponent):
    def __init__(self, database: Database, records: RecordStore, catalog: CatalogClient) -> None:
        self._database = database
        self._records = records
        self._catalog = catalog
        self._names: dict[str, str] = {}
        self._manual_verdicts: dict[str, Verdict | None] = {}  # by run, as a record may be large

    async def collect(self) -> list[Metric]:
        """Without the catalog it uses the last names. Without the database it gives no samples."""
        last_runs: list[_LastRun] = []
        scheduled: Sequence[Any] = []
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(READ_WITHIN_SECONDS):
                self._names = await self._catalog.check_names()
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(READ_WITHIN_SECONDS):
                async with self._database.read() as connection:
                    scheduled = (await connection.execute(_SCHEDULES)).all()
                    manual = (await connection.execute(_LAST_MANUAL)).all()
                last_runs = await self._last_runs(scheduled, manual)
        return [*_run_metrics(last_runs, self._names), *_schedule_metrics(scheduled, self._names)]

    async def _last_runs(self, scheduled: Sequence[Any], manual: Sequence[Any]) -> list[_LastRun]:
        found = [
            _LastRun(id, "schedule", run, verdict) for id, run, verdict, *_ in scheduled if run
        ]
        for check_id, run_id in manual:
            if check_id in self._names:
                found.append(_LastRun(check_id, "manual", run_id, await self._verdict_of(run_id)))
        self._manual_verdicts = {r.run_id: r.verdict for r in found if r.trigger == "manual"}
        return found

    async def _verdict_of(self, run_id: str) -> Verdict | None:
        if run_id not in self._manual_verdicts:
            stored = await self._records.get(run_id)
            comparison = stored.record.comparison if stored else None
            self._manual_verdicts[run_id] = comparison.verdict if comparison else None
        return self._manual_verdicts[run_id]


def _run_metrics(last_runs: list[_LastRun], names: dict[str, str]) -> Iterator[Metric]:
    verdicts = GaugeMetricFamily(
        "headrace_check_verdict",
        "1 for the verdict of a check's last run, and 0 for the other verdicts.",
        labels=["check", "trigger", "verdict"],
    )
    times = GaugeMetricFamily(
        "headrace_check_last_run_timestamp_seconds",
        "When a check's last run started, in seconds since 1970.",
        labels=["check", "trigger"],
    )
    for run in last_runs:
        if name := names.get(run.check_id):
            times.add_metric([name, run.trigger], start_of_run(run.run_id).timestamp())
            for verdict in get_args(Verdict) if run.verdict else ():
                verdicts.add_metric([name, run.trigger, verdict], verdict == run.verdict)
    yield from (verdicts, times)


def _schedule_metrics(scheduled: Sequence[Any], names: dict[str, str]) -> Iterator[Metric]:
    def gauge(name: str, meaning: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"headrace_check_{name}", meaning, labels=["check"])

    due = gauge("next_run_timestamp_seconds", "When it is due. It moves on as that run ends.")
    failed = gauge("scheduled_run_failed", "1 if its last scheduled run ended with an error.")
    calls = gauge("webhook_calls_pending", "Calls that its webhook has not yet accepted.")
    failing = gauge("webhook_failing", "1 if the last call to its webhook failed.")
    for row in scheduled:
        if name := names.get(row.check_id):
            due.add_metric([name], row.due_at.timestamp())
            failed.add_metric([name], row.status == "failed")
            calls.add_metric([name], row.calls)
            failing.add_metric([name], row.webhook_error is not None)
    yield from (due, failed, calls, failing)
