"""Which runs of a check are compared with each other. Each such series is a track."""

from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from pydantic_core import to_json

from headrace_query_runner.checks.history.fingerprints import Fingerprinter
from headrace_query_runner.query.zone_names import zone_named
from headrace_query_runner.runs.binding import as_json
from headrace_query_runner.runs.inputs import zone_of_connections
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.models.checks.check import Check
from headrace_shared.models.internal.resolved import ResolvedCheck, ResolvedJoin, ResolvedSource
from headrace_shared.models.runs import RunRequest


@dataclass(frozen=True)
class Basis:
    """What a check's fingerprints depend on. When it changes, the history starts again."""

    check_id: str
    id: str
    fingerprinter: Fingerprinter
    sources: int
    keys_repeat: bool

    @classmethod
    def of(cls, check_id: str, check: Check, settings: QueryRunnerSettings) -> Self:
        compared: object = check.expect
        if compare := check.compare:
            values = sorted((each.column, each.aggregate or "") for each in compare.listed_values)
            compared = (sorted(compare.keys), "all" if compare.values == "all" else values)
        return cls(
            check_id,
            settings.keyed_hash("basis", check_id, sorted(check.sources), compared),
            Fingerprinter(settings.keyed_hash("fingerprints", check_id).encode()),
            len(check.sources),
            keys_repeat=compare is None,
        )


@dataclass(frozen=True)
class Track:
    id: str
    basis: Basis

    @classmethod
    def of(
        cls,
        resolved: ResolvedCheck,
        request: RunRequest,
        now: datetime,
        settings: QueryRunnerSettings,
    ) -> Self:
        assert resolved.id
        basis = Basis.of(resolved.id, resolved.check, settings)
        values = {
            value for each in resolved.sources.values() for value in _values(each, request, now)
        }
        return cls(settings.keyed_hash("track", basis.id, sorted(values)), basis)


def _values(
    resolved: ResolvedSource | ResolvedJoin,
    request: RunRequest,
    now: datetime,
    set_by_a_join: Set[str] = frozenset(),
) -> Iterator[bytes]:
    """Each parameter with its value. A date has its zone, as elsewhere it may cover other rows."""
    zone = request.time_zone or zone_of_connections(resolved) or "UTC"
    local_now = now.astimezone(zone_named("UTC" if zone == "local" else zone))
    parameters = resolved.source.parameters
    for name in parameters.keys() - set_by_a_join:
        parameter = parameters[name]
        with suppress(ValueError):  # the run itself reports it
            value = parameter.accept(request.values.get(name, parameter.default), local_now)
            is_a_time = parameter.type in ("date", "timestamp")
            if value is not None:  # so that adding an optional parameter keeps the history
                yield to_json([name, as_json(value), zone if is_a_time else None])
    if isinstance(resolved, ResolvedJoin):
        for each in resolved.inputs.values():
            yield from _values(each, request, now, {*set_by_a_join, *parameters})
    elif resolved.member_query:
        yield from _values(resolved.member_query.source, request, now, set_by_a_join)
