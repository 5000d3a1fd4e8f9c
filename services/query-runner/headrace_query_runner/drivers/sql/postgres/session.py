"""One connection to PostgreSQL.

A query is sent in one write: begin read only, the settings, the statement with its values, roll
back. No statement is named and nothing outlives the transaction, so it works through PgBouncer.
A session that holds a snapshot keeps one transaction open for all its queries.
"""

import asyncio
import re
import time
from contextlib import suppress
from typing import ClassVar

from headrace_query_runner.drivers.base import (
    BACKSTOP_SECONDS,
    LISTING_SECONDS,
    PING_SECONDS,
    DeclaredColumn,
    HostError,
    RowSink,
)
from headrace_query_runner.drivers.network import failures
from headrace_query_runner.drivers.sql.postgres import messages, search_path
from headrace_query_runner.drivers.sql.postgres.client import PostgresClient
from headrace_query_runner.drivers.sql.postgres.columns import column_type, wire_column
from headrace_query_runner.drivers.sql.postgres.conventions import (
    ZONE_AND_MONEY_SQL,
    Conventions,
    MoneyFormat,
)
from headrace_query_runner.drivers.sql.postgres.messages import SYNC, execution
from headrace_query_runner.drivers.values.row_collector import RowCollector, table_schemas
from headrace_query_runner.drivers.values.wire_rows import BATCH_BYTES, WireColumn, WireRows
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.connections.sql import TlsServerConnection
from headrace_shared.models.results import TableSchema
from headrace_shared.sql.binding.statements import Statement

CANCEL_AGAIN_SECONDS = 0.5
CANCEL_FOR_SECONDS = 3

_BEGIN = execution("begin read only")
_BEGIN_SNAPSHOT = execution("begin isolation level repeatable read read only")
_SNAPSHOT_NAME = re.compile(r"[0-9A-F-]+")
# A lower statement_timeout that the database's owner has set stays in force.
_SETTINGS = """
select set_config('datestyle', 'iso', true), set_config('intervalstyle', 'iso_8601', true),
  set_config('extra_float_digits', '3', true), set_config('bytea_output', 'hex', true),
  set_config('statement_timeout', least($1::int8, nullif(
    date_part('epoch', current_setting('statement_timeout')::interval) * 1000, 0
  )::int8)::text, true),
  set_config('standard_conforming_strings', 'on', true)
"""
_TABLES = """
select case when pg_table_is_visible(c.oid) then '' else n.nspname || '.' end || c.relname,
  a.attname, coalesce(nullif(t.typbasetype, 0), t.oid),
  format_type(coalesce(nullif(t.typbasetype, 0), t.oid), greatest(a.atttypmod, t.typtypmod)),
  n.nspname
from pg_class c
  join pg_namespace n on n.oid = c.relnamespace
  join pg_attribute a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
  join pg_type t on t.oid = a.atttypid
where c.relkind in ('r', 'p', 'v', 'm', 'f')
  and n.nspname <> 'information_schema' and n.nspname !~ '^(pg_|{own_schemas})'
  and has_schema_privilege(n.oid, 'usage') and {is_readable}
order by 1, c.oid, a.attnum
"""

# From Greenplum's external tables, and from file_fdw with `on_error 'ignore'`.
_ROWS_REJECTED = re.compile(r"\d+ data formatting errors|skipped due to data type incompatibility")
_STRING_TRUNCATED = "01004"
_MAX_NOTICES_PER_CODE = 10


def tables_query(
    own_schemas: str = "pg_", is_readable: str = "has_column_privilege(c.oid, a.attnum, 'select')"
) -> str:
    """`own_schemas` is a pattern for the prefixes of the product's internal schemas."""
    return _TABLES.format(own_schemas=own_schemas, is_readable=is_readable)


