"""The systems that are reached through their makers' clients, on `drivers.adapter`."""

from typing import Any

from headrace_query_runner.drivers.base import Driver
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

DRIVERS: dict[str, type[Driver[Any]]] = {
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
