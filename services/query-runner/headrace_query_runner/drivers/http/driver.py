"""A driver for a `WebConnection`, and the part of its session that is the same for all."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

import httpx

from headrace_query_runner.drivers.base import HostError, RowSink
from headrace_query_runner.drivers.http.client import WebClient, basic_credentials, failure_of
from headrace_query_runner.drivers.http.redaction import Redactor
from headrace_query_runner.drivers.http.replies import Reply
from headrace_query_runner.drivers.network.pooled_driver import DiallingDriver, PooledSession
from headrace_query_runner.drivers.network.tls import context_for
from headrace_query_runner.query.statements import Statement
from headrace_shared.models.connections.web import WebConnection
from headrace_shared.models.results import TableSchema

LONGEST_ERROR_BYTES = 100_000

W = TypeVar("W", bound=WebConnection)


class WebSession(ABC, Generic[W]):
    is_open = True  # the client dials again by itself

    def __init__(self, connection: W, client: WebClient) -> None:
        self.connection = connection
        self.client = client
        self.redactor = Redactor(connection)

    @abstractmethod
    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None: ...

    @abstractmethod
    async def ping(self) -> None: ...

    async def tables(self) -> list[TableSchema]:
        return []

    async def reset(self) -> None:
        return None

    async def close(self) -> None:
        await self.client.close()

    def failure(self, reply: Reply) -> HostError:
        return failure_of(reply, self.redactor.text(reply.text(LONGEST_ERROR_BYTES)))


class WebDriver(DiallingDriver[W]):
    session_kind: ClassVar[type[WebSession[Any]]]

    async def dial(self, connection: W) -> PooledSession:
        client = WebClient(
            httpx.URL(connection.url),
            connection.header_values() | _credentials(connection),
            context_for("verify-full", connection.ca_certificate),
            connection.connect_timeout_seconds,
            self.resources.settings.max_reply_mb,
        )
        return self.session_kind(connection, client)


def _credentials(connection: WebConnection) -> dict[str, str]:
    secrets, headers = connection.secrets(), {}
    if connection.user:
        encoded = basic_credentials(connection.user, secrets.get("password", ""))
        headers["authorization"] = f"Basic {encoded}"
    if token := secrets.get("token"):
        own_header = connection.token_header
        headers[own_header or "authorization"] = token if own_header else f"Bearer {token}"
    return headers
