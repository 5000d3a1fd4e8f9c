"""The run of a check that compares: choose the method, and compare by it."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from headrace_query_runner.checks import sizing
from headrace_query_runner.checks.checksums.hosts import SessionAllowance
from headrace_query_runner.checks.checksums.method import ChecksumComparison, why_no_pushdown
from headrace_query_runner.checks.checksums.side import Side
from headrace_query_runner.checks.checksums.side_runs import run_sides
from headrace_query_runner.checks.checksums.statements import CannotChecksum
from headrace_query_runner.checks.history.history import History
from headrace_query_runner.checks.tally import Tally
from headrace_query_runner.fetch.failures import RunFailed
from headrace_query_runner.runs import source_runs
from headrace_query_runner.runs.lifecycle import Runs
from headrace_query_runner.runs.live import LiveRun, RunPlan
from headrace_query_runner.runs.source_run import SourceRunner
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.core.background import all_of
from headrace_shared.core.identity import Caller
from headrace_shared.core.settings import MB
from headrace_shared.models.internal.resolved import ResolvedCheck, ResolvedSource
from headrace_shared.models.runs import RunRequest
from headrace_shared.models.sources.source import DEFAULT_TIMEOUT_SECONDS
from headrace_shared.sandbox import Sandbox


@dataclass(frozen=True)
class ComparisonPlan:
    resolved: ResolvedCheck
    requests: Mapping[str, RunRequest]
    plans: Mapping[str, RunPlan]
    """Each fetches all of a source's rows."""
    caller: Caller
    now: datetime

    def source(self, name: str) -> ResolvedSource:
        """For a check that `why_no_pushdown` has passed."""
        source = self.resolved.sources[name]
        assert isinstance(source, ResolvedSource)
        return source


class Comparer:
    def __init__(
        self,
        settings: QueryRunnerSettings,
        runs: Runs,
        sources: SourceRunner,
        sandbox: Sandbox,
        history: History,
    ) -> None:
        self._settings = settings
        self._runs = runs
        self._sources = sources
        self._sandbox = sandbox
        self._history = history
        self._sessions = SessionAllowance(settings.max_connections // 2)
        # For the rows of one source, or of one round of buckets.
        self._fetch_bytes = settings.result_memory_mb * MB // 8

    async def run(self, plan: ComparisonPlan, run: LiveRun) -> pa.Table:
        assert plan.resolved.check.compare
        method = plan.resolved.check.compare.method
        if method == "checksums":
            return await self._by_checksums(plan, run, self._tally(plan, run))
        if method == "rows" or why_no_pushdown(plan.resolved):
            return await self._by_all_rows(plan, run)
        return await self._by_size(plan, run)

    async def _by_size(self, plan: ComparisonPlan, run: LiveRun) -> pa.Table:
        # 1. Most sources are small, and their first rows are all that they have.
        first_rows = {name: self._first_rows(plan, name) for name in plan.plans}
        async with source_runs.run_all(self._runs, first_rows, plan.caller, run) as children:
            limits = {
                name: sizing.most_rows_to_fetch(plan.source(name), child.table, self._fetch_bytes)
                for name, child in children.items()
                if child.table is not None and any(host.truncated for host in child.record.hosts)
            }
            if not limits:
                return await _by_rows(children, self._tally(plan, run), rows_before=0)
            source_runs.require_rows_or_outage(children)
            rows_before = _rows_fetched(children)
        await source_runs.discard_all(self._runs, run)

        # 2. Large ones are compared by checksums, if their databases can compute them.
        if await self._has_more_rows(plan, limits):
            tally = self._tally(plan, run)
            try:
                return await self._by_checksums(plan, run, tally, rows_before)
            except RunFailed as failure:
                # An old server may lack a function, or refuse the query as a subquery.
                if tally.has_begun or failure.code not in (CannotChecksum.code, "query_failed"):
                    raise
                await source_runs.discard_all(self._runs, run)

        # 3. The rest are fetched whole.
        return await self._by_all_rows(plan, run, rows_before)

    async def _by_all_rows(
        self, plan: ComparisonPlan, run: LiveRun, rows_before: int = 0
    ) -> pa.Table:
        async with source_runs.run_all(self._runs, plan.plans, plan.caller, run) as children:
            return await _by_rows(children, self._tally(plan, run), rows_before)

    def _tally(self, plan: ComparisonPlan, run: LiveRun) -> Tally:
        names_a_zone = any(request.time_zone for request in plan.requests.values())
        return Tally(plan.resolved, run, names_a_zone, self._history, self._sandbox, self._settings)

    def _first_rows(self, plan: ComparisonPlan, name: str) -> RunPlan:
        source = plan.source(name)
        max_rows = min(source.source.max_rows, sizing.small_rows(source))
        capped = sizing.with_max_rows(source, max_rows)
        return self._sources.plan(capped, plan.requests[name], plan.caller, plan.now)

    async def _by_checksums(
        self, plan: ComparisonPlan, run: LiveRun, tally: Tally, rows_before: int = 0
    ) -> pa.Table:
        async with self._sides(plan) as sides:
            work = ChecksumComparison(sides, tally, run, self._fetch_bytes).execute
            await run_sides(self._runs, sides, plan.plans, plan.caller, run, work)
        fetched = rows_before + sum(side.row_count for side in sides.values())
        return await tally.finish("checksums", fetched)

    async def _has_more_rows(self, plan: ComparisonPlan, limits: Mapping[str, int]) -> bool:
        """Whether any of these sources has more rows than its limit."""
        sides = {name: self._side(plan, name) for name in limits}
        return any(await all_of(sides[name].has_more_rows(n) for name, n in limits.items()))

    @asynccontextmanager
    async def _sides(self, plan: ComparisonPlan) -> AsyncIterator[dict[str, Side]]:
        sides = {name: self._side(plan, name) for name in plan.plans}
        each = min(self._settings.hosts_at_once_per_run, self._sessions.capacity // len(sides))
        async with self._sessions.take(sum(side.hold_up_to(each) for side in sides.values())):
            try:
                yield sides
            finally:
                for side in sides.values():
                    await side.close()

    def _side(self, plan: ComparisonPlan, name: str) -> Side:
        resolved = plan.source(name)
        bound = self._sources.bind(resolved, plan.requests[name], plan.caller, plan.now)
        seconds = resolved.source.timeout_seconds
        if seconds == DEFAULT_TIMEOUT_SECONDS:
            seconds = self._settings.checksum_timeout_seconds
        return Side(resolved, bound, self._sources, seconds)


async def _by_rows(children: Mapping[str, LiveRun], tally: Tally, rows_before: int) -> pa.Table:
    source_runs.require_rows_or_outage(children)
    await tally.add(children, {name: child.table for name, child in children.items()})
    return await tally.finish("rows", rows_before + _rows_fetched(children))


def _rows_fetched(children: Mapping[str, LiveRun]) -> int:
    return sum(host.row_count for child in children.values() for host in child.record.hosts)
