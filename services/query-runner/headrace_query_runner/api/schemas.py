"""`GET /v1/schemas/{connection}`, refreshing it, and drift between a collection's members."""

from datetime import UTC, datetime
from functools import partial
from typing import Annotated

from fastapi import Path, Query

from headrace_query_runner.api.dependencies import Catalog
from headrace_query_runner.discovery.finder import MemberFinder
from headrace_query_runner.drivers.registry import Drivers
from headrace_query_runner.drivers.writable import refuse_if_writable
from headrace_query_runner.fetch.hidden_fields import HiddenFields
from headrace_query_runner.fetch.members import select_members
from headrace_query_runner.fetch.schemas.drift import DriftFinder
from headrace_query_runner.fetch.schemas.refresher import SchemaRefresher
from headrace_query_runner.runs.readers.access import Reader
from headrace_shared.core.errors import Forbidden, Incomplete, NotFound
from headrace_shared.core.fair_semaphore import on_behalf_of
from headrace_shared.core.identity import Caller
from headrace_shared.core.notices import warnings_of
from headrace_shared.http.routing import AnyCaller, provided, public_router, refusals
from headrace_shared.models.base import Model, Name
from headrace_shared.models.drift import Drift
from headrace_shared.models.internal.resolved import ResolvedConnection
from headrace_shared.models.results import Failure, TableSchema
from headrace_shared.models.sources.source import Collection

router = public_router("schemas")

_REFUSALS = refusals(Forbidden, NotFound, Incomplete)
ConnectionName = Annotated[Name, Path()]
Refresher = Annotated[SchemaRefresher, provided(SchemaRefresher)]


class ConnectionSchema(Model):
    tables: list[TableSchema]
    refreshed_at: datetime
    """When `tables` was read from the database."""
    age_seconds: int
    error: Failure | None
    """Why the latest refresh failed. `tables` is then the last copy that was read."""


@router.get("/schemas/{connection}", responses=_REFUSALS)
async def get_schema(
    connection: ConnectionName, caller: AnyCaller, catalog: Catalog, schemas: Refresher
) -> ConnectionSchema:
    """Lists the tables that the connection's user may read, from the cache. Needs `query`."""
    return await _read(await catalog.connection(connection, caller), caller, schemas, refresh=False)


@router.post("/schemas/{connection}/refresh", responses=_REFUSALS)
async def refresh_schema(
    connection: ConnectionName, caller: AnyCaller, catalog: Catalog, schemas: Refresher
) -> ConnectionSchema:
    """Reads the tables from the database now. On failure, returns the old copy with `error`."""
    return await _read(await catalog.connection(connection, caller), caller, schemas, refresh=True)


@router.get("/schemas/{connection}/drift", responses=_REFUSALS)
async def get_drift(
    connection: ConnectionName,
    collection: Annotated[Name, Query(description="The name of a library collection.")],
    caller: AnyCaller,
    catalog: Catalog,
    drivers: Annotated[Drivers, provided(Drivers)],
    finder: Annotated[MemberFinder, provided(MemberFinder)],
    drift: Annotated[DriftFinder, provided(DriftFinder)],
) -> Drift:
    """Groups a collection's members by their schemas. Needs `query` on every connection used."""
    targets = await catalog.targets(connection, Collection(library=collection), caller)
    refuse_if_writable(targets.connection.settings)
    targets = await finder.with_members(targets, await Reader.of(caller, catalog))
    listing = targets.listing
    if listing and listing.error:
        raise Incomplete(listing.error.detail, code=listing.error.code)
    members = select_members(targets, drivers, None, lambda its: refuse_if_writable(its.settings))
    with on_behalf_of(caller.user):
        found = await drift.find(members, caller)
    if listing is None or listing.is_complete:
        return found
    return found.model_copy(update={"complete": False, "warnings": warnings_of(listing.notices)})


async def _read(
    connection: ResolvedConnection, caller: Caller, schemas: SchemaRefresher, *, refresh: bool
) -> ConnectionSchema:
    hidden = partial(HiddenFields.of_connection, connection.settings, connection.name, caller)
    try:
        with on_behalf_of(caller.user):
            schema = await schemas.read(connection, refresh=refresh)
    except Incomplete as error:
        raise Incomplete(hidden().in_text(error.detail), code=error.code) from None
    age_seconds = max(int((datetime.now(UTC) - schema.refreshed_at).total_seconds()), 0)
    return ConnectionSchema(
        tables=schema.tables,
        refreshed_at=schema.refreshed_at,
        age_seconds=age_seconds,
        error=schema.error and hidden().in_failure(schema.error),
    )
