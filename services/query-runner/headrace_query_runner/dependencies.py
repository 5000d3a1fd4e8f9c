"""Everything that runs need, opened and closed in order."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from headrace_query_runner.checks.check_run import CheckRunner
from headrace_query_runner.runs.access import RunFinder
from headrace_query_runner.runs.lifecycle import Runs
from headrace_query_runner.runs.records import RecordStore
from headrace_query_runner.runs.source_run import SourceRunner
from headrace_query_runner.runs.starter import Starter
from headrace_query_runner.runs.upkeep import keeping_up
from headrace_query_runner.schedules.dependencies import open_schedules
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.sandbox import Sandbox
from headrace_shared.state.database import Database
from headrace_shared.state.leases import Leases
from headrace_shared.state.replicas import Replicas


@asynccontextmanager
async def open_runs(
    settings: QueryRunnerSettings,
    database: Database,
    leases: Leases,
    catalog: CatalogClient,
    sources: SourceRunner,
    sandbox: Sandbox,
) -> AsyncIterator[list[object]]:
    records = RecordStore(database)
    replicas = Replicas(leases)
    runs = Runs(settings, records)
    checks = CheckRunner(settings, runs, sources, sandbox)
    starter = Starter(runs, records, replicas, catalog, sources, checks)
    async with (
        keeping_up(records, replicas, settings),
        runs.draining_at_exit(),
        open_schedules(settings, database, leases, catalog, starter, runs) as schedule_parts,
    ):
        yield [runs, starter, RunFinder(runs, records, replicas, catalog), *schedule_parts]
