"""The writer's real tables and SQL, on a SQLite that is called without a thread."""

import asyncio
from contextlib import asynccontextmanager

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from headrace_ingest_writer.state import tables
from headrace_shared.state.database import DatabaseUnavailable


class Disk:
    """What survives a crash."""

    def __init__(self):
        self.connection = sa.create_engine("sqlite://").connect()
        self.connection.exec_driver_sql("pragma foreign_keys = on")
        tables.metadata.create_all(self.connection)
        self.connection.commit()
        self.turn = asyncio.Lock()

    async def execute(self, *arguments):
        return self.connection.execute(*arguments)

    async def scalar(self, *arguments):
        return self.connection.scalar(*arguments)

    async def scalars(self, *arguments):
        return self.connection.scalars(*arguments)


class MockDatabase:
    """Without a `process`, nothing goes wrong."""

    is_shared = True
    insert = staticmethod(sqlite.insert)

    def __init__(self, disk, process=None):
        self._disk, self._process = disk, process

    @asynccontextmanager
    async def read(self):
        await self._step("before a read")
        async with self._transaction():
            yield self._disk

    @asynccontextmanager
    async def write(self):
        await self._step("before a write")
        async with self._transaction():
            yield self._disk
            self._fail_if("commit refused")
            self._disk.connection.commit()
        await self._step("after a commit")
        self._fail_if("commit unacknowledged")

    @asynccontextmanager
    async def _transaction(self):
        async with self._disk.turn:
            try:
                yield
            finally:
                self._disk.connection.rollback()

    async def _step(self, name):
        if self._process:
            await self._process.step(name)

    def _fail_if(self, name):
        if self._process and self._process.faults.strikes(name, 0.02):
            raise DatabaseUnavailable