class PostgresSession:
    rollback: ClassVar[bytes] = execution("rollback") + execution("select pg_advisory_unlock_all()")
    """Advisory locks are the only state that survives a rollback."""
    tables_sql: ClassVar[str] = tables_query()
    """Gives each column's table, name, type oid, type name and schema."""
    has_extensions: ClassVar[bool] = True
    conventions_sql: ClassVar[str] = ZONE_AND_MONEY_SQL

    def __init__(self, client: PostgresClient, connection: TlsServerConnection) -> None:
        self.schema: str | None = None
        """The schema of the member that has leased this session."""
        self._client = client
        self._redact = connection.redact
        self._time_zone = connection.named_time_zone
        self._is_running = False
        self._needs_rollback = False
        self._holds_snapshot = False

    def begin(self, timeout_seconds: float) -> bytes:
        return b"" if self._holds_snapshot else _BEGIN + _settings(timeout_seconds)

    async def hold_snapshot(self, timeout_seconds: float) -> None:
        await self._hold(_BEGIN_SNAPSHOT + _settings(timeout_seconds))

    async def export_snapshot(self) -> str:
        exported = RowCollector()
        await self._read(b"", Statement("select pg_export_snapshot()"), exported)
        return str(exported.rows[0][0])

    async def import_snapshot(self, name: str, timeout_seconds: float) -> bool:
        """`set` takes no bound value."""
        if not _SNAPSHOT_NAME.fullmatch(name):
            return False
        choice = execution(f"set transaction snapshot '{name}'")
        try:
            await self._hold(_BEGIN_SNAPSHOT + choice + _settings(timeout_seconds))
        except HostError:
            await self.reset()
        return self._holds_snapshot

    async def _hold(self, begin: bytes) -> None:
        await self._exchange(begin, RowCollector())
        self._holds_snapshot = True

    @property
    def is_open(self) -> bool:
        return not self._client.transport.is_closing()

    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        await self.fetch_after(self.begin(timeout_seconds), statement, sink)

    async def fetch_after(self, begin: bytes, statement: Statement, sink: RowSink) -> None:
        await self._read(begin + await self._path_setting(str(statement.query)), statement, sink)

    async def _path_setting(self, sql: str) -> bytes:
        """Raises `HostError` if the member's schema cannot be used."""
        if self.schema is None:
            return b""
        found = RowCollector()
        lookup = search_path.lookup(self.schema, sql, has_extensions=self.has_extensions)
        await self._read(self.begin(PING_SECONDS), lookup, found)
        return execution(await search_path.setting(self.schema, sql, found.rows))

    async def _read(self, begin: bytes, statement: Statement, sink: RowSink) -> None:
        end = b"" if self._holds_snapshot else self.rollback
        opening = begin + self._zone_setting() + execution(self.conventions_sql)
        values = [each.value for each in statement.values]
        query = execution(str(statement.query), values, describe=True)
        rows = await self._exchange(opening + query + end, sink)
        await rows.deliver()

    async def own_time_zone(self) -> str:
        asked = RowCollector()
        await self.fetch(Statement("select 1"), asked, PING_SECONDS)
        return asked.time_zone

    def _zone_setting(self) -> bytes:
        """`set` takes no bound value. The name is safe: it was checked against the IANA list."""
        return execution(f"set local timezone = '{self._time_zone}'") if self._time_zone else b""

    async def ping(self) -> None:
        await self._exchange(execution("select 1"), RowCollector())
        await self._path_setting("")

    async def tables(self) -> list[TableSchema]:
        return table_schemas(await self.declared_columns(only_own_schema=False))

    async def declared_columns(self, *, only_own_schema: bool) -> list[DeclaredColumn]:
        listed, sql = RowCollector(), self.tables_sql
        if only_own_schema:  # in the server, as its database may hold thousands of tenants
            sql = f"select * from ({sql}) listed where nspname = current_schema()"
        await self.fetch(Statement(sql), listed, LISTING_SECONDS)
        return [
            DeclaredColumn(table, name, column_type(oid), native)
            for table, name, oid, native, _ in listed.rows
        ]

    async def reset(self) -> None:
        if self._is_running:
            raise failures.connection_lost()
        self._holds_snapshot = False
        if self._needs_rollback:
            await self._exchange(self.rollback, RowCollector())

    async def close(self) -> None:
        try:
            if self._is_running and self.is_open:
                await self._stop_query()
        finally:
            self._client.close()

    async def _stop_query(self) -> None:
        """A cancel that arrives before its statement is ignored, so repeat it until one works."""
        ended = asyncio.create_task(self._discard_the_rest())
        deadline = time.monotonic() + CANCEL_FOR_SECONDS
        try:
            while not ended.done() and time.monotonic() < deadline:
                await self._client.cancel()
                await asyncio.wait([ended], timeout=CANCEL_AGAIN_SECONDS)
        finally:
            ended.cancel()

    async def _discard_the_rest(self) -> None:
        tail = b""
        with suppress(OSError):
            while not messages.ends_ready(tail) and (
                more := await self._client.reader.read(BATCH_BYTES)
            ):
                tail = tail[-8:] + more[-8:]

    def _send(self, pipeline: bytes) -> None:
        if not self.is_open:
            raise failures.connection_lost()
        self._is_running = True
        self._client.transport.write(pipeline + SYNC)

    async def _exchange(self, pipeline: bytes, sink: RowSink) -> WireRows:
        self._send(pipeline)
        rows = WireRows(self._client.reader, sink, messages.columns_of_rows)
        in_result, failure, last_row = False, None, b""
        notices: list[Notice] = []
        while self._is_running:
            match await _next_message(rows, keep_rows=in_result, failure=failure):
                case messages.DATA_ROW, body:
                    last_row = body
                case messages.ROW_DESCRIPTION, body:
                    rows.columns = _start_result(body, list(messages.texts(last_row)), sink)
                    in_result = True
                case messages.COMMAND_COMPLETE, _:
                    in_result = False
                case messages.NOTICE, body:
                    fields = messages.error_fields(body)
                    add_notice(notices, fields | {"M": self._redact(fields.get("M", ""))})
                case messages.ERROR, body:
                    failure = failure or self._failure(messages.error_fields(body))
                case messages.READY, status:
                    self._is_running, self._needs_rollback = False, status != b"I"
        if failure:
            raise failure
        sink.notify(*notices)
        return rows

    def _failure(self, error: dict[str, str]) -> HostError:
        reason = " ".join(error[part].rstrip(".") + "." for part in "MDH" if part in error)
        reason, state = self._redact(reason), error.get("C", "")
        if state == "25006":
            return failures.not_read_only(reason)
        if state.startswith(("08", "57P")):
            return failures.connection_lost()
        is_timeout = state == "57014" and "statement timeout" in reason
        code = "query_timeout" if is_timeout else "permission_denied" if state == "42501" else None
        return HostError(code or "query_failed", f"The database said: {reason}")


