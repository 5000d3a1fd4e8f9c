"""Base classes for the drivers and sessions of HTTP APIs."""

import time
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

import httpx

from headrace_query_runner.drivers.base import HostError, RowSink
from headrace_query_runner.drivers.documents.paths import paths_where, rows_at
from headrace_query_runner.drivers.documents.rows import DocumentRows
from headrace_query_runner.drivers.http.client import (
    RequestContext,
    WebClient,
    basic_credentials,
    failure_of,
)
from headrace_query_runner.drivers.http.redaction import HIDDEN, Redactor
from headrace_query_runner.drivers.http.replies import Reply
from headrace_query_runner.drivers.network.driver import PooledDriver, PooledSession
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.connections.web import WebConnection
from headrace_shared.models.results import TableSchema
from headrace_shared.net.tls import context_for
from headrace_shared.sql.binding.statements import Statement

MAX_ERROR_BYTES = 100_000

W = TypeVar("W", bound=WebConnection)


class WebSession(ABC, Generic[W]):
    is_open = True  # the client reconnects by itself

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
        return failure_of(reply, self.redactor.text(reply.text(MAX_ERROR_BYTES)))


class WebDriver(PooledDriver[W]):
    session_class: ClassVar[type[WebSession[Any]]]

    async def dial(self, connection: W) -> PooledSession:
        client = WebClient(
            httpx.URL(connection.url),
            connection.header_values() | _credentials(connection),
            context_for("verify-full", connection.ca_certificate),
            connection,
            self.resources.settings.max_reply_mb,
        )
        return self.session_class(connection, client)


def _credentials(connection: WebConnection) -> dict[str, str]:
    secrets, headers = connection.secrets(), {}
    if connection.user:
        encoded = basic_credentials(connection.user, secrets.get("password", ""))
        headers["authorization"] = f"Basic {encoded}"
    if token := secrets.get("token"):
        own_header = connection.token_header
        headers[own_header or "authorization"] = token if own_header else f"Bearer {token}"
    return headers


class ApiSession(WebSession[W]):
    """For REST and GraphQL: records each exchange, and hides the credential in rows."""

    def context(self, sink: RowSink, timeout_seconds: float) -> RequestContext:
        def on_reply(reply: Reply) -> None:
            sink.record_exchange(self.redactor.exchange(reply, self.client))

        return RequestContext(time.monotonic() + timeout_seconds, on_reply=on_reply)

    async def rows_without_credential(
        self, reply: Reply, rows_path: str, document: Any, rows: DocumentRows
    ) -> list[Any]:
        """`document` is the reply's JSON. Each redacted value gives a notice on `rows`."""
        if (cleaned := self.redactor.for_rows(reply)) is reply:
            return rows_at(document, rows_path)
        found = rows_at(await cleaned.json(), rows_path)
        pairs = zip(found, rows_at(document, rows_path), strict=True)
        paths = paths_where([row for row, sent in pairs if row != sent], _has_hidden_text)
        text = (
            f"Column '{{column}}' repeats the connection's credential, which reads {HIDDEN} here."
        )
        rows.notify(*(Notice(Code.VALUES_LOST, text, path) for path in paths))
        return found


def _has_hidden_text(node: object) -> bool:
    texts = node if isinstance(node, dict) else [node]
    return any(isinstance(text, str) and HIDDEN in text for text in texts)
