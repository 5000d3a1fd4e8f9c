"""One connection to MySQL: a read-only session, which is reset after each run.

The text protocol rounds a FLOAT, sends a BIT ambiguously, and writes a TIMESTAMP with no offset. So
each query is prepared first, to learn its columns. With a FLOAT, it runs as a prepared statement.
With a BIT, it also uses a cursor, which puts the rows in a table. With a TIMESTAMP, it runs at a
fixed offset if it can, and otherwise MariaDB's cursor is fetched in UTC.
"""

import asyncio
import functools
import math
import re
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, ClassVar

import aiomysql
from pymysql.constants import FIELD_TYPE

from headrace_query_runner.drivers.base import (
    BACKSTOP_SECONDS,
    LISTING_SECONDS,
    DeclaredColumn,
    HostError,
    RowSink,
)
from headrace_query_runner.drivers.network import failures
from headrace_query_runner.drivers.sql.mysql import literals, rows
from headrace_query_runner.drivers.sql.mysql.client import (
    Field,
    Header,
    MysqlClient,
    Prepared,
    log_in,
    raise_error,
)
from headrace_query_runner.drivers.sql.mysql.columns import (
    ResultFormat,
    column_type,
    copies_expressions,
    wire_column,
)
from headrace_query_runner.drivers.sql.mysql.server_warnings import notices_of
from headrace_query_runner.drivers.sql.mysql.zones.choice import ZoneChooser, ZonedQuery
from headrace_query_runner.drivers.sql.mysql.zones.session_zone import SessionZone
from headrace_query_runner.drivers.values.row_collector import RowCollector, table_schemas
from headrace_query_runner.drivers.values.wire_rows import RowSplitter, WireColumn, WireRows
from headrace_shared.models.connections.sql import TlsServerConnection
from headrace_shared.models.results import ColumnType, TableSchema
from headrace_shared.sql.binding.dialects import MYSQL
from headrace_shared.sql.binding.statements import Statement

_WIDEST_PLAIN_BIT = 5
"""A value of so few bits cannot be mistaken for an ASCII digit."""
_WRITES = {1792}
_ACCOUNT = re.compile(r" '[^']*'@'[^']*'")
_LOST = {1053, 1927, 2006, 2013}
_CODES = {
    **dict.fromkeys((1044, 1142, 1143, 1227, 1370), "permission_denied"),
    **dict.fromkeys((1969, 3024), "query_timeout"),
}
_TABLES = """
select if(table_schema = database(), table_name, concat(table_schema, '.', table_name)),
  column_name, cast(data_type as char), cast(column_type as char)
from information_schema.columns
where table_schema = coalesce(database(), table_schema) and privileges like '%select%'
  and table_schema not in ('information_schema', 'performance_schema', 'mysql', 'sys')
order by table_schema, cast(table_name as binary), ordinal_position
"""
# MariaDB lists `int(11)` and MySQL `int`. Both keep the width of `tinyint(1)`, their boolean.
_DISPLAY_WIDTH = re.compile(r"^(?!tinyint\(1\))(\w*int|year)\(\d+\)")


