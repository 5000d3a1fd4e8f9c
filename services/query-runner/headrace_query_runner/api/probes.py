"""`POST /v1/probes`: whether a connection, saved or not, reaches its hosts."""

from typing import Annotated

from pydantic import Tag

from headrace_query_runner.api.dependencies import Catalog, Settings
from headrace_query_runner.api.prechecks import precheck_probe
from headrace_query_runner.discovery.finder import MemberFinder
from headrace_query_runner.drivers.registry import Drivers
from headrace_query_runner.fetch.members import select_members
from headrace_query_runner.fetch.probes import Probe, probe
from headrace_query_runner.runs.readers.access import Reader
from headrace_shared.core.errors import Forbidden, NotFound
from headrace_shared.core.fair_semaphore import on_behalf_of
from headrace_shared.http.bodies import prechecked_by
from headrace_shared.http.routing import AnyCaller, provided, public_router, refusals
from headrace_shared.models.base import Model, Name, by_shape
from headrace_shared.models.connections import Connection
from headrace_shared.models.sources.source import Collection

router = public_router("probes")


class ProbeRequest(Model):
    connection: Annotated[
        Annotated[Name, Tag("<saved>")] | Annotated[Connection, Tag("<unsaved>")],
        by_shape(
            lambda connection: "<saved>" if isinstance(connection, str) else "<unsaved>",
            "Input should be a connection, or the name of a saved one",
        ),
    ]
    """A saved connection's name or, for admins, a whole connection. If that has the `name` of a
    saved one, any secrets that it leaves out are taken from the saved one."""
    collection: Collection | None = None


@router.post("/probes", responses=refusals(Forbidden, NotFound))
@prechecked_by(precheck_probe)
async def probe_connection(
    request: ProbeRequest,
    caller: AnyCaller,
    catalog: Catalog,
    drivers: Annotated[Drivers, provided(Drivers)],
    finder: Annotated[MemberFinder, provided(MemberFinder)],
    settings: Settings,
) -> Probe:
    """Tests a connection by connecting to each host. Returns 200 even if that fails."""
    targets = await catalog.targets(request.connection, request.collection, caller)
    targets = await finder.with_members(targets, await Reader.of(caller, catalog))
    members = select_members(targets, drivers)
    with on_behalf_of(caller.user):
        probed = await probe(members, caller, settings.hosts_at_once_per_run)
    return probed.after(targets.listing) if targets.listing else probed
