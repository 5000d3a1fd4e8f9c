"""Two replicas of one pipeline that crash, freeze and start again, and what became of each row."""

import asyncio
import json
from collections import Counter
from contextlib import suppress
from unittest import mock

import httpx

from headrace_cli.demo.tidepool_stand_in.store import Store
from headrace_cli.demo.tidepool_stand_in.tables import Table
from headrace_ingest_writer.delivery.decoding import InputDecoder
from headrace_ingest_writer.delivery.destination import Destination
from headrace_ingest_writer.delivery.sender import BatchSender
from headrace_ingest_writer.messages import value_of
from headrace_ingest_writer.outbox import dead_letters
from headrace_ingest_writer.settings import IngestWriterSettings
from headrace_ingest_writer.sinks.tidepool import sink
from headrace_ingest_writer.state import tables
from headrace_ingest_writer.state.store import ClaimLost, StateStore
from headrace_shared.models.internal.resolved import ResolvedConnection
from headrace_shared.models.pipelines import Pipeline
from headrace_shared.state.leases import Leases
from tests.ingest_writer.simulation.faults import Faults, Process
from tests.ingest_writer.simulation.mock_database import Disk, MockDatabase
from tests.ingest_writer.simulation.mock_network import MockNetwork
from tests.ingest_writer.simulation.virtual_time import now

NAME = "orders"
SETTINGS = IngestWriterSettings(service_key="k" * 32)
OUTPUT = {"type": "tidepool", "connection": "out", "table": NAME, "timeout_seconds": 1}
CONNECTION = ResolvedConnection(
    id="out", name="out", settings={"type": "tidepool", "url": "http://127.0.0.1"}
)
BUS = ResolvedConnection(
    id="bus", name="bus", settings={"type": "kafka", "bootstrap_servers": "127.0.0.1"}
)
TICK_SECONDS = 0.2
CALM_SECONDS = 90


class World:
    """A subclass gives its input's task, what happens at each tick, and what must arrive."""

    input: dict

    def __init__(self, seed):
        self.faults = Faults(seed)
        self.chance = self.faults.chance
        self.pipeline = Pipeline(
            input=self.input, output=OUTPUT, buffer={"seconds": 0.1, "max_messages": 8}
        )
        self.decoder = InputDecoder(self.pipeline, {"bus": BUS})
        self.disk = Disk()
        self.disk.connection.execute(tables.pipelines.insert().values(id=NAME))
        self.disk.connection.commit()
        self.store = Store(now)
        self.store.tables[NAME] = Table(NAME, {"id": "int64", "note": "string"}, (), None)
        self.state_store = StateStore(MockDatabase(self.disk), NAME)
        self.row_count = 0
        self._last_owner = None

    def new_ids(self, count):
        self.row_count += count
        return range(self.row_count - count, self.row_count)

    async def run(self, fault_count):
        """Rows come until there have been this many faults. Then it all has time to settle."""
        async with asyncio.TaskGroup() as tasks:
            replicas = [tasks.create_task(self._replica(url)) for url in ("first", "second")]
            while self.faults.seen.total() < fault_count:
                await self.tick()
                await self.tend()
                await asyncio.sleep(TICK_SECONDS)
            self.faults.are_on = False
            await self._settle()
            for replica in replicas:
                replica.cancel()

    async def _settle(self):
        """Waits until no row has been written for a while, however large the backlog was."""
        written, calm_seconds = 0, 0
        while calm_seconds < CALM_SECONDS:
            await self.tend()
            await asyncio.sleep(1)
            async with self.state_store.read() as transaction:
                before, written = written, transaction.totals.rows_written
            assert written <= self.row_count
            calm_seconds = calm_seconds + 1 if written == before else 0

    async def rows_unaccounted_for(self):
        """Those neither in the table nor set aside. None may be in two places, unless in doubt."""
        written = Counter(row["id"] for row in self.store.tables[NAME].rows())
        refused, in_doubt = Counter(), Counter()
        async with self.state_store.read() as transaction:
            letters, _ = await dead_letters.page(transaction, after=0, limit=self.row_count)
        for letter in (each.letter for each in letters):
            ids = [json.loads(value_of(message))["id"] for message in letter.messages]
            (in_doubt if letter.cause.code == "in_doubt" else refused).update(ids)
        doubled = (written + refused) | (refused + in_doubt)
        assert [row for row, count in doubled.items() if count > 1] == []
        assert transaction.totals.dead_rows == refused.total() + in_doubt.total()
        assert transaction.totals.rows_written == len(written.keys() - in_doubt.keys())
        assert written.total() > transaction.totals.dead_rows
        return set(range(self.row_count)) - doubled.keys()

    def sender(self, process=None):
        transport = process and MockNetwork(self.store, process)
        client = httpx.AsyncClient(base_url="http://127.0.0.1/v1/tables/", transport=transport)
        with mock.patch.object(sink, "tables_client", return_value=client):
            destination = Destination(self.pipeline, CONNECTION)
        destination.sink.credential = "the only one"
        state_store = StateStore(MockDatabase(self.disk, process), NAME)
        return BatchSender(
            NAME, self.pipeline, state_store, destination, SETTINGS, now, decoder=self.decoder
        ), destination

    async def work(self, url, process, sender):
        """By default under a lease."""

        async def as_owner():
            if self._last_owner not in (None, url):
                self.faults.seen["takeover"] += 1
            self._last_owner = url
            await keep_running(self.task(process, sender))

        leases = Leases(MockDatabase(self.disk, process), tables.leases, url, now)
        await leases.run_whenever_held(NAME, as_owner)

    async def tend(self):
        """What goes on while there are no new rows, too."""

    async def _replica(self, url):
        while True:
            process = Process(self.faults)
            sender, destination = self.sender(process)
            async with asyncio.TaskGroup() as tasks:
                working = tasks.create_task(self.work(url, process, sender))
                await process.has_crashed.wait()
                working.cancel()
                await destination.sink.close()
            await asyncio.sleep(self.chance.choice([0.1, 0.1, 0.1, 12]))


async def keep_running(task):
    """As the worker does, except that an unexpected error fails the test."""
    while True:
        with suppress(ClaimLost):
            await task.sender.health.retry(task.run)
        await asyncio.sleep(0.5)
