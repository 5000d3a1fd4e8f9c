"""A check's run: start a run for each source, wait for them all, then compare their rows."""

import asyncio
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import partial

import pyarrow as pa

from headrace_query_runner.checks import source_runs
from headrace_query_runner.checks.comparison import compare_rows
from headrace_query_runner.checks.inputs import as_compared, time_zone_notices
from headrace_query_runner.checks.unverifiable_keys import unverifiable_keys_of
from headrace_query_runner.fetch.failures import RunFailed
from headrace_query_runner.runs.lifecycle import Runs
from headrace_query_runner.runs.live import LiveRun, RunPlan
from headrace_query_runner.runs.origin import stored_origin
from headrace_query_runner.runs.source_run import SourceRunner
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_query_runner.steps.base import StepFailed, StepRows
from headrace_shared.core.errors import Invalid
from headrace_shared.core.identity import Caller
from headrace_shared.core.notices import Code, Notice, name_hosts, reasons_of
from headrace_shared.models.checks import Compare
from headrace_shared.models.internal.resolved import ResolvedCheck
from headrace_shared.models.runs import Comparison, RunRequest, SentRequest
from headrace_shared.sandbox import Sandbox

NOTHING_COMPARED = Comparison(
    verdict="inconclusive", matched=0, different=0, missing=0, unknown=0, duplicate_keys=0
)
_HOSTS_LEFT_OUT = Notice(Code.HOST_MISSING, "`only_hosts` left some of its hosts out.")


class CheckRunner:
    def __init__(
        self, settings: QueryRunnerSettings, runs: Runs, sources: SourceRunner, sandbox: Sandbox
    ) -> None:
        self._settings = settings
        self._runs = runs
        self._sources = sources
        self._sandbox = sandbox

    def plan(
        self, resolved: ResolvedCheck, request: RunRequest, caller: Caller, now: datetime
    ) -> RunPlan:
        """Raises `Invalid` for every mistake that can be found without contacting a host."""
        connection_ids = frozenset(each.connection.id for each in resolved.sources.values())
        plans = {}
        for name, own_request in _source_requests(resolved, request).items():
            try:
                plan = self._sources.plan(resolved.sources[name], own_request, caller, now)
            except Invalid as refusal:
                detail = f"For the source '{name}', {refusal.detail}"
                raise Invalid(detail, code=refusal.code, errors=refusal.errors) from None
            # Its record names the check, so only users who can see the check may read it.
            plans[name] = replace(plan, check=resolved.name, connection_ids=connection_ids)
        inputs = (resolved.id, resolved.check.compare, [plan.identity for plan in plans.values()])
        return RunPlan(
            execute=partial(self._run, resolved, request, plans, caller),
            identity=self._settings.keyed_hash(inputs),
            connection_ids=connection_ids,
            request=SentRequest(
                values=request.values,
                time_zone=request.time_zone or "UTC",
                only_hosts=request.only_hosts,
            ),
            check=resolved.name,
            origin=stored_origin(request, now),
        )

    async def _run(
        self,
        resolved: ResolvedCheck,
        request: RunRequest,
        plans: Mapping[str, RunPlan],
        caller: Caller,
        run: LiveRun,
    ) -> pa.Table:
        with ExitStack() as waiting:
            children = {
                name: self._runs.start(plan, caller, parent=run) for name, plan in plans.items()
            }
            for child in children.values():
                waiting.enter_context(self._runs.waiting_for(child))
            await source_runs.follow(run, children)
            records = {name: child.record for name, child in children.items()}
            source_runs.record_sources(run, records)
            source_runs.set_notices(run, {name: child.notices for name, child in children.items()})
            if resolved.check.compare is None:
                source_runs.require_rows(records)
                first, *others = children.values()
                return source_runs.overview(records) if others else first.table
            try:
                source_runs.require_rows(records)
                zones = {} if request.time_zone else time_zone_notices(resolved.sources, records)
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
                    own.append(_HOSTS_LEFT_OUT)
        source_runs.set_notices(run, notices)
        compared = await compare_rows(
            {name: sides[name].table if name in sides else None for name in children},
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
            cause = "Only some unmatched keys fit in the result memory. The counts cover all keys."
            run.add_notices(Notice(Code.MORE_ROWS, cause))
        return compared.unmatched


def _source_requests(resolved: ResolvedCheck, request: RunRequest) -> dict[str, RunRequest]:
    """Each source gets the values that it declares, and those of `only_hosts` that it has."""
    declared = {name for each in resolved.sources.values() for name in each.source.parameters}
    if unknown := sorted(request.values.keys() - declared):
        raise Invalid.at(
            f"values.{unknown[0]}",
            f"No source of the check has a parameter '{unknown[0]}'. They declare: "
            f"{', '.join(sorted(declared)) or 'none'}.",
            code="unknown_parameter",
        )
    wanted = set(request.only_hosts or ())
    hosts = {
        name: [member.label for member in each.members or () if member.label in wanted]
        for name, each in resolved.sources.items()
    }
    if unknown := sorted(wanted.difference(*hosts.values())):
        message = f"No source of the check has a host named {name_hosts(unknown)}."
        raise Invalid.at("only_hosts", message, code="unknown_host")
    return {
        name: RunRequest(
            source=each.reference,
            values={key: v for key, v in request.values.items() if key in each.source.parameters},
            time_zone=request.time_zone,
            only_hosts=hosts[name] or None,
        )
        for name, each in resolved.sources.items()
    }
