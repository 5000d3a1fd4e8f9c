"""Databricks SQL, through databricks-sql-connector."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from headrace_query_runner.drivers.base import DriverMetadata
from headrace_query_runner.drivers.network.failures import authentication_failed
from headrace_query_runner.drivers.sql.adapter.client import DbapiClient, required
from headrace_query_runner.drivers.sql.adapter.columns import ClientColumn, padded, single_precision
from headrace_query_runner.drivers.sql.adapter.driver import HostClientDriver
from headrace_query_runner.drivers.sql.adapter.markers import as_cast_text, by_name, type_name
from headrace_shared.models.connections.warehouses import DatabricksConnection
from headrace_shared.sql.binding.dialects import Slot
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.binding.systems import DATABRICKS


class DatabricksClient(DbapiClient[DatabricksConnection]):
    columns_query = """
        select if(table_schema = current_schema(), '', table_schema || '.') || table_name,
            column_name, full_data_type
        from information_schema.columns where table_schema <> 'information_schema'
        order by table_schema, table_name, ordinal_position
    """
    time_zone_query = "select current_timezone()"
    kinds = {"timestamp": "timestamptz"}
    failures = {r"(?i)invalid access token|\(HTTP 401\)": authentication_failed}

    def options(self) -> dict[str, Any]:
        connection = self.connection
        return {
            "server_hostname": connection.host,
            "_port": connection.port,
            "http_path": connection.http_path,
            "access_token": required(connection.token, "token"),
            "catalog": connection.database,
            "schema": connection.default_schema,
            "enable_telemetry": False,
            "use_cloud_fetch": False,  # it downloads from hosts that are not allowed
            "_disable_pandas": True,  # by way of pandas, NaN would become null
            "_retry_stop_after_attempts_duration": float(self.login_seconds),
            "_retry_delay_max": 5.0,
            "_retry_max_redirects": 0,
        }

    def open(self) -> Any:
        from databricks import sql

        self.handle = sql.connect(**self.options())
        if zone := self.connection.named_time_zone:
            with self.handle.cursor() as cursor:
                cursor.execute(f"set time zone '{zone}'")
        return self.handle

    def send(self, statement: SqlStatement, timeout_seconds: int) -> None:
        values = [
            value.isoformat() if isinstance(value, datetime) else as_cast_text(value)
            for value in statement.arguments
        ]
        self.cursor.execute(statement.query, by_name(values) or None)

    def column(self, described: Any) -> ClientColumn:
        name, native, *_ = described
        if native == "timestamp":  # its name with or without a zone, so the values decide
            return ClientColumn(name, "timestamp")
        if native == "char":
            return padded(name)
        return single_precision(name) if native == "float" else super().column(described)

    def roll_back(self) -> None:
        """There is no transaction."""

    def cancel(self) -> None:
        self.cursor.cancel()

    def message(self, error: Exception) -> str:
        """A failed request's own message is the same whatever the cause."""
        context = getattr(error, "context", {})
        status = f"(HTTP {context['http-code']})" if context.get("http-code") else None
        return " ".join(
            str(part) for part in (error, status, context.get("original-exception")) if part
        )


_PARAMETER_TYPES = {
    "text": "string",
    "float": "double",
    "decimal": "decimal(38, {scale})",
    "timestamp": "timestamp_ntz",
    "timestamptz": "timestamp",
}


def _marker(slot: Slot) -> str:
    if slot.value.type == "integer":  # with no cast, it also works in `limit`
        return f":p{slot.position}"
    return f"cast(:p{slot.position} as {type_name(slot.value, _PARAMETER_TYPES)})"


class DatabricksDriver(HostClientDriver[DatabricksConnection]):
    metadata = DriverMetadata(
        "Databricks",
        "warehouses",
        "adapter",
        module="databricks.sql",
        extra="databricks",
        limits=(
            "It logs in with an access token, not with OAuth.",
            "Parameters need a SQL warehouse, or Databricks Runtime 14.1 or later.",
            "The list of tables needs Unity Catalog.",
            "A `char(n)` that the server describes as a string keeps its padding: `rtrim` it.",
        ),
    )
    client = DatabricksClient
    schema_is = "default_schema"
    dialect = replace(
        DATABRICKS,
        marker=_marker,
        is_numbered=True,
    )
    retries_closed_port = True
