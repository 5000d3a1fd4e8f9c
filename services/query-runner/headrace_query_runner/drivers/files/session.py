"""The base class of the file drivers: it finds the file and runs the query in the sandbox."""

import asyncio
from abc import abstractmethod
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

import pyarrow as pa

from headrace_query_runner.drivers.base import (
    DeclaredColumn,
    HostError,
    Resources,
    RowSink,
    SqlDriver,
)
from headrace_query_runner.drivers.files.paths import existing_file
from headrace_shared.core.fair_semaphore import FairSemaphore
from headrace_shared.core.identity import Caller
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.connections.files import FileConnection
from headrace_shared.models.results import TableSchema
from headrace_shared.rows import columns_of
from headrace_shared.sandbox import QueryRefused, QueryResult, SandboxError
from headrace_shared.sql.binding.dialects import DUCKDB
from headrace_shared.sql.binding.statements import Statement

TABLE = "data"

F = TypeVar("F", bound=FileConnection)

_INSPECTION_SECONDS = 120
_OWN_TIME_ZONE = "UTC"  # a file has none, and the answer must not depend on where Headrace runs


class FileDriver(SqlDriver[F]):
    dialect = DUCKDB

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        # A fan-out over many files waits here, so it neither times out nor blocks other queries.
        self._slots = FairSemaphore(resources.settings.sandbox_workers)

    @abstractmethod
    async def query_file(self, connection: F, path: Path, sql: str, **options: Any) -> QueryResult:
        """Calls `Sandbox.query` with the file's tables available."""

    async def tables(self, session: "FileSession[F]") -> list[TableSchema]:
        result = await session.inspect(f"from {TABLE} limit 0")
        return [TableSchema(name=TABLE, columns=columns_of(result.table.schema))]

    async def declared_columns(
        self, session: "FileSession[F]", *, only_own_schema: bool
    ) -> list[DeclaredColumn]:
        [table] = await self.tables(session)
        return [DeclaredColumn(table.name, each.name, each.type) for each in table.columns]

    @asynccontextmanager
    async def connect(self, connection: F, caller: Caller) -> AsyncIterator["FileSession[F]"]:
        async with self._slots.take():
            files_dir = self.resources.settings.files_dir
            path = await asyncio.to_thread(existing_file, files_dir, connection.path)
            yield FileSession(self, connection, path)


class FileSession(Generic[F]):
    def __init__(self, driver: FileDriver[F], connection: F, path: Path) -> None:
        self._driver = driver
        self._connection = connection
        self._path = path

    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        time_zone = self._connection.named_time_zone or _OWN_TIME_ZONE
        sink.set_time_zone(time_zone)
        result = await self._query(
            str(statement.query),
            time_zone=time_zone,
            parameters=[value.value for value in statement.values],
            timeout_seconds=None,  # the caller cancels
            max_rows=sink.rows_wanted,
            max_bytes=sink.bytes_wanted,
        )
        sink.notify(*result.notices)
        if result.truncated:
            sink.notify(Notice(Code.MORE_ROWS, ""))
        table = result.table
        for batch in table.to_batches() or [pa.RecordBatch.from_pylist([], table.schema)]:
            sink.add(pa.Table.from_batches([batch]))

    async def own_time_zone(self) -> str:
        return _OWN_TIME_ZONE

    async def data_version(self) -> Hashable:
        """A DuckDB file's latest changes may be in its write-ahead log."""
        paths = self._path, self._path.with_name(f"{self._path.name}.wal")
        return await asyncio.to_thread(lambda: tuple(map(_version, paths)))

    async def ping(self) -> None:
        await self.inspect("select 1")

    async def tables(self) -> list[TableSchema]:
        return await self._driver.tables(self)

    async def declared_columns(self, *, only_own_schema: bool) -> list[DeclaredColumn]:
        return await self._driver.declared_columns(self, only_own_schema=only_own_schema)

    async def inspect(self, sql: str) -> QueryResult:
        return await self._query(sql, timeout_seconds=_INSPECTION_SECONDS)

    async def _query(self, sql: str, **options: Any) -> QueryResult:
        try:
            return await self._driver.query_file(self._connection, self._path, sql, **options)
        except SandboxError as error:
            code = "not_read_only" if isinstance(error, QueryRefused) else error.code
            raise HostError(
                code, error.detail.replace(str(self._path), self._connection.path)
            ) from None
        except FileNotFoundError:
            raise HostError("file_not_found", "The file was removed during the run.") from None


def _version(path: Path) -> Hashable:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
