"""Parquet and DuckDB files, which each query reads from disk."""

import re
from collections.abc import Hashable
from functools import partial
from pathlib import Path
from typing import Any

from headrace_query_runner.drivers.base import DeclaredColumn, DriverMetadata
from headrace_query_runner.drivers.files.paths import member_path, named_path
from headrace_query_runner.drivers.files.session import FileDriver, FileSession
from headrace_query_runner.drivers.values.row_collector import table_schemas
from headrace_query_runner.files.opening import attach_database, register_parquet
from headrace_shared.models.connections.files import DuckdbConnection, ParquetConnection
from headrace_shared.models.results import ColumnType, TableSchema
from headrace_shared.models.sources.members import Member
from headrace_shared.sandbox import QueryResult

_COLUMNS = """
    select if(schema_name = current_schema(), '', schema_name || '.') || table_name,
      column_name, data_type
    from duckdb_columns()
    where database_name = current_database() and {is_wanted}
    order by 1, column_index
"""
_TYPE_PATTERNS: dict[ColumnType, str] = {
    "json": r"JSON|(STRUCT|MAP|TUPLE)\(.*|.*\]",
    "integer": r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM",
    "float": "FLOAT|DOUBLE",
    "decimal": r"DECIMAL.*",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "time": "TIME|TIME_NS",
    "timestamptz": r"TIMESTAMP WITH TIME ZONE|TIMESTAMPTZ.*",
    "timestamp": r"TIMESTAMP.*",
    "binary": "BLOB",
}


class ParquetDriver(FileDriver[ParquetConnection]):
    metadata = DriverMetadata(
        "Parquet", "files", "server", limits=("A connection is one file, not a folder.",)
    )

    async def query_file(
        self, connection: ParquetConnection, path: Path, sql: str, **options: Any
    ) -> QueryResult:
        setup = partial(register_parquet, path, sql)
        return await self.resources.sandbox.query(sql, setup=setup, **options)


class DuckdbDriver(FileDriver[DuckdbConnection]):
    metadata = DriverMetadata(
        "DuckDB",
        "databases",
        "server",
        limits=(
            "The file cannot be read while another program has it open for writing.",
            "A view that reads another file, or needs an extension, is refused.",
        ),
    )

    async def query_file(
        self, connection: DuckdbConnection, path: Path, sql: str, **options: Any
    ) -> QueryResult:
        setup = partial(attach_database, path, connection.member_schema, sql)
        return await self.resources.sandbox.query(sql, setup=setup, **options)

    async def tables(self, session: FileSession[DuckdbConnection]) -> list[TableSchema]:
        return table_schemas(await self.declared_columns(session, only_own_schema=False))

    async def declared_columns(
        self, session: FileSession[DuckdbConnection], *, only_own_schema: bool
    ) -> list[DeclaredColumn]:
        is_wanted = "schema_name = current_schema()" if only_own_schema else "true"
        listed = (await session.inspect(_COLUMNS.format(is_wanted=is_wanted))).table.to_pydict()
        return [
            DeclaredColumn(table, name, _column_type(kind), kind)
            for table, name, kind in zip(*listed.values(), strict=True)
        ]

    def check_fans_out(self, connection: DuckdbConnection) -> None:
        return None

    def for_member(self, connection: DuckdbConnection, member: Member) -> DuckdbConnection:
        path = member_path(connection, member)
        return connection.in_schema(member.schema_name).model_copy(update={"path": path})

    def address_of(self, connection: DuckdbConnection, member: Member) -> Hashable:
        schema = (member.schema_name or "main").lower()
        return named_path(connection, member), member.port, member.database, schema


def _column_type(kind: str) -> ColumnType:
    fitting = (
        name for name, pattern in _TYPE_PATTERNS.items() if re.fullmatch(pattern, kind, re.S)
    )
    return next(fitting, "text")
