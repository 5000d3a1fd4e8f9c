"""The drivers on the adapter."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Hashable, Mapping
from contextlib import asynccontextmanager
from typing import Any, ClassVar, TypeVar

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.network.pooled_driver import DiallingDriver, PooledSession
from headrace_query_runner.drivers.network.server import FleetDriver
from headrace_query_runner.drivers.sql.adapter.client import Client, R
from headrace_query_runner.drivers.sql.adapter.read_only_guard import WRITES, refuse_writes
from headrace_query_runner.drivers.sql.adapter.session import ClientSession
from headrace_query_runner.query.dialects import Dialect
from headrace_query_runner.query.placeholders import bind_sql
from headrace_query_runner.query.read_only_guard import one_read
from headrace_query_runner.query.statements import Statement, Value
from headrace_shared.models.connections.sql import HostConnection

H = TypeVar("H", bound=HostConnection)


class ClientDriver(DiallingDriver[R]):
    client: ClassVar[type[Client[Any]]]
    dialect: ClassVar[Dialect]
    reads: ClassVar[tuple[str, ...]] = ("select", "with")
    """The words that a query may start with."""
    writes: ClassVar[frozenset[str]] = WRITES
    """The words that it may not hold, for a system that has no read-only mode."""
    _is_loaded = False

    def prepare(
        self, connection: R, query: str | Mapping[str, Any], values: Mapping[str, Value]
    ) -> Statement:
        syntax = self.dialect.syntax
        statement = one_read(
            bind_sql(query, values, self.dialect_for(connection)), syntax, self.reads
        )
        refuse_writes(statement.query, syntax, self.writes)
        return statement

    def dialect_for(self, connection: R) -> Dialect:
        return self.dialect

    async def dial(self, connection: R) -> ClientSession:
        session = ClientSession(self.client(connection))
        try:
            await session.open()
        except BaseException:
            session.abandon()
            raise
        return session

    def load_client(self) -> None:
        importlib.import_module(str(self.metadata.module))

    @asynccontextmanager
    async def _lease(self, key: Hashable, connection: R) -> AsyncIterator[PooledSession]:
        """An import can take seconds, which must not count against the connect deadline."""
        if not self._is_loaded:
            try:
                await asyncio.to_thread(self.load_client)
            except ImportError as error:  # such as for a system library that it needs
                cause = f"The client for {self.metadata.name} does not load: {error}"
                raise HostError("driver_unavailable", cause) from None
            self._is_loaded = True
        async with super()._lease(key, connection) as session:
            yield session


class HostClientDriver(ClientDriver[H], FleetDriver[H]):
    retries_closed_port: ClassVar[bool] = False
    """Its client would go on until the connect deadline, so the port is tried first."""

    async def dial(self, connection: H) -> ClientSession:
        if self.retries_closed_port:
            await check_reachable(connection)
        try:
            return await super().dial(connection)
        except HostError as error:
            if error.code == "connection_failed" and connection.host:
                await check_reachable(connection)
            raise


async def check_reachable(connection: HostConnection) -> None:
    """Each client words a network fault in its own way. The socket's `OSError` is plain."""
    _, writer = await asyncio.open_connection(connection.host, connection.port)
    writer.close()
