"""Everything that schedules need, opened and closed in order."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from headrace_query_runner.runs.lifecycle import Runs
from headrace_query_runner.runs.starter import Starter
from headrace_query_runner.schedules.scheduled_run import run_on_schedule
from headrace_query_runner.schedules.scheduler import Scheduler
from headrace_query_runner.schedules.store import ScheduleStore
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.clients.catalog_feed import Follower
from headrace_shared.core.background import running
from headrace_shared.models.checks import Check
from headrace_shared.state.database import Database
from headrace_shared.state.leases import Leases


class CheckFollower(Follower[Check]):
    """Keeps the schedules as the catalog has them."""


@asynccontextmanager
async def open_schedules(
    settings: QueryRunnerSettings,
    database: Database,
    leases: Leases,
    catalog: CatalogClient,
    starter: Starter,
    runs: Runs,
) -> AsyncIterator[list[object]]:
    store, run_check = ScheduleStore(database, leases), partial(run_on_schedule, starter, runs)
    scheduler = Scheduler(store, leases, run_check, settings.scheduled_checks_at_once)
    follower = CheckFollower(catalog.checks, scheduler.apply)
    async with running(follower.follow(), scheduler.keep_time()):
        yield [store, follower]
