"""Posts a query, follows its pages, and deletes it if it is left unfinished.

The `trino` package is not used: it sends the password to whatever host a page's `nextUri` names,
and reads a page of any size. `python -m benchmarks trino-rows` compares their speed.
"""

import asyncio
import re
import time
from collections.abc import Mapping
from typing import Any

import httpx

from headrace_query_runner.drivers.base import (
    LISTING_SECONDS,
    PING_SECONDS,
    DriverMetadata,
    HostError,
    RowSink,
    SqlDriver,
)
from headrace_query_runner.drivers.http.client import (
    RequestContext,
    WebClient,
    basic_credentials,
    failure_of,
    linked,
)
from headrace_query_runner.drivers.http.replies import Request
from headrace_query_runner.drivers.network import failures
from headrace_query_runner.drivers.network.driver import HostDriver
from headrace_query_runner.drivers.sql.trino.columns import column_type, table_of
from headrace_query_runner.drivers.sql.trino.literals import literal, string_literal
from headrace_query_runner.drivers.values.row_collector import RowCollector, table_schemas
from headrace_query_runner.drivers.values.time_zones import host_zone, reported_zone, to_offset
from headrace_shared.core.errors import Invalid
from headrace_shared.models.connections.stores import TrinoConnection
from headrace_shared.models.results import TableSchema
from headrace_shared.net.tls import context_for
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.binding.statements import Statement, Value
from headrace_shared.sql.binding.systems import TRINO
from headrace_shared.sql.read_only_guard import first_word, refusal

DEFAULT_USER = "headrace"

_QUERIES = ("select", "with", "values", "table")
_EXPLAIN_ANALYZE = re.compile(r"\s*+(explain\s*+(\([^()]*+\)\s*+)?+)++analyze(\s++verbose)?", re.I)
_PASS_THROUGH = re.compile(r'\btable\s*+\([^()]*?\.\s*+(query\b|raw_query\b|procedure\b|")', re.I)
_TRY_AGAIN = (429, 502, 503, 504)
_CODES = {
    "PERMISSION_DENIED": "permission_denied",
    "EXCEEDED_TIME_LIMIT": "query_timeout",
    "SERVER_STARTING_UP": "not_ready",
}
_TABLES = """
select if(table_schema = current_schema, table_name, table_schema || '.' || table_name),
  column_name, data_type
from information_schema.columns
where table_schema = coalesce(current_schema, table_schema) and table_schema <> 'information_schema'
order by table_schema, table_name, ordinal_position
"""


