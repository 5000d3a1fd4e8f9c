"""A pipeline's one connection to PostgreSQL, which runs a transaction at a time."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.sinks.postgres.errors import FAILURES, pipeline_error
from headrace_shared.models.connections.sql import PostgresConnection
from headrace_shared.net.postgres import log_in
from headrace_shared.net.tls import context_for

# The timeouts end a transaction whose writer has vanished, as it holds the batch's key. With
# `synchronous_commit` off, a crash would lose rows that the outbox no longer has. Compiling the
# catalog query would take far longer than running it.
_BEGIN = """
begin isolation level read committed;
set local jit = off;
set local statement_timeout = {timeout_ms};
set local idle_in_transaction_session_timeout = {timeout_ms};
select set_config('synchronous_commit', 'on', true)
where current_setting('synchronous_commit') = 'off'
"""


class Session:
    def __init__(self, connection: PostgresConnection, timeout_seconds: float) -> None:
        self._connection = connection
        self.user = connection.user or "postgres"
        self._timeout_seconds = timeout_seconds
        self._begin = _BEGIN.format(timeout_ms=math.ceil(1000 * timeout_seconds))
        self._open: Any = None
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Any]:
        """Commits at the end. Raises `PipelineError`, and connects anew after any failure."""
        async with self._lock:
            try:
                if self._open is None or self._open.is_closed():
                    self._open = await self._connect()
                async with asyncio.timeout(self._timeout_seconds):
                    await self._open.execute(self._begin)
                    yield self._open
                    await self._open.execute("commit")
            except BaseException as error:
                self._disconnect()
                if isinstance(error, FAILURES):
                    raise pipeline_error(error, self._connection) from None
                raise

    async def close(self) -> None:
        async with self._lock:
            self._disconnect()

    async def _connect(self) -> Any:
        given = self._connection
        if not given.writable:
            advice = 'Give it `"writable": true`, or use another.'
            raise NeedsAction("not_writable", f"The output's connection is read-only. {advice}")
        identity = given.ca_certificate, given.client_certificate, given.client_key
        context = None if given.tls == "disable" else context_for(given.tls, *identity)
        return await log_in(given, self.user, context)

    def _disconnect(self) -> None:
        if self._open is not None:
            self._open.terminate()
        self._open = None
