"""Finds the pipeline that a route names, and checks the caller's permission."""

from typing import Annotated

from fastapi import Depends

from headrace_ingest_writer.pipelines.worker import Worker
from headrace_ingest_writer.pipelines.workers import Workers
from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.core.errors import Forbidden
from headrace_shared.http.routing import AnyCaller, provided, require_admin


async def _visible(
    name: str, caller: AnyCaller, workers: Annotated[Workers, provided(Workers)]
) -> Worker:
    return await workers.visible(name, caller)


Visible = Annotated[Worker, Depends(_visible)]


async def _administered(worker: Visible, caller: AnyCaller) -> Worker:
    require_admin(caller)
    return worker


async def _writable(
    worker: Visible, caller: AnyCaller, catalog: Annotated[CatalogClient, provided(CatalogClient)]
) -> Worker:
    connection = worker.pipeline.output.connection
    if not caller.admin:
        grant = (await catalog.grants(caller)).get(connection)
        if grant is None or grant.access != "query":
            raise Forbidden(f"You need `query` on the connection '{connection}'. Ask an admin.")
    return worker


Administered = Annotated[Worker, Depends(_administered)]
Writable = Annotated[Worker, Depends(_writable)]