class TrinoSession:
    is_open = True  # the client reconnects by itself

    def __init__(self, connection: TrinoConnection, client: WebClient) -> None:
        self._connection = connection
        self._client = client
        self._next: httpx.URL | None = None
        self._time_zone = _zone_to_ask_for(connection)

    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        sink.set_time_zone(zone := await self.own_time_zone())
        values = statement.values
        if values and self._connection.time_zone:
            # Trino takes a timestamp's date and hour in its own offset, not the session's.
            values = tuple(Value(v.type, to_offset(v.value, host_zone(zone))) for v in values)
        await self._run(Statement(statement.query, values), sink, timeout_seconds)

    async def own_time_zone(self) -> str:
        if self._time_zone is None:
            found = RowCollector()
            await self._run(Statement("select current_timezone()"), found, PING_SECONDS)
            self._time_zone = reported_zone(found.rows[0][0])
        host_zone(self._time_zone)  # raises if the run could not use it
        return self._time_zone

    async def _run(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        sql = str(statement.query)
        if statement.values:
            literals = ", ".join(map(literal, statement.values))
            sql = f"execute immediate {string_literal(sql)} using {literals}"
        context = RequestContext(time.monotonic() + timeout_seconds, retried_statuses=_TRY_AGAIN)
        plain = {"content-type": "text/plain; charset=utf-8"}
        request = Request("POST", self._client.url("v1/statement"), plain, sql.encode())
        has_rows = False
        columns: list[Any] = []
        while True:
            page = await self._page(request, context)
            columns = page.get("columns") or columns
            if page.get("data") or not (self._next or has_rows):
                has_rows = True
                rows, notices = await asyncio.to_thread(table_of, columns, page.get("data", []))
                sink.notify(*notices)
                sink.add(rows)
            if self._next is None:
                return
            request = Request("GET", self._next)

    async def ping(self) -> None:
        # `select 1` succeeds even if the catalog does not exist.
        sql = "show schemas" if self._connection.database else "select 1"
        listed = RowCollector()
        await self._run(Statement(sql), listed, LISTING_SECONDS)
        schema = self._connection.member_schema
        if schema and (schema.lower(),) not in listed.rows:
            raise failures.unknown_schema()

    async def tables(self) -> list[TableSchema]:
        listed = RowCollector()
        if self._connection.database:
            await self._run(Statement(_TABLES), listed, LISTING_SECONDS)
        if self._connection.member_schema and not listed.rows:
            await self.ping()
        return table_schemas((table, name, column_type(kind)) for table, name, kind in listed.rows)

    async def reset(self) -> None:
        unfinished, self._next = self._next, None
        if unfinished:
            await self._client.send(Request("DELETE", unfinished))

    async def close(self) -> None:
        try:
            await self.reset()
        finally:
            await self._client.close()

    async def _page(self, request: Request, context: RequestContext) -> Any:
        reply = await self._client.send(request, context)
        if not reply.head.is_success:
            raise failure_of(reply, self._connection.redact(reply.text()))
        page = await reply.json()
        if not isinstance(page, dict) or "stats" not in page:
            raise failures.wrong_protocol("Trino")
        self._next = linked(request.url, page["nextUri"]) if page.get("nextUri") else None
        if error := page.get("error"):
            if error["errorName"] == "CATALOG_NOT_FOUND" and self._names_own_catalog(error):
                raise failures.unknown_database()
            reason = self._connection.redact(error.get("message") or error["errorName"])
            raise HostError(_CODES.get(error["errorName"], "query_failed"), f"Trino said: {reason}")
        return page

    def _names_own_catalog(self, error: Mapping[str, Any]) -> bool:
        return f"'{self._connection.database}'" in error.get("message", "")


class TrinoDriver(SqlDriver[TrinoConnection], HostDriver[TrinoConnection]):
    metadata = DriverMetadata(
        "Trino",
        "warehouses",
        "server",
        limits=(
            "Parameters need Trino 418 or later.",
            "Pass-through functions such as `system.query` are refused, because they can write.",
        ),
    )
    dialect = TRINO
    schema_is = "default_schema"

    def check(self, statement: SqlStatement) -> None:
        check_no_hidden_write(statement.query)
        if any(isinstance(each.value, str) and "\0" in each.value for each in statement.values):
            raise Invalid.at("values", "A value holds a NUL character. Remove it.")

    async def dial(self, connection: TrinoConnection) -> TrinoSession:
        user = connection.user or DEFAULT_USER
        headers = {
            "x-trino-user": user,
            "x-trino-catalog": connection.database,
            "x-trino-schema": connection.default_schema,
            "x-trino-source": "headrace",
            "x-trino-time-zone": _zone_to_ask_for(connection),
            "x-trino-client-capabilities": "PARAMETRIC_DATETIME",  # else times are rounded to ms
        }
        if password := connection.secrets().get("password"):
            headers["authorization"] = f"Basic {basic_credentials(user, password)}"
        if not all(text.isascii() and text.isprintable() for text in headers.values() if text):
            raise HostError("query_failed", "Trino's user, catalog and schema must be ASCII.")
        scheme = "http" if connection.tls == "disable" else "https"
        client = WebClient(
            httpx.URL(scheme=scheme, host=connection.host, port=connection.port),
            {name: text for name, text in headers.items() if text},
            context_for(connection.tls, connection.ca_certificate),
            connection,
            self.resources.settings.max_reply_mb,
        )
        return TrinoSession(connection, client)


def _zone_to_ask_for(connection: TrinoConnection) -> str | None:
    """None leaves the session in the coordinator's zone."""
    return connection.named_time_zone if connection.time_zone else "UTC"


def check_no_hidden_write(sql: str) -> None:
    """Refuses the two forms in which a Trino query can contain another statement."""
    outline = TRINO.syntax.outline(sql)
    analysed = _EXPLAIN_ANALYZE.match(outline)
    if analysed and first_word(outline[analysed.end() :]) not in _QUERIES:
        raise refusal("`explain analyze` runs its statement, so that must be a query.")
    if _PASS_THROUGH.search(outline):
        raise refusal("A pass-through function could write. Query the catalog's tables instead.")
