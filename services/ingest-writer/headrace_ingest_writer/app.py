"""Builds the ingest writer's app."""

import gc
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from fastapi import FastAPI

from headrace_ingest_writer.api import dead_letters, messages, preview, status
from headrace_ingest_writer.api.metrics import PipelineMetrics
from headrace_ingest_writer.pipelines.status import Statuses
from headrace_ingest_writer.pipelines.workers import Workers
from headrace_ingest_writer.settings import IngestWriterSettings
from headrace_ingest_writer.state.tables import MIGRATIONS, SQLITE_PRAGMAS
from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.clients.peers import Peers
from headrace_shared.core.background import running
from headrace_shared.http import readiness
from headrace_shared.http.app import create_app
from headrace_shared.sandbox import Sandbox
from headrace_shared.state.database import open_database

ROUTERS = [readiness.router, status.router, messages.router, preview.router, dead_letters.router]
# A batch is thousands of short-lived objects with no cycles, so collecting often frees nothing.
OBJECTS_BETWEEN_COLLECTIONS = 50_000


def build() -> FastAPI:
    settings = IngestWriterSettings()

    @asynccontextmanager
    async def open_components() -> AsyncIterator[list[object]]:
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        async with (
            Peers("ingest-writer", settings) as peers,
            open_database("ingest-writer", settings, MIGRATIONS, SQLITE_PRAGMAS) as database,
            Sandbox(times_waiting=False) as sandbox,
            aclosing(Workers(database, CatalogClient(peers), peers, sandbox, settings)) as workers,
            workers.replicas.joined(),
        ):
            statuses = Statuses(database, workers)
            metrics = PipelineMetrics(workers, statuses)
            async with running(
                workers.follower.follow(),
                workers.deletions.keep_reopening(),
                statuses.report(),
                metrics.keep_refreshing(),
            ):
                yield [database, peers, workers.catalog, workers, statuses, sandbox]

    return create_app("ingest-writer", settings, ROUTERS, open_components)
