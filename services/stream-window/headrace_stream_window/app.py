"""The stream window, put together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI

from headrace_shared import readiness
from headrace_shared.app import create_app
from headrace_shared.catalog_client import CatalogClient
from headrace_shared.database import open_database
from headrace_shared.leases import Leases
from headrace_shared.peers import Peers
from headrace_shared.sandbox import Sandbox
from headrace_shared.settings import MB
from headrace_stream_window import internal_routes, metrics, routes, tables
from headrace_stream_window.history import History
from headrace_stream_window.placement import Placement
from headrace_stream_window.queries import Queries
from headrace_stream_window.settings import StreamWindowSettings
from headrace_stream_window.storage import Storage
from headrace_stream_window.streams import Streams

MIGRATIONS = Path(__file__).with_name("migrations")


def build() -> FastAPI:
    settings = StreamWindowSettings()

    @asynccontextmanager
    async def open_parts() -> AsyncIterator[list[object]]:
        async with (
            Peers("stream-window", settings) as peers,
            open_database("stream-window", settings, MIGRATIONS) as database,
            Sandbox(
                workers=settings.stream_query_workers, memory_mb=settings.stream_query_memory_mb
            ) as sandbox,
        ):
            leases = Leases(database, tables.leases, settings.advertise_url)
            placement = Placement(database, leases, settings.advertise_url)
            storage = Storage(database, leases, settings.stream_sketch_mb * MB)
            streams = Streams(CatalogClient(peers), leases, placement, storage, settings)
            history = History(storage)
            async with streams.running():
                with metrics.reporting(streams.active):
                    queries = Queries(sandbox, history, settings)
                    yield [database, peers, storage, streams, history, queries]

    routers = [readiness.router, routes.router, internal_routes.router]
    return create_app("stream-window", settings, routers, open_parts)
