"""The first step of a source's run: all that is worked out, or refused, before any I/O."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cache, partial
from typing import Any

import pyarrow as pa
from pydantic_core import to_jsonable_python

from headrace_query_runner.drivers.base import Query
from headrace_query_runner.drivers.registry import Drivers
from headrace_query_runner.drivers.writable import refuse_if_writable
from headrace_query_runner.fetch.combine.combiner import Combiner
from headrace_query_runner.fetch.combine.engines import CannotCombine, engine_of
from headrace_query_runner.fetch.fanout import FleetRequest, Target
from headrace_query_runner.fetch.members import SelectedMember, select_members
from headrace_query_runner.query.nesting import check_nesting
from headrace_query_runner.query.parameters import bind
from headrace_query_runner.runs.source_runs import parameter_names
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_query_runner.steps.apply import check_steps
from headrace_query_runner.steps.time_zones import ValuesIn
from headrace_shared.core.errors import Invalid
from headrace_shared.core.identity import Caller
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.models.connections.sql import ServerConnection
from headrace_shared.models.internal.resolved import ResolvedConnection, ResolvedSource
from headrace_shared.models.runs import InternalRunRequest, RunRequest, SentRequest
from headrace_shared.rows.encode.json_text import LARGEST_JSON_INTEGER
from headrace_shared.sql.binding.statements import Statement, Value

# These say who may use a connection and where, not what a run sent.
_UNSENT_FIELDS = {"description", "groups", "allowed_hosts", "secrets_set"}


@dataclass(frozen=True)
class BoundSource:
    fleet: FleetRequest
    time_zone: str | None
    """The run's zone: a name, `local`, or None if nothing chose one."""
    statements: Sequence[Statement]
    """One for each connection that is queried."""
    values_in: ValuesIn
    sent: SentRequest
    identity: str
    combiner: Combiner | None
    """Set for a source with `combine`."""


def bind_source(
    resolved: ResolvedSource,
    request: RunRequest,
    caller: Caller,
    now: datetime,
    drivers: Drivers,
    settings: QueryRunnerSettings,
) -> BoundSource:
    """Raises `Invalid` for every mistake that can be found without contacting a host."""
    source, own = resolved.source, resolved.connection
    connections = resolved.member_connections | {own.name: own}
    time_zone = request.time_zone or resolved.time_zone
    by_host = request.values_by_host if isinstance(request, InternalRunRequest) else {}
    for_listing = parameter_names(resolved) - source.parameters.keys()

    def in_run_zone(connection: BaseConnection) -> BaseConnection:
        """A zone that the run names holds for every member. Otherwise each keeps its own."""
        zone = time_zone if time_zone not in (None, "local") else connection.time_zone or time_zone
        return connection.model_copy(update={"time_zone": zone})

    @cache
    def values_in(zone: str, host: str | None = None) -> dict[str, Value]:
        given = {name: each for name, each in request.values.items() if name not in for_listing}
        given |= by_host[host] if host else {}
        return bind(source, given, resolved.variables, zone, now)

    def prepare(
        query: Query, zone: str, connection_name: str, host: str | None = None
    ) -> Statement:
        connection = in_run_zone(connections[connection_name].settings)
        return drivers.of(connection).prepare(connection, query, values_in(zone, host))

    @cache
    def statement_in(connection_name: str, host: str | None, zone: str) -> Statement:
        kind = connections[connection_name].settings.type
        query = combiner.query(kind) if combiner else source.queries.get(kind, source.query)
        return prepare(query, zone, connection_name, host)

    prepare_once = cache(prepare)

    def follow_ups(connection_name: str, tables: Sequence[pa.Table]) -> dict[str, Statement]:
        kind = connections[connection_name].settings.type
        asked = combiner.follow_ups(kind, tables) if combiner else {}
        return {key: prepare_once(sql, zone, connection_name) for key, sql in asked.items()}

    zone = time_zone if time_zone and time_zone != "local" else "UTC"
    drivers.of(own.settings)  # a missing client is reported before any other mistake
    values = values_in(zone)
    has_dates = any(value.type in ("date", "timestamp") for value in values.values())
    check_nesting(source, settings.max_sql_depth)
    check_steps(source, values)
    check_connection = partial(_check_connection, resolved, partial(prepare, source.query, zone))
    members = select_members(resolved, drivers, request.only_hosts, check_connection)
    types = [each.connection.type for each in members]
    combiner = Combiner(source, own.settings.type, types, values) if source.combine else None
    statement = statement_in(own.name, None, zone)

    def target(each: SelectedMember) -> Target:
        connection = in_run_zone(each.connection)
        host = each.label if each.label in by_host else None
        its = partial(statement_in, each.connection_name, host)
        its_zone = (time_zone and connection.named_time_zone) or zone
        in_host_zone = its if time_zone == connection.time_zone == "local" and has_dates else None
        return Target(
            each.label,
            each.driver,
            connection,
            its(its_zone),
            each.member,
            each.error,
            in_host_zone,
            partial(follow_ups, each.connection_name),
        )

    targets = list(map(target, members))
    labels: dict[str, list[str]] = {}
    for selected in members:
        labels.setdefault(selected.connection_name, []).extend(
            [selected.label] if selected.member else []
        )
    used = {name: connections[name] for name in labels}
    statements = {name: statement_in(name, None, zone) for name in used}
    sent = SentRequest(
        connection=_sent_connection(own, labels.get(own.name, [])),
        member_connections=[
            _sent_connection(each, labels[name]) for name, each in used.items() if name != own.name
        ],
        query=_sent_query(statement),
        bound=[as_json(each.value) for each in statement.values],
        queries={
            used[name].settings.type: _sent_query(each)
            for name, each in statements.items()
            if each.query != statement.query
        },
        values={name: as_json(each.value) for name, each in values.items()},
        time_zone=time_zone or "UTC",
        only_hosts=request.only_hosts,
    )
    # An unsaved source's run is visible only to its author, so nobody else may share it.
    owner = None if resolved.reference else caller.user
    secrets = {name: each.settings.secrets() for name, each in connections.items()}
    inputs = (sent.values, time_zone, by_host, [target.label for target in targets])
    return BoundSource(
        fleet=FleetRequest(caller, targets, source.timeout_seconds),
        time_zone=time_zone,
        statements=list(statements.values()),
        values_in=values_in,
        sent=sent,
        identity=settings.keyed_hash(resolved, secrets, owner, inputs),
        combiner=combiner,
    )


