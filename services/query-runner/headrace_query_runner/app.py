"""Builds the query runner: its routes, and its components in the order in which they start."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from fastapi import FastAPI

from headrace_query_runner.api import acceptances, drivers, files, probes, schedules, schemas
from headrace_query_runner.api.runs import latest, link, read, source, start
from headrace_query_runner.api.runs.kept import KeptReplies
from headrace_query_runner.api.runs.planning import Planner
from headrace_query_runner.checks.check_run import CheckRunner
from headrace_query_runner.checks.history.acceptances import AcceptanceStore
from headrace_query_runner.checks.history.history import History
from headrace_query_runner.checks.history.retention import Retention
from headrace_query_runner.checks.history.store import TrackStore
from headrace_query_runner.discovery.finder import MemberFinder
from headrace_query_runner.drivers.registry import Drivers
from headrace_query_runner.fetch.schemas.drift import DriftFinder
from headrace_query_runner.fetch.schemas.refresher import SchemaRefresher
from headrace_query_runner.results.kept_rows import KeptRows
from headrace_query_runner.runs.lifecycle import Runs
from headrace_query_runner.runs.readers.access import RunFinder
from headrace_query_runner.runs.readers.latest import LatestRuns
from headrace_query_runner.runs.records.store import RecordStore
from headrace_query_runner.runs.source_run import SourceRunner
from headrace_query_runner.runs.upkeep import background_jobs
from headrace_query_runner.schedules.metrics import CheckMetrics
from headrace_query_runner.schedules.scheduled_run import run_on_schedule
from headrace_query_runner.schedules.scheduler import CheckFollower, Scheduler
from headrace_query_runner.schedules.store import ScheduleStore
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_query_runner.state import tables
from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.clients.peers import Peers
from headrace_shared.core.background import running
from headrace_shared.core.identity import SYSTEM
from headrace_shared.http import readiness
from headrace_shared.http.app import create_app
from headrace_shared.models.checks.check import Check
from headrace_shared.models.internal.changes import Changes
from headrace_shared.sandbox import Sandbox
from headrace_shared.state.database import open_database
from headrace_shared.state.leases import Leases
from headrace_shared.state.replicas import Replicas

PRAGMAS = ["secure_delete = on"]  # so that purged rows do not linger in SQLite's file
ROUTERS = [
    readiness.router,
    schedules.router,
    acceptances.router,
    start.router,
    start.internal,
    read.router,
    read.internal,
    source.router,
    latest.router,
    link.router,
    files.router,
    drivers.router,
    probes.router,
    schemas.router,
]


def build() -> FastAPI:
    settings = QueryRunnerSettings()
    components = partial(_open_components, settings)
    return create_app("query-runner", settings, ROUTERS, components)


@asynccontextmanager
async def _open_components(settings: QueryRunnerSettings) -> AsyncIterator[list[object]]:
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        database = await enter(open_database("query-runner", settings, tables.MIGRATIONS, PRAGMAS))
        peers = await enter(Peers("query-runner", settings))
        sandbox = Sandbox(workers=settings.sandbox_workers, memory_mb=settings.sandbox_memory_mb)
        await enter(sandbox)
        registry = await enter(Drivers(settings, peers, sandbox))
        catalog = CatalogClient(peers)
        leases = Leases(
            database, tables.leases, settings.advertise_url, seconds=settings.lease_seconds
        )
        refresher = SchemaRefresher(settings, catalog, registry)
        await enter(refresher.refreshing())
        drift = DriftFinder(settings.hosts_at_once_per_run, settings.schema_timeout_seconds)

        records, replicas = RecordStore(database), Replicas(leases)
        runs = Runs(settings, records)
        sources = SourceRunner(settings, runs, registry, sandbox)
        tracks, accepted, kept = TrackStore(database), AcceptanceStore(database), KeptRows(database)
        history = History(settings, tracks, accepted, kept)
        retention = Retention(tracks, accepted, kept, settings.run_retention_days)
        checks = CheckRunner(settings, runs, sources, sandbox, history)
        members = MemberFinder(settings, catalog, runs, sources)
        await enter(background_jobs(records, replicas, settings))
        await enter(runs.draining_at_exit())

        store = ScheduleStore(database, leases)
        run_check = partial(run_on_schedule, catalog, members, checks, runs)
        scheduler = Scheduler(
            store, leases, run_check, settings.scheduled_checks_at_once, str(settings.public_url)
        )
        feed = CheckFollower(catalog.checks, partial(_apply, scheduler, retention))
        purging = retention.run_forever(partial(feed.catch_up, SYSTEM))
        await enter(running(feed.follow(), scheduler.run_forever(), purging))

        planner = Planner(catalog, members, sources, checks)
        readers = [RunFinder(runs, records, replicas, catalog), LatestRuns(records, catalog)]
        # The components that routes ask for, by type.
        clients = [database, peers, catalog, registry]
        scheduling = [store, scheduler, feed, CheckMetrics(database, records, catalog)]
        memory = [tracks, accepted, KeptReplies(kept, retention, feed, runs.memory)]
        yield [*clients, *memory, refresher, drift, runs, members, planner, *readers, *scheduling]


async def _apply(scheduler: Scheduler, retention: Retention, changes: Changes[Check]) -> None:
    retention.apply(changes)
    await scheduler.apply(changes)
