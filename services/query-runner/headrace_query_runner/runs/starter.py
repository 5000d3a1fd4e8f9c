"""From a request to its run: a new one, or one that is shared."""

from datetime import UTC, datetime, timedelta
from functools import partial

from headrace_query_runner.checks.check_run import CheckRunner
from headrace_query_runner.runs.lifecycle import Runs
from headrace_query_runner.runs.live import LiveRun, RunPlan
from headrace_query_runner.runs.records import RecordStore
from headrace_query_runner.runs.refusals import planned
from headrace_query_runner.runs.source_run import SourceRunner
from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.core.identity import Caller
from headrace_shared.models.runs import RunRequest
from headrace_shared.state.replicas import Replicas


class Starter:
    def __init__(
        self,
        runs: Runs,
        records: RecordStore,
        replicas: Replicas,
        catalog: CatalogClient,
        sources: SourceRunner,
        checks: CheckRunner,
    ) -> None:
        self._runs = runs
        self._records = records
        self._replicas = replicas
        self._catalog = catalog
        self._sources = sources
        self._checks = checks

    async def plan(self, request: RunRequest, caller: Caller) -> RunPlan:
        """The catalog refuses here what the caller may not run, and so may not share either."""
        if request.check is not None:
            check = await self._catalog.check(request.check, caller)
            plan_check = partial(self._checks.plan, request=request, caller=caller)
            return await planned(plan_check, check, caller, self._catalog)
        assert request.source is not None
        resolved = await self._catalog.source(request.source, caller)
        plan = partial(self._sources.plan, request=request, caller=caller, now=datetime.now(UTC))
        return await planned(plan, resolved, caller, self._catalog)

    def start_or_share(self, job: RunPlan, request: RunRequest, caller: Caller) -> LiveRun:
        if request.max_age_seconds is None:
            return self._runs.start(job, caller)
        shared = self._runs.shareable(job.identity, _ago(request.max_age_seconds))
        run = shared or self._runs.start(job, caller)
        run.is_detached = True  # others wait for it, or will
        return run

    async def replica_to_share_with(self, job: RunPlan, request: RunRequest) -> str | None:
        """Another replica that has a run to share, when this one has none."""
        if request.max_age_seconds is None or not self._replicas.are_several:
            return None
        since = _ago(request.max_age_seconds)
        if self._runs.shareable(job.identity, since):
            return None
        url = await self._records.replica_of_latest(job.identity, since)
        return url if url and await self._replicas.is_another_alive_at(url) else None


def _ago(seconds: float) -> datetime:
    return datetime.now(UTC) - timedelta(seconds=seconds)
