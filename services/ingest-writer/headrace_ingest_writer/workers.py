"""A worker for each pipeline in the catalog, replaced when it or one of its connections changes."""

import asyncio
from collections.abc import Iterator
from typing import Self

from headrace_ingest_writer import tables
from headrace_ingest_writer.outbox.ledger import store_pipelines, stored_pipelines
from headrace_ingest_writer.settings import IngestWriterSettings
from headrace_ingest_writer.worker import Worker
from headrace_shared.catalog_client import CatalogClient
from headrace_shared.database import Database
from headrace_shared.errors import NotFound
from headrace_shared.following import Follower
from headrace_shared.identity import Caller
from headrace_shared.leases import Leases
from headrace_shared.models.pipelines import Pipeline
from headrace_shared.models.resolved import Definition
from headrace_shared.peers import Peers


class Workers:
    def __init__(
        self,
        database: Database,
        catalog: CatalogClient,
        peers: Peers,
        settings: IngestWriterSettings,
    ) -> None:
        self._database = database
        self._catalog = catalog
        self._peers = peers
        self._settings = settings
        self._leases = Leases(database, tables.leases, settings.advertise_url)
        self._by_name: dict[str, tuple[Worker, asyncio.Task[None]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self.follower = Follower(catalog, self._fetch, self._apply)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *details: object) -> None:
        for _, task in self._by_name.values():
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def __iter__(self) -> Iterator[Worker]:
        return iter([worker for worker, _ in self._by_name.values()])

    async def visible(self, name: str, caller: Caller) -> Worker:
        await self.follower.catch_up(caller)
        grants = None if caller.admin else await self._catalog.grants(caller)
        if name in self._by_name:
            worker, _ = self._by_name[name]
            if grants is None or worker.definition.connections.keys() <= grants.keys():
                return worker
        raise NotFound.named("pipeline", name)

    async def _fetch(self) -> list[Definition[Pipeline]]:
        # In this order, one that another replica has only just stored is not taken for deleted.
        stored = await stored_pipelines(self._database)
        definitions = await self._catalog.pipelines()
        defined = {definition.id for definition in definitions}
        await store_pipelines(self._database, added=defined - stored, deleted=stored - defined)
        return definitions

    async def _apply(self, definitions: list[Definition[Pipeline]]) -> None:
        wanted = {definition.name: definition for definition in definitions}
        ending = {}
        for name, (worker, task) in list(self._by_name.items()):
            if worker.definition != wanted.get(name):
                task.cancel()
                ending[name] = task
                del self._by_name[name]
        for name in wanted.keys() - self._by_name.keys():
            worker = Worker(wanted[name], self._database, self._leases, self._peers, self._settings)
            task = asyncio.create_task(_run_after(ending.get(name), worker))
            self._by_name[name] = worker, task
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)


async def _run_after(predecessor: asyncio.Task[None] | None, worker: Worker) -> None:
    try:
        if predecessor:
            await asyncio.wait([predecessor])
        await worker.run()
    finally:
        if predecessor:  # an edit on top of an edit must still wait for the first worker
            await asyncio.wait([predecessor])
        await worker.close()
