"""A driver called in this process, as a run calls it."""

import asyncio
import sys
from contextlib import suppress

from pydantic import TypeAdapter

from headrace_query_runner.drivers import registry
from headrace_query_runner.drivers.base import FetchStopped
from headrace_query_runner.drivers.sql.adapter.driver import ClientDriver
from headrace_query_runner.drivers.values.row_collector import RowCollector
from headrace_shared.models.connections import Connection
from headrace_shared.rows import columns_of
from headrace_shared.sql.binding.statements import Value

connection_from = TypeAdapter(Connection).validate_python
DRIVERS = {kind: each for kind, each in registry.DRIVERS.items() if issubclass(each, ClientDriver)}
"""Those that are built on the adapter."""


class Sink(RowCollector):
    def __init__(self, cap):
        super().__init__()
        self.rows_wanted, self.notices, self.batch_bytes = cap, [], []

    def add(self, rows):
        super().add(rows)
        self.types = [column.type for column in columns_of(rows.schema)]
        self.batch_bytes.append(rows.nbytes)
        if len(self.rows) >= self.rows_wanted:
            raise FetchStopped

    def notify(self, *notices):
        self.notices += notices

    def set_time_zone(self, name):
        self.time_zone = name

    @property
    def codes(self):
        return [(notice.code, notice.column) for notice in self.notices]


async def ask(driver, body, query, cap=sys.maxsize, seconds=300, **values):
    """Each value is a pair of its type and itself."""
    connection, sink = connection_from(body), Sink(cap)
    bound = {name: Value(*value) for name, value in values.items()}
    statement = driver.prepare(connection, query, bound)
    with suppress(FetchStopped):
        async with driver.connect(connection, None) as session, asyncio.timeout(seconds):
            await session.fetch(statement, sink, seconds)
    return sink


async def own_time_zone(driver, body):
    async with driver.connect(connection_from(body | {"time_zone": "local"}), None) as session:
        return await session.own_time_zone()


async def tables(driver, body):
    async with driver.connect(connection_from(body), None) as session:
        found = await session.tables()
    return {table.name: {c.name: c.type for c in table.columns} for table in found}