def _settings(timeout_seconds: float) -> bytes:
    timeout_ms = round((timeout_seconds + BACKSTOP_SECONDS) * 1000)
    return execution(_SETTINGS, [timeout_ms])


async def _next_message(
    rows: WireRows, *, keep_rows: bool, failure: HostError | None
) -> tuple[int, bytes]:
    while (message := messages.next_other_message(rows, keep_rows=keep_rows)) is None:
        try:
            await rows.read_more()
        except (EOFError, OSError):
            raise failure or failures.connection_lost() from None
    return message


def _start_result(description: bytes, row_before: list[str], sink: RowSink) -> list[WireColumn]:
    money = MoneyFormat()
    if row_before:
        conventions = Conventions.of(*row_before)
        sink.set_time_zone(conventions.time_zone)
        money = conventions.money
    return [wire_column(field, money) for field in messages.fields(description)]


def add_notice(notices: list[Notice], fields: dict[str, str]) -> None:
    """Takes a NoticeResponse. The count is capped because a function may send one for each row."""
    state, message = fields.get("C", ""), fields.get("M", "")
    if _ROWS_REJECTED.search(message):
        code = Code.ROWS_MALFORMED
    elif state == _STRING_TRUNCATED:
        code = Code.VALUE_CUT
    elif fields.get("V", fields.get("S")) == "WARNING":
        code = Code.SERVER_NOTE
    else:
        return
    notice = Notice(code, f"The database warned: {message}")
    if notice not in notices and sum(each.code is code for each in notices) < _MAX_NOTICES_PER_CODE:
        notices.append(notice)
