"""Runs a blocking client as a session: on its own thread, in batches, and cancellable."""

import asyncio
import contextvars
import math
import re
import threading
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import suppress
from typing import Any, TypeVar, cast

import pyarrow as pa

from headrace_query_runner.drivers.base import BACKSTOP_SECONDS, HostError, RowSink
from headrace_query_runner.drivers.network.failures import tunnel_failure
from headrace_query_runner.drivers.sql.adapter.client import Client
from headrace_query_runner.drivers.sql.adapter.columns import table_from
from headrace_query_runner.drivers.values.time_zones import host_zone
from headrace_query_runner.drivers.values.wire_rows import BATCH_BYTES
from headrace_shared.core.notices import Notice
from headrace_shared.models.results import TableSchema
from headrace_shared.net.ssh.failures import TunnelError
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.binding.statements import Statement

FIRST_BATCH_ROWS = 100
MAX_BATCH_ROWS = 10_000
CANCEL_ATTEMPTS = 60
CANCEL_EVERY_SECONDS = 0.5
MAX_MESSAGE_LENGTH = 2000

T = TypeVar("T")

_ADDRESS_FIELDS = ("host", "tns_alias", "http_path", "endpoint")
_LOGIN_FIELDS = ("user", "database", "project")


class ClientSession:
    is_open = True  # a client notices a disconnect only when it is next used

    def __init__(self, client: Client[Any]) -> None:
        self._client = client
        self._thread = futures.ThreadPoolExecutor(1, "client")
        self._work: futures.Future[Any] | None = None
        self._has_query = False

    async def open(self) -> None:
        def log_in() -> None:
            self._client.handle = self._client.open()

        await self._on_thread(log_in, self._login_failed)

    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        seconds = math.ceil(timeout_seconds) + BACKSTOP_SECONDS
        batches = self._batches(cast(SqlStatement, statement), seconds, sink.rows_wanted)
        sink.set_time_zone(await self._on_thread(self._client.find_time_zone))
        self._has_query = True
        while batch := await self._on_thread(lambda: next(batches, None)):
            rows, notices = batch
            sink.notify(*notices)
            sink.add(rows)
        self._has_query = False

    async def own_time_zone(self) -> str:
        name = await self._on_thread(self._client.find_time_zone)
        host_zone(name)  # raises if the run could not use it
        return name

    async def ping(self) -> None:
        await self._on_thread(self._client.ping)

    async def tables(self) -> list[TableSchema]:
        return await self._on_thread(self._client.tables)

    async def reset(self) -> None:
        await self._on_thread(self._client.reset)

    async def close(self) -> None:
        await asyncio.shield(asyncio.wrap_future(self.abandon()))

    def abandon(self) -> futures.Future[None]:
        """Stops the query and closes the connection, whether or not anyone waits for that."""
        closed: futures.Future[None] = futures.Future()
        threading.Thread(target=self._stop_and_close, args=[closed], daemon=True).start()
        return closed

    def _stop_and_close(self, closed: futures.Future[None]) -> None:
        work = self._work
        if work and self._client.handle is not None and (self._has_query or not work.done()):
            # A cancel that comes before the server has the query does nothing, so repeat it.
            for _ in range(CANCEL_ATTEMPTS):
                with suppress(Exception):
                    self._client.cancel()
                if futures.wait([work], CANCEL_EVERY_SECONDS).done or work.cancelled():
                    break
        with suppress(Exception):
            self._thread.submit(self._client.close).result()
        self._thread.shutdown(wait=False)
        closed.set_result(None)

    def _batches(
        self, statement: SqlStatement, timeout_seconds: int, rows_wanted: int
    ) -> Iterator[tuple[pa.Table, list[Notice]]]:
        result = self._client.execute(statement, timeout_seconds)
        count, taken = FIRST_BATCH_ROWS, 0
        while rows := result.fetch(max(1, min(count, rows_wanted - taken))):
            table, notices = table_from(result.columns, rows)
            yield table, notices if taken else [*result.notices, *notices]
            taken += len(rows)
            count = min(MAX_BATCH_ROWS, len(rows) * BATCH_BYTES // max(table.nbytes, 1))
        if not taken:
            yield table_from(result.columns, [])[0], list(result.notices)

    async def _on_thread(
        self, work: Callable[[], T], failed: Callable[[str], HostError] | None = None
    ) -> T:
        self._work = self._thread.submit(contextvars.copy_context().run, work)  # for a tunnel
        try:
            return cast(T, await asyncio.wrap_future(self._work))
        except HostError:
            raise
        except TunnelError as error:
            raise tunnel_failure(error) from None
        except Exception as error:  # some clients raise nothing narrower
            message = self._client.connection.redact(self._client.message(error))
            for pattern, failure in self._client.failures.items():
                if re.search(pattern, message):
                    raise failure() from None
            raise (failed or self._query_failed)(message.strip()[:MAX_MESSAGE_LENGTH]) from None

    def _login_failed(self, message: str) -> HostError:
        reason = self._without(_ADDRESS_FIELDS + _LOGIN_FIELDS, message)
        return HostError("connection_failed", f"The client could not log in. It said: {reason}")

    def _query_failed(self, message: str) -> HostError:
        reason = self._without(_ADDRESS_FIELDS, message)
        return HostError("query_failed", f"The query failed. The database said: {reason}")

    def _without(self, fields: tuple[str, ...], message: str) -> str:
        """Only admins may see a connection's fields."""
        for field in fields:
            if value := getattr(self._client.connection, field, None):
                message = re.sub(rf"(?i)(?<!\w){re.escape(value)}(?!\w)", f"<{field}>", message)
        return message
