"""A join's run: start a run for each input, wait for them all, then query and shape their rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from typing import Any, TypeAlias

import pyarrow as pa
from pydantic_core import to_jsonable_python

from headrace_query_runner.query.nesting import check_nesting
from headrace_query_runner.query.parameters import bind
from headrace_query_runner.query.zone_names import zone_named
from headrace_query_runner.runs import source_runs
from headrace_query_runner.runs.binding import as_json
from headrace_query_runner.runs.lifecycle import Runs
from headrace_query_runner.runs.live import LiveRun, RunPlan
from headrace_query_runner.runs.retry.origin import stored_origin
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_query_runner.steps.apply import check_steps, join, shape
from headrace_query_runner.steps.time_zones import (
    JOIN_IN_UTC,
    ValuesIn,
    only_zone,
    utc_notices,
)
from headrace_shared.core.errors import FieldError, Invalid
from headrace_shared.core.identity import Caller
from headrace_shared.models.internal.resolved import ResolvedJoin, ResolvedSource
from headrace_shared.models.results import Window
from headrace_shared.models.runs import InternalRunRequest, RunRequest, SentRequest
from headrace_shared.models.sources.parameters import Values
from headrace_shared.models.sources.source import Source
from headrace_shared.rows import columns_of
from headrace_shared.sandbox import Sandbox
from headrace_shared.sql.binding.dialects import DUCKDB
from headrace_shared.sql.binding.statements import Value
from headrace_shared.sql.source_rules import bound_read
from headrace_shared.steps.base import StepRows

PlanSource: TypeAlias = Callable[
    [ResolvedSource | ResolvedJoin, RunRequest, Caller, datetime], RunPlan
]


@dataclass(frozen=True)
class _BoundJoin:
    resolved: ResolvedJoin
    request: RunRequest
    caller: Caller
    plans: Mapping[str, RunPlan]
    time_zone: str | None
    """A zone's name, `local` to take it from the inputs' hosts, or None for UTC."""
    values_in: ValuesIn


class JoinRunner:
    def __init__(
        self,
        settings: QueryRunnerSettings,
        runs: Runs,
        plan_source: PlanSource,
        sandbox: Sandbox,
        max_bytes: int,
    ) -> None:
        self._settings = settings
        self._runs = runs
        self._plan_source = plan_source
        self._sandbox = sandbox
        self._max_bytes = max_bytes

    def plan(
        self, resolved: ResolvedJoin, request: RunRequest, caller: Caller, now: datetime
    ) -> RunPlan:
        """Raises `Invalid` for every mistake that can be found without contacting a host."""
        source = resolved.source
        time_zone = request.time_zone or zone_of_connections(resolved)
        zone = "UTC" if time_zone in (None, "local") else str(time_zone)
        requests = source_runs.split_request(
            request, resolved.inputs, "part of the join", source.parameters
        )
        if isinstance(request, InternalRunRequest) and (name := request.values_for_input):
            by_host = request.values_by_host
            requests[name] = InternalRunRequest(**dict(requests[name]), values_by_host=by_host)
        given = {name: each for name, each in request.values.items() if name in source.parameters}
        values_in = cache(partial(bind, source, given, resolved.variables, now=now))
        values = values_in(zone)
        check_nesting(source, self._settings.max_sql_depth)
        check_steps(source, values)
        statement = bound_read(source.query, values, DUCKDB)
        local_now = None if time_zone == "local" else now.astimezone(zone_named(zone))
        common = _common_values(source, given, local_now)
        plans = {
            name: self._plan_input(resolved, name, own_request, common, caller, now)
            for name, own_request in requests.items()
        }
        sent = SentRequest(
            query=statement.query,
            bound=[as_json(each.value) for each in statement.values],
            values=_recorded_values(values, plans),
            time_zone=time_zone or "UTC",
            only_hosts=request.only_hosts,
        )
        # An unsaved source's run is visible only to its author, so nobody else may share it.
        owner = None if resolved.reference else caller.user
        identities = [plan.identity for plan in plans.values()]
        saved_as = (resolved.reference, resolved.version)
        bound = _BoundJoin(resolved, request, caller, plans, time_zone, values_in)
        return RunPlan(
            execute=partial(self._run, bound),
            identity=self._settings.keyed_hash(saved_as, source, owner, sent, identities),
            connection_ids=resolved.connection_ids,
            request=sent,
            source=resolved.reference,
            definition_version=resolved.version,
            host_count=sum(plan.host_count for plan in plans.values()),
            origin=stored_origin(request, now, resolved),
        )

    def _plan_input(
        self,
        resolved: ResolvedJoin,
        name: str,
        request: RunRequest,
        common: Values,
        caller: Caller,
        now: datetime,
    ) -> RunPlan:
        own = resolved.inputs[name]
        if resolved.reference and not own.reference:  # saved too, so others may read its run
            own = own.model_copy(update={"reference": f"{resolved.reference}/inputs/{name}"})
        declared = source_runs.parameter_names(own)
        values = request.values | {key: each for key, each in common.items() if key in declared}
        try:
            return self._plan_source(
                own, request.model_copy(update={"values": values}), caller, now
            )
        except Invalid as refusal:
            errors = [_in_input(name, error) for error in refusal.errors]
            detail = f"For the input '{name}', {refusal.detail}"
            raise Invalid(detail, code=refusal.code, errors=errors) from None

    async def _run(self, bound: _BoundJoin, run: LiveRun) -> pa.Table:
        source = bound.resolved.source
        async with source_runs.run_all(self._runs, bound.plans, bound.caller, run) as children:
            records = source_runs.records_of(children)
            run.update_record(window=_most_sampled([each.window for each in records.values()]))
            source_runs.require_rows(records, "inputs", allow_outage=False)
            run.update_progress(stage="shaping")
            used = {
                name: source_runs.time_zones_used(bound.resolved.inputs[name], child)
                for name, child in children.items()
            }
            by_zone = source_runs.sources_by_zone(used)
            run.input_time_zones = {
                zone: all(used[name][zone] for name in names) for zone, names in by_zone.items()
            }
            zone = only_zone(by_zone) if bound.time_zone == "local" else bound.time_zone
            values = bound.values_in(zone or "UTC")
            inputs = {
                name: StepRows(child.table, notices=source_runs.named(name, child.notices))
                for name, child in children.items()
            }
            rows = await join(inputs, source, values, self._sandbox, self._max_bytes, zone)
        del inputs  # their rows may now leave the result memory
        run.update_record(fetched_columns=columns_of(rows.table.schema))

        if not bound.request.time_zone:
            rows = rows.with_notices(*source_runs.time_zone_notices(used).values())
        is_chosen = bound.time_zone or any(any(zones.values()) for zones in used.values())
        if is_chosen and not zone and by_zone.keys() - {"UTC"}:
            columns = [column for each in records.values() for column in each.columns]
            columns += run.record.fetched_columns
            notices = utc_notices(source, by_zone, bound.values_in, columns, JOIN_IN_UTC)
            rows = rows.with_notices(*notices)
        run.set_notices(rows.notices)

        rows = await shape(rows, source, values, self._sandbox, self._max_bytes, zone)
        rows_excluded = run.record.rows_excluded + rows.rows_excluded
        run.update_record(steps=list(rows.steps), rows_excluded=rows_excluded)
        run.set_notices(rows.notices)
        return rows.table


def zone_of_connections(resolved: ResolvedSource | ResolvedJoin) -> str | None:
    """None unless its connections name exactly one zone."""
    parts = (part for part in source_runs.parts_of(resolved) if isinstance(part, ResolvedSource))
    zones = set(filter(None, (part.time_zone for part in parts)))
    return zones.pop() if len(zones) == 1 else None


def _common_values(source: Source, given: Values, now: datetime | None) -> Values:
    """The join's own parameters, before its recodes, for the inputs that declare them too.

    With `now`, a relative date is worked out here, so it is the same day in every input's zone.
    """
    common = {}
    for name, parameter in source.parameters.items():
        common[name] = given.get(name, parameter.default)
        if now and common[name] is not None and parameter.type in ("date", "timestamp"):
            common[name] = to_jsonable_python(parameter.accept(common[name], now))
    return common


def _recorded_values(own: Mapping[str, Value], plans: Mapping[str, RunPlan]) -> dict[str, Any]:
    """The join's own values, and each parameter that has one value in all inputs that take it."""
    by_name: dict[str, list[Any]] = {}
    for plan in plans.values():
        for name, value in plan.request.values.items():
            by_name.setdefault(name, []).append(value)
    agreed = {
        name: values[0]
        for name, values in by_name.items()
        if not name.startswith("vars.") and all(each == values[0] for each in values)
    }
    return agreed | {name: as_json(each.value) for name, each in own.items()}


def _in_input(name: str, error: FieldError) -> FieldError:
    if error.field.partition(".")[0] in ("values", "only_hosts", "time_zone"):  # the request's
        return error
    return FieldError(field=f"inputs.{name}.{error.field}", message=error.message)


def _most_sampled(windows: list[Window | None]) -> Window | None:
    return max(filter(None, windows), key=lambda window: window.heaviest_sampling, default=None)