class MysqlSession:
    # MariaDB runs `truncate` inside a read-only transaction, but not in a read-only session.
    settings: ClassVar[tuple[str, ...]] = (
        "set names utf8mb4, autocommit = 0, sql_notes = 0, "
        "sql_mode = replace(@@sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', '') "
        "/*M! , max_error_count = 65535 */",
        "set session transaction read only",
    )
    tables_sql: ClassVar[str] = _TABLES
    """Gives each column's table, name, type, and type with its size."""
    zone_chooser: ClassVar[type[ZoneChooser]] = ZoneChooser
    rounds_floats: ClassVar[bool] = True
    """Whether the text protocol rounds a FLOAT. If it does not, no query is prepared."""
    has_cursors: ClassVar[bool] = True

    def __init__(self, client: MysqlClient, connection: TlsServerConnection) -> None:
        self._client = client
        self._connection = connection
        self._is_running = False
        self._zones = self.zone_chooser(self.own_rows, connection.time_zone)
        self.kill_sql = f"kill {client.thread_id()}"

    def sql_for(self, statement: Statement) -> str:
        return literals.with_literals(statement, MYSQL.syntax, literals.native)

    def column(self, field: Field, form: ResultFormat) -> WireColumn:
        return wire_column(field, form)

    def listed_type(self, native_type: str) -> ColumnType:
        return column_type(native_type)

    def limits(self, timeout_seconds: float, rows_wanted: int) -> str:
        """MySQL and MariaDB each run only their own comment. A lower server timeout is kept."""
        seconds = math.ceil(timeout_seconds + BACKSTOP_SECONDS)
        mariadb = f"max_statement_time = {_lowered('max_statement_time', seconds)}"
        lowered_ms = _lowered("max_execution_time", seconds * 1000)
        mysql = f"max_execution_time = cast({lowered_ms} as unsigned)"  # `least` gives a decimal
        # Override the server's sql_select_limit, which would silently truncate a result.
        return (
            f"set sql_select_limit = {rows_wanted} /*M!100101 , {mariadb} */ /*!50708 , {mysql} */"
        )

    @property
    def is_open(self) -> bool:
        return self._client.is_open

    async def set_up(self) -> None:
        with self._host_errors():
            for setting in self.settings:
                await self._client.query(setting)

    async def own_time_zone(self) -> str:
        zone, _ = await self._zones.own()
        return zone.name

    async def hold_snapshot(self, timeout_seconds: float) -> None:
        with self._host_errors():
            with suppress(aiomysql.MySQLError):  # MariaDB's `secure_timestamp` may forbid it
                await self._client.query("set timestamp = @@timestamp")
            await self._client.query("set transaction isolation level repeatable read")
            await self._client.query("start transaction with consistent snapshot, read only")

    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        now, limits = datetime.now(UTC), self.limits(timeout_seconds, sink.rows_wanted)
        with self._host_errors():
            zoned = await self._zones.for_query(statement, now)
            sql, prepared = await self._prepare(zoned, limits)
            if _may_have_ambiguous_times(prepared, zoned.zone) and (
                fixed := await self._zones.at_one_offset(statement, zoned.zone, now)
            ):
                zoned = fixed
                sql, prepared = await self._prepare(zoned, limits)
            sink.set_time_zone(zoned.zone.name)
            sink.notify(*zoned.notices)
            with_cursor = self._needs_cursor(prepared, zoned.zone)
            self._is_running = True
            if prepared and (with_cursor or _columns_of_type(prepared, FIELD_TYPE.FLOAT)):
                await self._run_prepared(prepared, zoned, sink, with_cursor=with_cursor)
            else:
                await self._run_as_text(sql, zoned.zone, sink)

    async def ping(self) -> None:
        with self._host_errors():
            await self._client.ping(reconnect=False)

    async def tables(self) -> list[TableSchema]:
        return table_schemas(await self.declared_columns(only_own_schema=False))

    async def declared_columns(self, *, only_own_schema: bool) -> list[DeclaredColumn]:
        """A schema is a database here, and a session that has one lists no other."""
        listed = RowCollector()
        await self.fetch(Statement(self.tables_sql), listed, LISTING_SECONDS)
        return [
            DeclaredColumn(table, name, self.listed_type(kind), _DISPLAY_WIDTH.sub(r"\1", native))
            for table, name, kind, native in listed.rows
        ]

    async def own_rows(self, statement: Statement) -> list[tuple[Any, ...]]:
        listed = RowCollector()
        with self._host_errors():
            self._is_running = True
            header = await self._client.start_query(self.sql_for(statement))
            await self._read(self._columns(header, ResultFormat()), rows.text_columns, listed)
        return listed.rows

    async def reset(self) -> None:
        if self._is_running:
            raise failures.connection_lost()
        await self._client.reset()
        await self.set_up()

    async def close(self) -> None:
        if not self._is_running:
            with closing(self._client):
                await self._client.ensure_closed()
            return
        self._client.close()
        with closing(await log_in(self._connection)) as other:
            await other.query(self.kill_sql)
            await other.ensure_closed()

    async def _prepare(self, zoned: ZonedQuery, limits: str) -> tuple[str, Prepared | None]:
        sql, zone = self.sql_for(zoned.statement), zoned.zone.setting
        settings = f"{limits}, time_zone = '{zone}'" if zone else limits
        if not self.rounds_floats:
            await self._client.query(settings)
            return sql, None
        self._is_running = True  # it may wait for a table's lock
        prepared = await self._client.prepare(sql, after=settings)
        self._is_running = False
        return sql, prepared

    def _needs_cursor(self, prepared: Prepared | None, zone: SessionZone) -> bool:
        bits = _columns_of_type(prepared, FIELD_TYPE.BIT)
        return self.has_cursors and (
            any(field.length > _WIDEST_PLAIN_BIT for field in bits)
            or (self._keeps_instants and _may_have_ambiguous_times(prepared, zone))
        )

    @property
    def _keeps_instants(self) -> bool:
        """Whether a cursor's table keeps a TIMESTAMP's instant. MySQL often stores local time."""
        return self._is_mariadb

    @property
    def _is_mariadb(self) -> bool:
        return "MariaDB" in self._client.server_version

    async def _run_as_text(self, sql: str, zone: SessionZone, sink: RowSink) -> None:
        header = await self._client.start_query(sql)
        columns = self._columns(header, ResultFormat(zone.clock, rounds_floats=self.rounds_floats))
        await self._report(await self._read(columns, rows.text_columns, sink), sink)

    async def _run_prepared(
        self, prepared: Prepared, zoned: ZonedQuery, sink: RowSink, *, with_cursor: bool
    ) -> None:
        zone, has_bits = zoned.zone, bool(_columns_of_type(prepared, FIELD_TYPE.BIT))
        may_store_digits = (
            has_bits
            and self._is_mariadb
            and await asyncio.to_thread(copies_expressions, zoned.statement)
        )
        await self._report(prepared.warning_count, sink)
        self._is_running = True
        header = await self._client.execute(prepared, with_cursor=with_cursor)
        split = functools.partial(rows.binary_columns, header.fields)
        if not header.has_cursor:
            columns = self._columns(header, ResultFormat(zone.clock))
            await self._report(await self._read(columns, split, sink), sink)
            return
        await self._report(header.warning_count, sink)
        if self._keeps_instants:
            await self._client.query("set time_zone = '+00:00'")
        form = ResultFormat(
            UTC if self._keeps_instants else zone.clock,
            stores_bits=True,
            may_store_digits=may_store_digits,
        )
        # In the cursor's table, a bare `null` has become an empty binary string.
        fields = [
            asked if asked.type_code == FIELD_TYPE.NULL else stored
            for asked, stored in zip(prepared.fields, header.fields, strict=True)
        ]
        columns = self._columns(Header(fields), form)
        self._is_running = True
        await self._client.fetch_all(prepared)
        await self._read(columns, split, sink)

    def _columns(self, header: Header, form: ResultFormat) -> list[WireColumn]:
        if not header.fields:
            self._is_running = False
            raise HostError("query_failed", "The statement gives no result. Remove its `into`.")
        return [self.column(field, form) for field in header.fields]

    async def _read(self, columns: list[WireColumn], split: RowSplitter, sink: RowSink) -> int:
        """Gives the number of the server's warnings."""
        incoming = WireRows(self._client.reader, sink, split)
        incoming.columns = columns
        while (last := rows.last_packet(incoming)) is None:
            await incoming.read_more()
        self._is_running = False
        if last[0] == rows.ERROR:
            raise_error(last)
        await incoming.deliver()
        return int(struct.unpack_from("<H", last, 1)[0])

    async def _report(self, warning_count: int, sink: RowSink) -> None:
        if warning_count:
            listed = await self.own_rows(Statement(f"show warnings limit {warning_count}"))
            for notice in notices_of(listed, warning_count):
                sink.notify(replace(notice, text=self._connection.redact(notice.text)))

    @contextmanager
    def _host_errors(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            raise failures.connection_lost() from None
        except aiomysql.MySQLError as error:
            number, reason = error.args[0], self._connection.redact(str(error.args[-1]))
            self._is_running = False
            if number in _LOST or not isinstance(number, int):
                raise failures.connection_lost() from None
            if number in _WRITES:
                raise failures.not_read_only(reason) from None
            # A refusal names the user and its host, which only admins may see.
            reason = _ACCOUNT.sub("", reason)
            raise HostError(
                _CODES.get(number, "query_failed"), f"The database said: {reason}"
            ) from None


def _lowered(variable: str, limit: int) -> str:
    return f"if(@@{variable} > 0, least(@@{variable}, {limit}), {limit})"


def _columns_of_type(prepared: Prepared | None, type_code: int) -> list[Field]:
    return [field for field in prepared.fields if field.type_code == type_code] if prepared else []


def _may_have_ambiguous_times(prepared: Prepared | None, zone: SessionZone) -> bool:
    return not zone.has_one_offset and bool(_columns_of_type(prepared, FIELD_TYPE.TIMESTAMP))
