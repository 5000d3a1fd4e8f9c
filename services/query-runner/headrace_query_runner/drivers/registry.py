"""Every driver, by the `type` of its connections."""

import functools
import importlib.util
import platform
from contextlib import AsyncExitStack
from typing import Any, Self

from headrace_query_runner.drivers.base import Driver, DriverMetadata, Resources
from headrace_query_runner.drivers.documents.mongodb.driver import MongoDriver
from headrace_query_runner.drivers.documents.redis.driver import RedisDriver
from headrace_query_runner.drivers.files.parsed import CsvDriver, ExcelDriver, JsonDriver
from headrace_query_runner.drivers.files.scanned import DuckdbDriver, ParquetDriver
from headrace_query_runner.drivers.http.graphql.driver import GraphqlDriver
from headrace_query_runner.drivers.http.opensearch.driver import (
    ElasticsearchDriver,
    OpenSearchDriver,
)
from headrace_query_runner.drivers.http.prometheus import PrometheusDriver
from headrace_query_runner.drivers.http.rest.driver import RestDriver
from headrace_query_runner.drivers.http.tidepool import TidepoolDriver
from headrace_query_runner.drivers.pool import Pool
from headrace_query_runner.drivers.sql.clients.athena import AthenaDriver
from headrace_query_runner.drivers.sql.clients.bigquery import BigQueryDriver
from headrace_query_runner.drivers.sql.clients.clickhouse.client import ClickHouseDriver
from headrace_query_runner.drivers.sql.clients.databricks import DatabricksDriver
from headrace_query_runner.drivers.sql.clients.db2 import Db2Driver
from headrace_query_runner.drivers.sql.clients.exasol import ExasolDriver
from headrace_query_runner.drivers.sql.clients.oracle.client import OracleDriver
from headrace_query_runner.drivers.sql.clients.snowflake import SnowflakeDriver
from headrace_query_runner.drivers.sql.clients.sqlserver.client import SqlServerDriver
from headrace_query_runner.drivers.sql.clients.vertica import VerticaDriver
from headrace_query_runner.drivers.sql.kafka import KafkaDriver
from headrace_query_runner.drivers.sql.mysql.driver import MysqlDriver
from headrace_query_runner.drivers.sql.mysql.variants import (
    MariadbDriver,
    SinglestoreDriver,
    StarrocksDriver,
    TidbDriver,
)
from headrace_query_runner.drivers.sql.postgres.driver import PostgresDriver
from headrace_query_runner.drivers.sql.postgres.variants import (
    CockroachdbDriver,
    GreenplumDriver,
    RedshiftDriver,
    TimescaledbDriver,
    YugabytedbDriver,
)
from headrace_query_runner.drivers.sql.sqlite.driver import SqliteDriver
from headrace_query_runner.drivers.sql.trino.driver import TrinoDriver
from headrace_query_runner.files.cache import FileCache
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.clients.peers import Peers
from headrace_shared.core.background import running
from headrace_shared.core.errors import Invalid
from headrace_shared.core.settings import MB
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.sandbox import Sandbox

DRIVERS: dict[str, type[Driver[Any]]] = {
    "postgres": PostgresDriver,
    "timescaledb": TimescaledbDriver,
    "greenplum": GreenplumDriver,
    "yugabytedb": YugabytedbDriver,
    "cockroachdb": CockroachdbDriver,
    "redshift": RedshiftDriver,
    "mysql": MysqlDriver,
    "mariadb": MariadbDriver,
    "tidb": TidbDriver,
    "singlestore": SinglestoreDriver,
    "starrocks": StarrocksDriver,
    "sqlite": SqliteDriver,
    "duckdb": DuckdbDriver,
    "csv": CsvDriver,
    "excel": ExcelDriver,
    "json": JsonDriver,
    "parquet": ParquetDriver,
    "trino": TrinoDriver,
    "mongodb": MongoDriver,
    "redis": RedisDriver,
    "opensearch": OpenSearchDriver,
    "elasticsearch": ElasticsearchDriver,
    "prometheus": PrometheusDriver,
    "rest": RestDriver,
    "graphql": GraphqlDriver,
    "kafka": KafkaDriver,
    "tidepool": TidepoolDriver,
    "sqlserver": SqlServerDriver,
    "oracle": OracleDriver,
    "db2": Db2Driver,
    "clickhouse": ClickHouseDriver,
    "snowflake": SnowflakeDriver,
    "bigquery": BigQueryDriver,
    "databricks": DatabricksDriver,
    "athena": AthenaDriver,
    "vertica": VerticaDriver,
    "exasol": ExasolDriver,
}


@functools.cache
def why_unavailable(metadata: DriverMetadata) -> str | None:
    if metadata.verified is None:
        return " ".join(metadata.limits)
    try:
        if metadata.module is None or importlib.util.find_spec(metadata.module):
            return None
    except ModuleNotFoundError:  # the parent package of a dotted name
        pass
    name = metadata.name
    if platform.machine() == "aarch64" and not metadata.has_arm_linux_client:
        return (
            f"There is no client for {name} on Linux on ARM. Run the query runner on x86-64, "
            "or from an image built for linux/amd64."
        )
    install = f"pip install 'headrace[{metadata.extra}]'"
    return f"The client for {name} is not installed. Run `{install}` and restart Headrace."


class Drivers:
    """Creates each driver on first use, and closes them all on exit."""

    def __init__(self, settings: QueryRunnerSettings, peers: Peers, sandbox: Sandbox) -> None:
        self._pool = Pool(settings.max_connections, settings.connection_idle_seconds)
        file_cache = FileCache(settings.file_cache_mb * MB)
        self._resources = Resources(settings, peers, sandbox, self._pool, file_cache)
        self._made: dict[str, Driver[Any]] = {}
        self._exits = AsyncExitStack()

    async def __aenter__(self) -> Self:
        self._exits.push_async_callback(self._pool.close)
        await self._exits.enter_async_context(running(self._pool.close_idle()))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exits.aclose()

    def of(self, connection: BaseConnection) -> Driver[Any]:
        """Raises `Invalid` where the driver's client is not installed."""
        if connection.type not in self._made:
            kind = DRIVERS.get(connection.type)
            reason = why_unavailable(kind.metadata) if kind else f"{connection.type} has no driver."
            if kind is None or reason:
                raise Invalid.at("connection", str(reason), code="driver_unavailable")
            self._made[connection.type] = driver = kind(self._resources)
            self._exits.push_async_callback(driver.close)
        return self._made[connection.type]
