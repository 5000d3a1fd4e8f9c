"""Tidepool: a destination of pipelines, which can be probed and lists its tables."""

import errno
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx
import msgspec

from headrace_query_runner.drivers.base import (
    Driver,
    DriverMetadata,
    HostError,
    Query,
    RowSink,
    Values,
)
from headrace_query_runner.drivers.network.failures import (
    network_failure,
    socket_error_behind,
    wrong_protocol,
)
from headrace_shared.clients.tidepool import (
    Table,
    advice_for_refused_read,
    authorization,
    tables_client,
)
from headrace_shared.core.errors import Invalid
from headrace_shared.core.identity import Caller
from headrace_shared.models.connections.web import TidepoolConnection
from headrace_shared.models.results import Column, TableSchema
from headrace_shared.sql.binding.statements import Statement

CONNECT_SECONDS = 10
TAKES_NO_QUERIES = "Tidepool is a destination: pipelines write to it, and it takes no queries."


class TidepoolDriver(Driver[TidepoolConnection]):
    metadata = DriverMetadata(
        name="Tidepool",
        group="services",
        verified="adapter",
        limits=(
            TAKES_NO_QUERIES,
            "A probe only reads, so it cannot tell whether the token may write.",
            "It was tested on a stand-in, and never on Tidepool itself.",
        ),
        takes_queries=False,
    )

    def prepare(self, connection: TidepoolConnection, query: Query, values: Values) -> Statement:
        raise Invalid.at("connection", TAKES_NO_QUERIES, code="takes_no_queries")

    @asynccontextmanager
    async def connect(
        self, connection: TidepoolConnection, caller: Caller
    ) -> AsyncIterator["_Session"]:
        async with tables_client(connection, CONNECT_SECONDS) as client:
            yield _Session(connection, client)


class _Session:
    def __init__(self, connection: TidepoolConnection, client: httpx.AsyncClient) -> None:
        self._connection = connection
        self._client = client

    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        raise HostError("takes_no_queries", TAKES_NO_QUERIES)

    async def ping(self) -> None:
        await self.tables()

    async def tables(self) -> list[TableSchema]:
        reply = await self._list()
        if not reply.is_success:
            raise self._refusal(reply)
        try:
            tables = msgspec.json.decode(reply.content, type=list[Table])
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise wrong_protocol("Tidepool") from None
        return [
            TableSchema(
                name=table.name,
                columns=[Column(name=each.name, type=each.api_type) for each in table.columns],
            )
            for table in tables
        ]

    async def _list(self) -> httpx.Response:
        url = str(self._client.base_url).removesuffix("/")
        headers = authorization(self._connection, to_read=True)
        try:
            return await self._client.get(url, headers=headers)
        except httpx.ConnectTimeout:
            raise network_failure(OSError(errno.ETIMEDOUT, "")) from None
        except httpx.ConnectError as error:
            raise network_failure(socket_error_behind(error)) from None
        except (httpx.HTTPError, OSError):
            raise wrong_protocol("Tidepool") from None

    def _refusal(self, reply: httpx.Response) -> HostError:
        answered = f"The server answered {reply.status_code}."
        if reply.status_code in (401, 403):
            advice = advice_for_refused_read(self._connection)
            return HostError("authentication_failed", f"{answered} {advice}")
        if reply.is_redirect:
            advice = "Redirects are not followed, so give the connection the final `url`."
            return HostError("redirected", f"{answered} {advice}")
        if reply.is_server_error or reply.status_code == 429:
            return HostError("tidepool_unavailable", f"{answered} Try again shortly.")
        return wrong_protocol("Tidepool")
