"""What a check's run does: run its sources at once, each as a run of its own, then compare."""

import asyncio
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import pyarrow as pa

from headrace_query_runner.checks import source_runs
from headrace_query_runner.checks.comparison import compare_rows
from headrace_query_runner.checks.inputs import as_compared, time_zone_doubts
from headrace_query_runner.checks.source_requests import source_requests
from headrace_query_runner.checks.unverifiable_keys import unverifiable_keys_of
from headrace_query_runner.fetch.failures import RunFailed
from headrace_query_runner.runs.identity import identity_of
from headrace_query_runner.runs.lifecycle import Runs
from headrace_query_runner.runs.live import LiveRun, RunPlan
from headrace_query_runner.runs.source_run import SourceRunner
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_query_runner.steps.base import StepFailed, StepRows
from headrace_shared.core.errors import Invalid
from headrace_shared.core.identity import Caller
from headrace_shared.core.notices import Code, Notice, reasons_of
from headrace_shared.models.checks import Compare
from headrace_shared.models.internal.resolved import ResolvedCheck
from headrace_shared.models.runs import Comparison, RunRequest, SentRequest
from headrace_shared.sandbox import Sandbox

NOTHING_COMPARED = Comparison(
    verdict="inconclusive", matched=0, different=0, missing=0, unknown=0, duplicate_keys=0
)


class CheckRunner:
    def __init__(
        self, settings: QueryRunnerSettings, runs: Runs, sources: SourceRunner, sandbox: Sandbox
    ) -> None:
        self._settings = settings
        self._runs = runs
        self._sources = sources
        self._sandbox = sandbox

    def plan(self, resolved: ResolvedCheck, request: RunRequest, caller: Caller) -> RunPlan:
        """Raises `Invalid` for whatever can be refused without asking a host."""
        connection_ids = frozenset(each.connection.id for each in resolved.sources.values())
        jobs, now = {}, datetime.now(UTC)  # one `today` for all, even at midnight
        for name, own_request in source_requests(resolved, request).items():
            try:
                job = self._sources.plan(resolved.sources[name], own_request, caller, now)
            except Invalid as refusal:
                detail = f"For the source '{name}', {refusal.detail}"
                raise Invalid(detail, code=refusal.code, errors=refusal.errors) from None
            # Its record names the check, so it is only for those who can see the check.
            jobs[name] = replace(job, check=resolved.name, connection_ids=connection_ids)
        asked = (resolved.id, resolved.check.compare, [job.identity for job in jobs.values()])
        return RunPlan(
            work=partial(self._run, resolved, request, jobs, caller),
            identity=identity_of(self._settings.service_key, asked),
            connection_ids=connection_ids,
            request=SentRequest(
                values=request.values,
                time_zone=request.time_zone or "UTC",
                only_hosts=request.only_hosts,
            ),
            check=resolved.name,
        )

    async def _run(
        self,
        resolved: ResolvedCheck,
        request: RunRequest,
        jobs: Mapping[str, RunPlan],
        caller: Caller,
        run: LiveRun,
    ) -> pa.Table:
        with ExitStack() as waiting:
            parts = {name: self._runs.start(job, caller, part_of=run) for name, job in jobs.items()}
            for part in parts.values():
                waiting.enter_context(self._runs.waiting_for(part))
            await source_runs.follow(run, parts)
            records = {name: part.record for name, part in parts.items()}
            source_runs.note_sources(run, records)
            source_runs.set_notices(run, {name: part.notices for name, part in parts.items()})
            if resolved.check.compare is None:
                source_runs.require_rows(records)
                first, *others = parts.values()
                return source_runs.overview(records) if others else first.table
            try:
                source_runs.require_rows(records)
                doubts = {} if request.time_zone else time_zone_doubts(resolved.sources, records)
                return await self._compare(resolved, resolved.check.compare, parts, doubts, run)
            except (RunFailed, StepFailed) as failure:
                run.update_record(comparison=NOTHING_COMPARED)
                if isinstance(failure, StepFailed):
                    raise RunFailed(failure.code, failure.detail) from None
                raise

    async def _compare(
        self,
        resolved: ResolvedCheck,
        compare: Compare,
        parts: Mapping[str, LiveRun],
        doubts: Mapping[str, Notice],
        run: LiveRun,
    ) -> pa.Table:
        run.update_progress(stage="comparing")
        answered = {
            name: StepRows(part.table, notices=part.notices)
            for name, part in parts.items()
            if part.table is not None
        }
        sides = await asyncio.to_thread(as_compared, answered, compare)
        notices, unverifiable = {}, {}
        for name, part in parts.items():
            own = notices[name] = list(sides[name].notices if name in sides else part.notices)
            own += [doubts[name]] if name in doubts else []
            source = resolved.sources[name]
            if spot := await unverifiable_keys_of(
                source, part.record, own, compare.keys, self._sandbox
            ):
                unverifiable[name] = spot
                if not reasons_of(own):
                    own.append(
                        Notice(Code.HOST_MISSING, "`only_hosts` left some of its hosts out.")
                    )
        source_runs.set_notices(run, notices)
        compared = await compare_rows(
            {name: sides[name].table if name in sides else None for name in parts},
            unverifiable,
            compare,
            self._sandbox,
            timeout_seconds=self._settings.compare_timeout_seconds,
            max_bytes=run.reservation.available_bytes // 2,
        )
        run.update_record(comparison=compared.comparison)
        if compared.comparison.verdict == "match" and not compared.comparison.matched:
            run.add_notices(Notice(Code.NO_ROWS, "No source has any rows to compare."))
        if compared.is_truncated:
            cause = "The result memory holds only some unmatched keys. The counts are of all."
            run.add_notices(Notice(Code.MORE_ROWS, cause))
        return compared.unmatched
