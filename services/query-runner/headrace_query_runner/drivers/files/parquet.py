"""Parquet: scanned from the disk by each query."""

from functools import partial
from pathlib import Path
from typing import Any

from headrace_query_runner.drivers.base import DriverMetadata
from headrace_query_runner.drivers.files.session import FileDriver
from headrace_query_runner.files.opening import register_parquet
from headrace_shared.models.connections.files import ParquetConnection
from headrace_shared.sandbox import QueryResult


class ParquetDriver(FileDriver[ParquetConnection]):
    metadata = DriverMetadata(
        "Parquet", "files", "server", limits=("A connection is one file, not a folder.",)
    )

    async def ask(
        self, connection: ParquetConnection, path: Path, sql: str, **options: Any
    ) -> QueryResult:
        setup = partial(register_parquet, path, sql)
        return await self.resources.sandbox.query(sql, setup=setup, **options)
