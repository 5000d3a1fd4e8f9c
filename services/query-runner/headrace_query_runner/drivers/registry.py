"""Every driver, by the `type` of its connections."""

import functools
import importlib.util
import platform
from contextlib import AsyncExitStack
from typing import Any, Self

from headrace_query_runner.drivers import files
from headrace_query_runner.drivers.base import Driver, DriverMetadata, Resources
from headrace_query_runner.drivers.documents import mongodb, redis
from headrace_query_runner.drivers.http import graphql, opensearch, prometheus, rest, tidepool
from headrace_query_runner.drivers.pool import Pool
from headrace_query_runner.drivers.sql import clients, kafka, mysql, postgres, sqlite, trino
from headrace_query_runner.files.cache import FileCache
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.clients.peers import Peers
from headrace_shared.core.background import running
from headrace_shared.core.errors import Invalid
from headrace_shared.core.settings import MB
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.sandbox import Sandbox

DRIVERS: dict[str, type[Driver[Any]]] = {
    "postgres": postgres.PostgresDriver,
    "timescaledb": postgres.TimescaledbDriver,
    "greenplum": postgres.GreenplumDriver,
    "yugabytedb": postgres.YugabytedbDriver,
    "cockroachdb": postgres.CockroachdbDriver,
    "redshift": postgres.RedshiftDriver,
    "mysql": mysql.MysqlDriver,
    "mariadb": mysql.MariadbDriver,
    "tidb": mysql.TidbDriver,
    "singlestore": mysql.SinglestoreDriver,
    "starrocks": mysql.StarrocksDriver,
    "sqlite": sqlite.SqliteDriver,
    "duckdb": files.DuckdbDriver,
    "csv": files.CsvDriver,
    "excel": files.ExcelDriver,
    "json": files.JsonDriver,
    "parquet": files.ParquetDriver,
    "trino": trino.TrinoDriver,
    "mongodb": mongodb.MongoDriver,
    "redis": redis.RedisDriver,
    "opensearch": opensearch.OpenSearchDriver,
    "elasticsearch": opensearch.ElasticsearchDriver,
    "prometheus": prometheus.PrometheusDriver,
    "rest": rest.RestDriver,
    "graphql": graphql.GraphqlDriver,
    "kafka": kafka.KafkaDriver,
    "tidepool": tidepool.TidepoolDriver,
    **clients.DRIVERS,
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
    """Makes each driver when it is first needed, and closes them all at the end."""

    def __init__(self, settings: QueryRunnerSettings, peers: Peers, sandbox: Sandbox) -> None:
        self._pool = Pool(settings.max_connections, settings.connection_idle_seconds)
        file_cache = FileCache(settings.file_cache_mb * MB)
        self._resources = Resources(settings, peers, sandbox, self._pool, file_cache)
        self._made: dict[str, Driver[Any]] = {}
        self._exits = AsyncExitStack()

    async def __aenter__(self) -> Self:
        self._exits.push_async_callback(self._pool.close)
        await self._exits.enter_async_context(running(self._pool.close_idle_ones()))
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
