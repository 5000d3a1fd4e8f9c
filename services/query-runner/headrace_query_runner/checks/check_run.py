"""A check's run: start a run for each source, wait for them all, then compare their rows."""

import asyncio
from collections.abc import Mapping
from datetime import datetime
from functools import partial

import pyarrow as pa

from headrace_query_runner.checks.comparison import compare_rows
from headrace_query_runner.checks.expect.condition import Condition
from headrace_query_runner.checks.expect.judge import ExpectJudge
from headrace_query_runner.checks.history.history import History
from headrace_query_runner.checks.inputs import as_compared
from headrace_query_runner.checks.unverifiable_keys import HOSTS_LEFT_OUT, unverifiable_keys_of
from headrace_query_runner.fetch.failures import RunFailed
from headrace_query_runner.runs import source_runs
from headrace_query_runner.runs.lifecycle import Runs
from headrace_query_runner.runs.live import LiveRun, RunPlan
from headrace_query_runner.runs.retry.origin import stored_origin
from headrace_query_runner.runs.source_run import SourceRunner
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_query_runner.steps.base import StepFailed, StepRows
from headrace_shared.core.errors import Invalid
from headrace_shared.core.identity import Caller
from headrace_shared.core.notices import Code, Notice, reasons_of
from headrace_shared.models.checks.compare import Compare, Comparison
from headrace_shared.models.internal.resolved import ResolvedCheck
from headrace_shared.models.runs import RunRecord, RunRequest, SentRequest
from headrace_shared.sandbox import Sandbox

NOTHING_COMPARED = Comparison(
    verdict="inconclusive", matched=0, different=0, missing=0, unknown=0, duplicate_keys=0
)


class CheckRunner:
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
        self._expect = ExpectJudge(settings, sandbox, history)

    def plan(
        self, resolved: ResolvedCheck, request: RunRequest, caller: Caller, now: datetime
    ) -> RunPlan:
        """Raises `Invalid` for every mistake that can be found without contacting a host."""
        sources = resolved.sources
        plans = {}
        for name, own in source_runs.split_request(request, sources, "source of the check").items():
            try:
                plans[name] = self._sources.plan(sources[name], own, caller, now)
            except Invalid as refusal:
                detail = f"For the source '{name}', {refusal.detail}"
                raise Invalid(detail, code=refusal.code, errors=refusal.errors) from None
        condition = Condition.of(resolved, request, now)
        rules = (resolved.check.compare, resolved.check.expect, resolved.check.min_rows)
        inputs = (resolved.id, rules, [plan.identity for plan in plans.values()])
        plan = RunPlan(
            execute=partial(self._run, resolved, request, plans, condition, caller),
            identity=self._settings.keyed_hash(inputs),
            connection_ids=resolved.connection_ids,
            request=SentRequest(
                values=request.values,
                time_zone=request.time_zone or "UTC",
                only_hosts=request.only_hosts,
            ),
            check=resolved.name,
            origin=stored_origin(request, now),
        )
        return self._history.tracked(plan, resolved, request, now)

    async def _run(
        self,
        resolved: ResolvedCheck,
        request: RunRequest,
        plans: Mapping[str, RunPlan],
        condition: Condition | None,
        caller: Caller,
        run: LiveRun,
    ) -> pa.Table:
        async with source_runs.run_all(self._runs, plans, caller, run) as children:
            records = {name: child.record for name, child in children.items()}
            first, *others = children.values()
            if not others:
                run.update_record(steps=first.record.steps, window=first.record.window)
            if not resolved.check.has_verdict:
                source_runs.require_rows(records, "sources", allow_outage=True)
                return _overview(records) if others else first.table
            try:
                source_runs.require_rows(records, "sources", allow_outage=True)
                if condition:
                    return await self._expect.judge(resolved, condition, first, run)
                assert resolved.check.compare
                used = {
                    name: source_runs.time_zones_used(resolved.sources[name], child)
                    for name, child in children.items()
                }
                zones = {} if request.time_zone else source_runs.time_zone_notices(used)
                return await self._compare(resolved, resolved.check.compare, children, zones, run)
            except (RunFailed, StepFailed):
                run.update_record(comparison=NOTHING_COMPARED)
                raise

    async def _compare(
        self,
        resolved: ResolvedCheck,
        compare: Compare,
        children: Mapping[str, LiveRun],
        zone_notices: Mapping[str, Notice],
        run: LiveRun,
    ) -> pa.Table:
        run.update_progress(stage="comparing")
        answered = {
            name: StepRows(child.table, notices=child.notices)
            for name, child in children.items()
            if child.table is not None
        }
        sides = await asyncio.to_thread(as_compared, answered, compare)
        notices, unverifiable = {}, {}
        for name, child in children.items():
            own = notices[name] = list(sides[name].notices if name in sides else child.notices)
            own += [zone_notices[name]] if name in zone_notices else []
            if keys := await unverifiable_keys_of(
                resolved.sources[name], child.record, own, compare.keys, self._sandbox
            ):
                unverifiable[name] = keys
                if not reasons_of(own):
                    own.append(HOSTS_LEFT_OUT)
        source_runs.set_notices(run, notices)
        history = await self._history.open(run, resolved, unverifiable)
        compared = await compare_rows(
            {name: sides[name].table if name in sides else None for name in children},
            unverifiable,
            compare,
            self._sandbox,
            timeout_seconds=self._settings.compare_timeout_seconds,
            max_bytes=run.reservation.available_bytes // 2,
        )
        rows = await asyncio.to_thread(history.label, compared.unmatched)
        run.update_record(comparison=await history.finish(compared.comparison))
        if compared.comparison.verdict == "match" and not compared.comparison.matched:
            run.add_notices(Notice(Code.NO_ROWS, "No source has any rows to compare."))
        if compared.is_truncated:
            cause = "Only some unmatched keys fit in the result memory. The counts cover all keys."
            run.add_notices(Notice(Code.MORE_ROWS, cause))
        return rows


def _overview(records: Mapping[str, RunRecord]) -> pa.Table:
    """The rows of a check that has several sources and does not compare them."""
    return pa.Table.from_pylist(
        [
            {"source": name, "run_id": record.id}
            | record.model_dump(include={"status", "complete", "row_count"})
            for name, record in records.items()
        ]
    )
