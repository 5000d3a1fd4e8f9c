"""CSV, Excel and JSON: parsed once in the sandbox, then queried from memory."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa

from headrace_query_runner.drivers.base import COLUMNS_UNKNOWN, DriverMetadata, HostError
from headrace_query_runner.drivers.files.session import TABLE, F, FileDriver
from headrace_query_runner.files.cache import ParsedFile
from headrace_query_runner.files.opening import parse
from headrace_shared.core.notices import warnings_of
from headrace_shared.core.settings import MB
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.models.connections.files import CsvConnection, ExcelConnection, JsonConnection
from headrace_shared.sandbox import OutOfMemory, QueryFailed, QueryResult, Rows
from headrace_shared.sql.analysis.column_uses import notices_after_sql
from headrace_shared.sql.analysis.columns import named_columns
from headrace_shared.sql.analysis.parsed import ParsedSql
from headrace_shared.steps.untyped_columns import query_untyped, untyped_columns


class ParsedFileDriver(FileDriver[F]):
    reader: ClassVar[str]
    """Its module in `files.formats`."""
    size_setting: ClassVar[str] = "max_text_file_mb"

    async def query_file(self, connection: F, path: Path, sql: str, **options: Any) -> QueryResult:
        status = await asyncio.to_thread(path.stat)
        self._check_size(status.st_size)
        parsed = await self.resources.file_cache.get(
            key=(self.reader, connection.model_dump_json(exclude=set(BaseConnection.model_fields))),
            version=(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns),
            parse=partial(self._parse, connection, path, options["timeout_seconds"]),
        )
        query = ParsedSql(sql)
        notices = parsed.notices and await asyncio.to_thread(
            notices_after_sql, parsed.notices, query
        )
        try:
            result = await self._query(connection, parsed, query, options)
        except QueryFailed as error:
            # DuckDB can say that it has no sum of text, but not why the column is text.
            on_columns = [notice for notice in parsed.notices if notice.column]
            causes = warnings_of(await asyncio.to_thread(notices_after_sql, on_columns, query))
            raise QueryFailed("\n".join([error.detail, *causes])) from None
        return replace(result, notices=notices + result.notices)

    async def _query(
        self, connection: F, parsed: ParsedFile, sql: ParsedSql, options: dict[str, Any]
    ) -> QueryResult:
        return await self._query_rows(
            [parsed.rows], parsed.untyped_columns, sql, options, has_rows=bool(parsed.row_count)
        )

    async def _query_rows(
        self,
        rows: Rows,
        untyped: Sequence[str],
        sql: ParsedSql,
        options: dict[str, Any],
        *,
        has_rows: bool,
    ) -> QueryResult:
        sandbox = self.resources.sandbox
        try:
            return await sandbox.query(sql.text, tables={TABLE: rows}, **options)
        except QueryFailed as error:
            if not untyped or not error.is_binder_error:
                raise
        return await query_untyped(
            sandbox, sql.text, {TABLE: rows}, {TABLE: untyped}, sql, has_rows=has_rows, **options
        )

    def reader_arguments(self, connection: F, path: Path) -> tuple[object, ...]:
        return path, connection

    def _check_size(self, size_bytes: int) -> None:
        limit_mb = getattr(self.resources.settings, self.size_setting)
        if size_bytes > limit_mb * MB:
            raise HostError(
                "file_too_large",
                f"The file is over {limit_mb:,} MB. Save it as Parquet, which has no limit, or "
                f"raise HEADRACE_{self.size_setting.upper()}.",
            )

    async def _parse(self, connection: F, path: Path, timeout_seconds: float | None) -> QueryResult:
        reader = partial(parse, self.reader, *self.reader_arguments(connection, path))
        try:
            return await self.resources.sandbox.read(reader, timeout_seconds=timeout_seconds)
        except OutOfMemory:
            raise HostError(
                OutOfMemory.code,
                f"Reading the file takes more than {self.resources.settings.sandbox_memory_mb:,} "
                "MB of memory. Save it as Parquet, remove any stray cell far outside the table, "
                "or raise HEADRACE_SANDBOX_MEMORY_MB.",
            ) from None


class CsvDriver(ParsedFileDriver[CsvConnection]):
    metadata = DriverMetadata("CSV and TSV", "files", "server")
    reader = "delimited"


class JsonDriver(ParsedFileDriver[JsonConnection]):
    metadata = DriverMetadata("JSON and JSON Lines", "files", "server")
    reader = "json_rows"

    async def _query(
        self,
        connection: JsonConnection,
        parsed: ParsedFile,
        sql: ParsedSql,
        options: dict[str, Any],
    ) -> QueryResult:
        """With no rows there are no keys, so the file has whatever columns the query names."""
        if parsed.row_count or connection.column_types:
            return await super()._query(connection, parsed, sql, options)
        columns, objects = await asyncio.to_thread(named_columns, sql)
        types = {name.lower(): (name, pa.string()) for name in columns or parsed.untyped_columns}
        types |= {name.lower(): (name, pa.json_()) for name in objects}
        rows = pa.schema(types.values()).empty_table()
        result = await self._query_rows(rows, untyped_columns(rows), sql, options, has_rows=False)
        if result.table.num_rows or not (sql.tree and sql.tree.is_star):
            return result
        return replace(result, table=result.table.replace_schema_metadata(COLUMNS_UNKNOWN))


class ExcelDriver(ParsedFileDriver[ExcelConnection]):
    metadata = DriverMetadata(
        "Excel",
        "files",
        "server",
        limits=(
            "A cell gives its saved value: formulas are not run, nor formats applied.",
            "A workbook with a password is refused.",
        ),
    )
    reader = "workbooks.reader"
    size_setting = "max_workbook_mb"

    def reader_arguments(self, connection: ExcelConnection, path: Path) -> tuple[object, ...]:
        return path, connection, self.resources.settings.max_workbook_mb * MB
