"""`POST /v1/probes`: whether a connection, saved or not, reaches its hosts."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Tag

from headrace_query_runner.api.prechecks import precheck_probe
from headrace_query_runner.drivers.base import Driver, HostError, Unreachable
from headrace_query_runner.drivers.registry import Drivers
from headrace_query_runner.fetch.failures import report_internal_error
from headrace_query_runner.fetch.members import select_members
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.core.errors import Forbidden, NotFound
from headrace_shared.core.fair_semaphore import on_behalf_of
from headrace_shared.core.identity import Caller
from headrace_shared.http.bodies import screened_by
from headrace_shared.http.routing import AnyCaller, provided, public_router, refusals
from headrace_shared.models.base import Model, Name, by_shape
from headrace_shared.models.connections import Connection
from headrace_shared.models.internal.resolved import ResolvedConnection, ResolvedMember
from headrace_shared.models.results import Failure
from headrace_shared.models.runs import Outcome
from headrace_shared.models.sources.collections import Collection

router = public_router("probes")


class ProbeRequest(Model):
    connection: Annotated[
        Annotated[Name, Tag("<saved>")] | Annotated[Connection, Tag("<unsaved>")],
        by_shape(
            lambda connection: "<saved>" if isinstance(connection, str) else "<unsaved>",
            "Input should be a connection, or the name of a saved one",
        ),
    ]
    """A name or, for admins, a body. A body with a `name` borrows the secrets it leaves out."""
    collection: Collection | None = None


class ProbedHost(Model):
    host: str
    outcome: Outcome
    duration_ms: int
    error: Failure | None


class Probe(Model):
    ok: bool
    """Every host answered."""
    status: Literal["succeeded", "partial", "failed"]
    message: str
    hosts: list[ProbedHost]


@router.post("/probes", responses=refusals(Forbidden, NotFound))
@screened_by(precheck_probe)
async def probe_connection(
    request: ProbeRequest,
    caller: AnyCaller,
    catalog: Annotated[CatalogClient, provided(CatalogClient)],
    drivers: Annotated[Drivers, provided(Drivers)],
    settings: Annotated[QueryRunnerSettings, provided(QueryRunnerSettings)],
) -> Probe:
    """Makes a new connection to each host. It answers 200 whatever it finds."""
    targets = await catalog.targets(request.connection, request.collection, caller)
    connection, members = targets.connection, select_members(targets)
    driver = drivers.of(connection.settings)
    if targets.members is not None:
        driver.check_fans_out(connection.settings)
    turns = asyncio.Semaphore(settings.hosts_at_once_per_run)

    async def in_turn(member: ResolvedMember) -> ProbedHost:
        async with turns:
            return await _probe_host(driver, connection, member, caller)

    with on_behalf_of(caller.user):
        return summary(await asyncio.gather(*map(in_turn, members)))


def summary(hosts: Sequence[ProbedHost]) -> Probe:
    """The time is that of the slowest host that answered."""
    times = [host.duration_ms for host in hosts if host.error is None]
    counts = Counter(host.outcome for host in hosts if host.error)
    missing = [f"{count} of {len(hosts)} hosts {outcome}" for outcome, count in counts.items()]
    if times:
        message = ", ".join([f"Connected in {max(times)} ms", *missing])
    elif causes := Counter(host.error.detail for host in hosts if host.error):
        ((commonest, _),) = causes.most_common(1)
        message = commonest if len(hosts) == 1 else f"{', '.join(missing)}. {commonest}"
    else:
        message = "The collection has no hosts."
    return Probe(
        ok=bool(times) and not missing,
        status="failed" if not times else "partial" if missing else "succeeded",
        message=message,
        hosts=list(hosts),
    )


async def _probe_host(
    driver: Driver[Any], connection: ResolvedConnection, target: ResolvedMember, caller: Caller
) -> ProbedHost:
    started, settings = time.perf_counter(), connection.settings
    outcome: Outcome = "failed"
    error = target.error
    try:
        if error is None:
            located = driver.for_member(settings, target.member) if target.member else settings
            await driver.probe(located, caller)
            outcome = "answered"
    except HostError as failure:
        outcome = "unreachable" if isinstance(failure, Unreachable) else "failed"
        error = Failure(code=failure.code, detail=settings.redact(failure.detail))
    except Exception as failure:
        error = report_internal_error(failure)
    duration_ms = round((time.perf_counter() - started) * 1000)
    return ProbedHost(host=target.label, outcome=outcome, duration_ms=duration_ms, error=error)
