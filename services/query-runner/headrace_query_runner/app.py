"""The query runner, put together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from headrace_query_runner.api import drivers as driver_routes
from headrace_query_runner.api import exchanges, probes, start
from headrace_query_runner.api import files as file_routes
from headrace_query_runner.api import runs as run_routes
from headrace_query_runner.api import schedules as check_routes
from headrace_query_runner.api import schemas as schema_routes
from headrace_query_runner.dependencies import open_runs
from headrace_query_runner.drivers.registry import Drivers
from headrace_query_runner.fetch.schema_refresher import SchemaRefresher
from headrace_query_runner.runs.source_run import SourceRunner
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_query_runner.state import tables
from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.clients.peers import Peers
from headrace_shared.http import readiness
from headrace_shared.http.app import create_app
from headrace_shared.sandbox import Sandbox
from headrace_shared.state.database import open_database
from headrace_shared.state.leases import Leases

ROUTERS = [
    readiness.router,
    check_routes.router,
    start.router,
    start.internal,
    run_routes.router,
    run_routes.internal,
    exchanges.router,
    file_routes.router,
    driver_routes.router,
    probes.router,
    schema_routes.router,
]


def build() -> FastAPI:
    settings = QueryRunnerSettings()

    @asynccontextmanager
    async def open_components() -> AsyncIterator[list[object]]:
        async with (
            open_database("query-runner", settings, tables.MIGRATIONS) as database,
            Peers("query-runner", settings) as peers,
            Sandbox(
                workers=settings.sandbox_workers, memory_mb=settings.sandbox_memory_mb
            ) as sandbox,
            Drivers(settings, peers, sandbox) as drivers,
        ):
            catalog = CatalogClient(peers)
            leases = Leases(
                database, tables.leases, settings.advertise_url, seconds=settings.lease_seconds
            )
            sources = SourceRunner(settings, drivers, sandbox)
            async with (
                SchemaRefresher(settings, catalog, drivers).renewing() as schemas,
                open_runs(settings, database, leases, catalog, sources, sandbox) as run_parts,
            ):
                yield [database, leases, peers, catalog, sandbox, drivers, schemas, *run_parts]

    return create_app("query-runner", settings, ROUTERS, open_components)
