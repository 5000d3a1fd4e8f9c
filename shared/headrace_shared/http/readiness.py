"""`/readyz` and `/metrics` for a service with a database. It listens only once it has started."""

import asyncio
import shutil
from contextlib import suppress
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Request, Response
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from headrace_shared.core.errors import Unavailable
from headrace_shared.core.settings import Settings
from headrace_shared.http.metrics import ScrapedComponent, metrics_with
from headrace_shared.http.routing import provided
from headrace_shared.state.database import Database

router = APIRouter(include_in_schema=False)

TheDatabase = Annotated[Database, provided(Database)]


@router.get("/readyz")
async def get_readiness(database: TheDatabase) -> dict[str, str]:
    await database.require_writable()
    return {"status": "ok"}


@router.get("/metrics")
async def get_metrics(request: Request, database: TheDatabase) -> Response:
    components = request.app.state.components.values()
    collected = await asyncio.gather(
        _storage_metrics(database, request.app.state.settings),
        *(each.collect() for each in components if isinstance(each, ScrapedComponent)),
    )
    return metrics_with(request, list(chain(*collected)))


async def _storage_metrics(database: Database, settings: Settings) -> list[Metric]:
    is_writable = False
    with suppress(Unavailable):
        await database.require_writable()
        is_writable = True
    writable = GaugeMetricFamily(
        "headrace_database_writable", "1 if the service can write to its database.", is_writable
    )
    disk = GaugeMetricFamily(
        "headrace_disk_bytes", "The disk that has the SQLite files.", labels=["kind"]
    )
    if not database.is_shared:
        with suppress(OSError):
            usage = await asyncio.to_thread(shutil.disk_usage, settings.data_dir)
            disk.add_metric(["used"], usage.used)
            disk.add_metric(["free"], usage.free)
    return [writable, disk]