def _check_connection(
    resolved: ResolvedSource, prepare_for: Callable[[str], object], connection: ResolvedConnection
) -> None:
    """A mistake in a row or a location fails its member. One in the source refuses the run."""
    source, kind = resolved.source, connection.settings.type
    is_from_data = resolved.member_query or (source.collection and source.collection.locations)
    if not is_from_data:
        return
    refuse_if_writable(connection.settings)
    if kind in source.queries:
        return
    try:
        if source.combine:
            engine_of(kind)
        else:
            prepare_for(connection.name)
    except (Invalid, CannotCombine) as refusal:
        remedy = "" if source.combine else f", or add `queries.{kind}`"
        raise Invalid(
            f"The {kind} connection '{connection.name}' cannot take this query. Correct the "
            f"member{remedy}. {refusal.detail}",
            code="invalid_member",
        ) from None


def _sent_connection(connection: ResolvedConnection, labels: Sequence[str]) -> dict[str, Any]:
    """Without secrets. Of its logins, only the users of the members with these labels."""
    settings = connection.settings.with_login_of("")
    fields = {
        name: value
        for name, value in settings.without_secrets().items()
        if name not in _UNSENT_FIELDS
    }
    if isinstance(connection.settings, ServerConnection) and (logins := connection.settings.logins):
        fields["logins"] = {
            label: {"user": login.user, "password": "***" if login.password else None}
            for label in labels
            if (login := logins.get(label))
        }
    return fields | dict.fromkeys(settings.secrets(), "***") | {"name": connection.name}


def _sent_query(statement: Statement) -> Any:
    return to_jsonable_python(statement.query, inf_nan_mode="strings", fallback=str)


def as_json(value: object) -> object:
    """Written as it would be in a row."""
    match value:
        case tuple():
            return [as_json(item) for item in value]
        case int() if abs(value) > LARGEST_JSON_INTEGER:
            return str(value)
        case float() if not math.isfinite(value):
            return str(Decimal(value))
        case Decimal():
            return format(value, "f")
        case _:
            return to_jsonable_python(value)
