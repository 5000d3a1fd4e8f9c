"""The first step of a source's run: all that is worked out, or refused, before any I/O."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cache, partial

from pydantic_core import to_jsonable_python

from headrace_query_runner.drivers.registry import Drivers
from headrace_query_runner.fetch.fanout import FleetRequest, Target
from headrace_query_runner.fetch.members import select_members
from headrace_query_runner.query.nesting import check_nesting
from headrace_query_runner.query.parameters import bind
from headrace_query_runner.query.statements import Statement, Value
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_query_runner.steps.apply import check_steps
from headrace_query_runner.steps.time_zones import ValuesIn
from headrace_shared.core.identity import Caller
from headrace_shared.models.internal.resolved import (
    ResolvedConnection,
    ResolvedMember,
    ResolvedSource,
)
from headrace_shared.models.runs import InternalRunRequest, RunRequest, SentRequest
from headrace_shared.rows.encode.json_text import LARGEST_JSON_INTEGER

# These say who may use a connection and where, not what a run sent.
_UNSENT_FIELDS = {"description", "groups", "allowed_hosts", "secrets_set"}


@dataclass(frozen=True)
class BoundSource:
    fleet: FleetRequest
    values_in: ValuesIn
    sent: SentRequest
    identity: str


def bind_source(
    resolved: ResolvedSource,
    request: RunRequest,
    caller: Caller,
    now: datetime,
    drivers: Drivers,
    settings: QueryRunnerSettings,
) -> BoundSource:
    """Raises `Invalid` for every mistake that can be found without contacting a host."""
    source = resolved.source
    time_zone = request.time_zone or resolved.connection.settings.time_zone
    connection = resolved.connection.settings.model_copy(update={"time_zone": time_zone})
    driver = drivers.of(connection)
    by_host = request.values_by_host if isinstance(request, InternalRunRequest) else {}

    @cache
    def values_in(zone: str, host: str | None = None) -> dict[str, Value]:
        given = request.values | (by_host[host] if host else {})
        return bind(source, given, resolved.variables, zone, now)

    @cache
    def statement_in(zone: str, host: str | None) -> Statement:
        return driver.prepare(connection, source.query, values_in(zone, host))

    zone = connection.named_time_zone or "UTC"
    values = values_in(zone)
    has_dates = any(value.type in ("date", "timestamp") for value in values.values())
    check_nesting(source, settings.max_sql_depth)
    check_steps(source, values)
    statement = statement_in(zone, host=None)
    if resolved.members is not None:
        driver.check_fans_out(connection)

    def target(host: ResolvedMember) -> Target:
        own = partial(statement_in, host=host.label if host.label in by_host else None)
        in_host_zone = own if time_zone == "local" and has_dates else None
        return Target(host.label, own(zone), host.member, host.error, in_host_zone)

    targets = list(map(target, select_members(resolved, request.only_hosts)))
    sent = _sent_request(resolved.connection, statement, values, request)
    # An unsaved source's run is visible only to its author, so nobody else may share it.
    owner = None if resolved.reference else caller.user
    inputs = (sent.values, time_zone, by_host, [target.label for target in targets])
    return BoundSource(
        fleet=FleetRequest(driver, connection, caller, targets, source.timeout_seconds),
        values_in=values_in,
        sent=sent,
        identity=settings.keyed_hash(resolved, connection.secrets(), owner, inputs),
    )


def _sent_request(
    connection: ResolvedConnection,
    statement: Statement,
    values: Mapping[str, Value],
    request: RunRequest,
) -> SentRequest:
    """The record's `request`: what the run is about to send, without secrets."""
    settings = connection.settings
    fields = {
        name: value
        for name, value in settings.without_secrets().items()
        if name not in _UNSENT_FIELDS
    }
    return SentRequest(
        connection=fields | dict.fromkeys(settings.secrets(), "***") | {"name": connection.name},
        query=to_jsonable_python(statement.query, inf_nan_mode="strings", fallback=str),
        bound=[_as_json(each.value) for each in statement.values],
        values={name: _as_json(each.value) for name, each in values.items()},
        time_zone=request.time_zone or settings.time_zone or "UTC",
        only_hosts=request.only_hosts,
    )


def _as_json(value: object) -> object:
    """Written as it would be in a row."""
    match value:
        case tuple():
            return [_as_json(item) for item in value]
        case int() if abs(value) > LARGEST_JSON_INTEGER:
            return str(value)
        case float() if not math.isfinite(value):
            return str(Decimal(value))
        case Decimal():
            return format(value, "f")
        case _:
            return to_jsonable_python(value)
