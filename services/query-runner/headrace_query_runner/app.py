"""The query runner, put together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from headrace_query_runner import probes, tables
from headrace_query_runner.checks import routes as check_routes
from headrace_query_runner.drivers import routes as driver_routes
from headrace_query_runner.drivers.registry import Drivers
from headrace_query_runner.files import routes as file_routes
from headrace_query_runner.runs import exchange_routes, start_routes
from headrace_query_runner.runs import routes as run_routes
from headrace_query_runner.runs.parts import open_runs
from headrace_query_runner.runs.source_run import SourceRuns
from headrace_query_runner.schemas import routes as schema_routes
from headrace_query_runner.schemas.keeper import Schemas
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared import readiness
from headrace_shared.app import create_app
from headrace_shared.catalog_client import CatalogClient
from headrace_shared.database import open_database
from headrace_shared.leases import Leases
from headrace_shared.peers import Peers
from headrace_shared.sandbox import Sandbox

ROUTERS = [
    readiness.router,
    check_routes.router,
    start_routes.router,
    start_routes.internal,
    run_routes.router,
    run_routes.internal,
    exchange_routes.router,
    file_routes.router,
    driver_routes.router,
    probes.router,
    schema_routes.router,
]


def build() -> FastAPI:
    settings = QueryRunnerSettings()

    @asynccontextmanager
    async def open_parts() -> AsyncIterator[list[object]]:
        async with (
            open_database("query-runner", settings, tables.MIGRATIONS) as database,
            Peers("query-runner", settings) as peers,
            Sandbox(
                workers=settings.sandbox_workers, memory_mb=settings.sandbox_memory_mb
            ) as sandbox,
            Drivers(settings, peers, sandbox) as drivers,
        ):
            catalog = CatalogClient(peers)
            leases = Leases(database, tables.leases, settings.advertise_url)
            sources = SourceRuns(settings, drivers, sandbox)
            async with (
                Schemas(settings, catalog, drivers).renewing() as schemas,
                open_runs(settings, database, leases, catalog, sources, sandbox) as run_parts,
            ):
                yield [database, leases, peers, catalog, sandbox, drivers, schemas, *run_parts]

    return create_app("query-runner", settings, ROUTERS, open_parts)
