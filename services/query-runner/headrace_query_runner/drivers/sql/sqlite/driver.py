"""The SQLite driver. Each session opens its file afresh, on its own thread."""

import asyncio
import re
import sqlite3
from collections.abc import AsyncIterator, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypeVar

from headrace_query_runner.drivers.base import (
    DeclaredColumn,
    DriverMetadata,
    HostError,
    Resources,
    RowSink,
    SqlDriver,
)
from headrace_query_runner.drivers.files.paths import member_path, named_path
from headrace_query_runner.drivers.sql.sqlite.file import SqliteFile
from headrace_query_runner.drivers.values.row_collector import table_schemas
from headrace_query_runner.drivers.values.time_zones import with_local_times
from headrace_query_runner.query.zone_names import is_utc, zone_named
from headrace_shared.core.fair_semaphore import FairSemaphore
from headrace_shared.core.identity import Caller
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.connections.sql import SqliteConnection
from headrace_shared.models.results import TableSchema
from headrace_shared.models.sources.members import Member
from headrace_shared.sql.binding.dialects import SQLITE
from headrace_shared.sql.binding.statements import Statement

_CLOCK_CALL = re.compile(
    r"\bcurrent_(?:date|time|timestamp)\b|\b(?:date|time|datetime|julianday)\s*\(\s*\)",
    re.IGNORECASE,
)
_DATE_FUNCTION = re.compile(
    r"\b(?:date|time|datetime|julianday|strftime|timediff)\s*\(", re.IGNORECASE
)
_CLOCK_WORDS = {"'now'", "'localtime'", "'utc'", "'unixepoch'", "'auto'"}

FILES_OPEN_AT_ONCE = 16

T = TypeVar("T")

_FAILURES = {
    "SQLITE_AUTH": ("not_read_only", "A query only reads, and only from its own file"),
    "SQLITE_READONLY": ("not_read_only", "A query only reads"),
    "SQLITE_NOTADB": ("unreadable_file", "This is not a SQLite database, or it is encrypted"),
    "SQLITE_CORRUPT": ("unreadable_file", "The file is damaged"),
    "SQLITE_CANTOPEN": ("unreadable_file", "The user that Headrace runs as cannot open the file"),
    "SQLITE_BUSY": ("database_busy", "Another program is writing to the file. Try again"),
}


class SqliteDriver(SqlDriver[SqliteConnection]):
    metadata = DriverMetadata(
        "SQLite",
        "databases",
        "server",
        limits=(
            "A computed column has no declared type, so with no rows it is text.",
            "Double quotes always name a column. Put text in single ones.",
            "Its date functions work in UTC, so a query that reads the current time in another "
            "`time_zone` is not complete.",
        ),
    )
    dialect = SQLITE

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        self._slots = FairSemaphore(FILES_OPEN_AT_ONCE)

    @asynccontextmanager
    async def connect(
        self, connection: SqliteConnection, caller: Caller
    ) -> AsyncIterator["SqliteSession"]:
        settings = self.resources.settings
        async with self._slots.take():
            file = SqliteFile()
            session = SqliteSession(file, connection.named_time_zone)
            try:
                await session.on_thread(
                    file.open, settings.files_dir, connection.path, settings.sqlite_memory_mb
                )
                yield session
            finally:
                session.close()

    def check_fans_out(self, connection: SqliteConnection) -> None:
        return None

    def for_member(self, connection: SqliteConnection, member: Member) -> SqliteConnection:
        if member.schema_name:
            raise self.schema_not_supported()
        return connection.model_copy(update={"path": member_path(connection, member)})

    def address_of(self, connection: SqliteConnection, member: Member) -> Hashable:
        return named_path(connection, member), member.port, member.database, member.schema_name


class SqliteSession:
    def __init__(self, file: SqliteFile, time_zone: str | None) -> None:
        self._time_zone = time_zone
        self._file = file
        self._thread = ThreadPoolExecutor(1, "sqlite")

    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        sink.notify(*_clock_notices(str(statement.query), self._time_zone))
        statement = with_local_times(statement, zone_named(self._time_zone))
        batches = self._file.batches(statement, sink.rows_wanted)
        while batch := await self.on_thread(next, batches, None):
            sink.notify(*batch.notices)
            sink.add(batch.rows)
            if batch.is_last:
                return

    async def ping(self) -> None:
        await self.on_thread(self._file.ping)

    async def tables(self) -> list[TableSchema]:
        return table_schemas(await self.declared_columns(only_own_schema=False))

    async def declared_columns(self, *, only_own_schema: bool) -> list[DeclaredColumn]:
        return await self.on_thread(self._file.declared_columns)

    def close(self) -> None:
        self._file.stop()
        self._thread.submit(self._file.close)
        self._thread.shutdown(wait=False)

    async def on_thread(self, work: Callable[..., T], *arguments: object) -> T:
        try:
            return await asyncio.wrap_future(self._thread.submit(work, *arguments))
        except (MemoryError, sqlite3.DataError):
            raise HostError(
                "out_of_memory",
                "The query needs more memory than SQLite is allowed. Make its values smaller, or "
                "raise HEADRACE_SQLITE_MEMORY_MB.",
            ) from None
        except sqlite3.Error as error:
            kind = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
            code, cause = _FAILURES.get(kind, ("query_failed", "The query failed"))
            raise HostError(code, f"{cause}. SQLite said: {error}.") from None


def _clock_notices(sql: str, time_zone: str | None) -> list[Notice]:
    """SQLite has no time zone to set: its date functions always work in UTC."""
    if time_zone is None or is_utc(time_zone):
        return []
    outline = SQLITE.syntax.outline(sql)
    uses = _CLOCK_CALL.findall(outline)
    if _DATE_FUNCTION.search(outline):
        pieces = SQLITE.syntax.scan(sql)
        uses += [text for kind, text in pieces if kind == "string" and text.lower() in _CLOCK_WORDS]
    text = (
        f"SQLite cannot work out {', '.join(dict.fromkeys(uses))} in {time_zone}. Use a parameter "
        "such as `now` or `today` in its place, or set `time_zone` to UTC."
    )
    return [Notice(Code.TIME_ZONES_DIFFER, text)] if uses else []
