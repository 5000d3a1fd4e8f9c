"""What a source's run does: bind the values, ask every host, put the rows together, shape them."""

import asyncio
from contextlib import closing
from datetime import datetime
from functools import cache, partial

import pyarrow as pa

from headrace_query_runner.drivers.registry import Drivers
from headrace_query_runner.fetch.budget import FetchBudget
from headrace_query_runner.fetch.combine import notices_of, notices_of_shards, require_an_answer
from headrace_query_runner.fetch.failures import RunFailed
from headrace_query_runner.fetch.fanout import FanOut, FleetRequest, Target
from headrace_query_runner.fetch.members import select_members
from headrace_query_runner.fetch.union import union
from headrace_query_runner.query.nesting import check_nesting
from headrace_query_runner.query.parameters import bind
from headrace_query_runner.query.statements import Statement, Value
from headrace_query_runner.runs.binding import sent_request
from headrace_query_runner.runs.identity import identity_of
from headrace_query_runner.runs.live import LiveRun, RunPlan
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_query_runner.steps.apply import check_steps, shape
from headrace_query_runner.steps.base import StepFailed, StepRows
from headrace_query_runner.steps.time_zones import ValuesIn, time_zone_of_steps
from headrace_shared.core.identity import Caller
from headrace_shared.core.notices import first_failure
from headrace_shared.core.settings import MB
from headrace_shared.models.internal.resolved import ResolvedMember, ResolvedSource
from headrace_shared.models.runs import InternalRunRequest, RunRequest
from headrace_shared.rows import columns_of
from headrace_shared.sandbox import Sandbox

# So few are united in less time than a thread, which may be busy, takes to start on them.
FEW_HOSTS, FEW_ROWS = 16, 10_000


class SourceRunner:
    def __init__(self, settings: QueryRunnerSettings, drivers: Drivers, sandbox: Sandbox) -> None:
        self._key = settings.service_key
        # The other half is for the copy that a step makes, and for everybody else.
        self._max_bytes = settings.result_memory_mb * MB // 2
        self._fan_out = FanOut(settings.hosts_at_once, settings.hosts_at_once_per_run)
        self._max_sql_depth = settings.max_sql_depth
        self._drivers = drivers
        self._sandbox = sandbox

    def plan(
        self, resolved: ResolvedSource, request: RunRequest, caller: Caller, now: datetime
    ) -> RunPlan:
        """Raises `Invalid` for whatever can be refused without asking a host."""
        source, connection = resolved.source, resolved.connection
        time_zone = request.time_zone or connection.settings.time_zone
        settings = connection.settings.model_copy(update={"time_zone": time_zone})
        driver = self._drivers.of(settings)
        by_host = request.values_by_host if isinstance(request, InternalRunRequest) else {}

        @cache
        def values_in(zone: str, host: str | None = None) -> dict[str, Value]:
            given = request.values | (by_host[host] if host else {})
            return bind(source, given, resolved.variables, zone, now)

        @cache
        def statement_in(zone: str, host: str | None) -> Statement:
            return driver.prepare(settings, source.query, values_in(zone, host))

        def target(each: ResolvedMember) -> Target:
            own = partial(statement_in, host=each.label if each.label in by_host else None)
            return Target(each.label, own(zone), each.member, each.error, own if is_local else None)

        zone = settings.named_time_zone or "UTC"
        values = values_in(zone)
        is_local = time_zone == "local" and any(
            v.type in ("date", "timestamp") for v in values.values()
        )
        check_nesting(source, self._max_sql_depth)
        check_steps(source, values)
        statement = statement_in(zone, host=None)
        if resolved.members is not None:
            driver.check_fans_out(settings)
        targets = list(map(target, select_members(resolved, request.only_hosts)))
        question = FleetRequest(driver, settings, caller, targets, source.timeout_seconds)
        sent = sent_request(connection, statement, values, request)
        # Nobody shares another's unsaved run, which they may not even see.
        owner = None if resolved.reference else caller.user
        asked = (sent.values, time_zone, by_host, [target.label for target in targets])
        return RunPlan(
            work=partial(self._run, resolved, values_in, question),
            identity=identity_of(self._key, resolved, settings.secrets(), owner, asked),
            connection_ids=frozenset([connection.id]),
            request=sent,
            source=resolved.reference,
            host_count=len(resolved.members or ()),
        )

    async def _run(
        self, resolved: ResolvedSource, values_in: ValuesIn, question: FleetRequest, run: LiveRun
    ) -> pa.Table:
        source = resolved.source
        with closing(FetchBudget(source.max_rows, self._max_bytes, run.reservation)) as budget:
            rows = await self._fetch(question, budget, run, is_fleet=resolved.members is not None)
        run.update_progress(stage="shaping")
        zone, doubts = time_zone_of_steps(
            question.connection.time_zone,
            source,
            question.targets[0].statement,
            values_in,
            run.record,
        )
        try:
            rows = await shape(
                rows.with_notices(*doubts),
                source,
                values_in(zone or "UTC"),
                self._sandbox,
                self._max_bytes,
                zone,
            )
        except StepFailed as failure:
            raise RunFailed(failure.code, failure.detail) from None
        run.update_record(steps=list(rows.steps), rows_excluded=rows.rows_excluded)
        run.set_notices(rows.notices)
        return rows.table

    async def _fetch(
        self, question: FleetRequest, budget: FetchBudget, run: LiveRun, *, is_fleet: bool
    ) -> StepRows:
        run.exchanges = budget.exchanges
        run.count_rows = lambda: budget.row_count
        run.update_progress(hosts_total=len(question.targets))
        answers = await self._fan_out.ask(question, budget, run.finished_hosts.append)
        run.update_record(
            hosts=[answer.outcome for answer in answers],
            window=next((answer.rows.window for answer in answers if answer.rows.window), None),
        )
        run.set_notices(notices_of(answers, is_fleet=is_fleet))
        require_an_answer(answers)
        lacks_hosts = run.record.request.only_hosts or any(each.outcome.error for each in answers)
        run.add_notices(*notices_of_shards(answers, expects_all=not lacks_hosts))
        if failure := first_failure(run.notices):
            raise RunFailed(failure.code.value, failure.text)
        tables = {answer.outcome.host: answer.rows.tables for answer in answers}
        unite = partial(union, tables, run.notices, tagged=is_fleet)
        are_few = len(answers) <= FEW_HOSTS and budget.row_count <= FEW_ROWS
        table, notices = unite() if are_few else await asyncio.to_thread(unite)
        run.update_record(fetched_columns=columns_of(table.schema))
        run.set_notices(notices)
        return StepRows(table, notices=notices)
