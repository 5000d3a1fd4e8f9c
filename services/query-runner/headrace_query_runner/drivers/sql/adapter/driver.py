"""Base classes for drivers on the adapter, and their guard against writes."""

import asyncio
import importlib
import re
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from typing import Any, ClassVar, TypeVar

from headrace_query_runner.drivers.base import HostError, SqlDriver
from headrace_query_runner.drivers.network.driver import HostDriver, PooledDriver, PooledSession
from headrace_query_runner.drivers.sql.adapter.client import Client, R
from headrace_query_runner.drivers.sql.adapter.session import ClientSession
from headrace_shared.core.errors import Invalid
from headrace_shared.models.connections.sql import HostConnection
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.read_only_guard import refusal

H = TypeVar("H", bound=HostConnection)

WRITES = frozenset({"into", "overwrite", "update", "delete", "create"})
"""`insert` and `merge` are also functions, but as statements they need `into` or `overwrite`."""

# A number may run into the next word: SQL Server reads `select 1delete t` as two statements.
_TOKEN = re.compile(r"0x[0-9a-f]*|\$?\d+\.?\d*(?:e[+-]?\d*)?|->>|[\w@#][\w@#$]*")
_LONE_RETURN = re.compile(r"\r(?![\r\n]|\Z)")


class ClientDriver(SqlDriver[R], PooledDriver[R]):
    client: ClassVar[type[Client[Any]]]
    writes: ClassVar[frozenset[str]] = WRITES
    """The keywords that a query may not contain, for a system with no read-only mode."""
    _is_loaded = False

    def check(self, statement: SqlStatement) -> None:
        sql, syntax = statement.query, self.dialect.syntax
        if any(kind == "comment" and _LONE_RETURN.search(text) for kind, text in syntax.scan(sql)):
            # Systems disagree on whether it ends a comment, and so on what the code is.
            raise Invalid.at("query", "A comment holds a lone carriage return. End lines with LF.")
        for word in _TOKEN.findall(syntax.outline(sql).lower()):
            if word in self.writes:
                advice = "If that is a name, quote it."
                raise refusal(f"A query only reads, so it cannot contain `{word}`. {advice}")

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
        """Imports the client first: that can take seconds, which must not count as connecting."""
        if not self._is_loaded:
            try:
                await asyncio.to_thread(self.load_client)
            except ImportError as error:  # such as for a system library that it needs
                cause = f"The client for {self.metadata.name} does not load: {error}"
                raise HostError("driver_unavailable", cause) from None
            self._is_loaded = True
        async with super()._lease(key, connection) as session:
            yield session


class HostClientDriver(ClientDriver[H], HostDriver[H]):
    retries_closed_port: ClassVar[bool] = False
    """The client retries a closed port until the timeout, so the port is checked first."""

    async def dial(self, connection: H) -> ClientSession:
        if connection.tunnel:  # which says why a host cannot be reached
            return await super().dial(connection)
        if self.retries_closed_port:
            await check_reachable(connection)
        try:
            return await super().dial(connection)
        except HostError as error:
            if error.code == "connection_failed" and connection.host:
                await check_reachable(connection)
            raise


async def check_reachable(connection: HostConnection) -> None:
    """Each client reports network errors differently, but a bare socket gives a plain `OSError`."""
    _, writer = await asyncio.open_connection(connection.host, connection.port)
    writer.close()
