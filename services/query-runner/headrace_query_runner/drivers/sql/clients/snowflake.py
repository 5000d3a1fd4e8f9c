"""Snowflake, through its connector for Python."""

import importlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal, getcontext
from functools import partial
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from headrace_query_runner.drivers.base import DriverMetadata
from headrace_query_runner.drivers.network.failures import authentication_failed
from headrace_query_runner.drivers.sql.adapter.client import (
    DbapiClient,
    Result,
    required,
    secret_text,
)
from headrace_query_runner.drivers.sql.adapter.columns import (
    ClientColumn,
    cut_to_microseconds,
    finer_than_client,
)
from headrace_query_runner.drivers.sql.adapter.driver import WRITES, HostClientDriver
from headrace_query_runner.drivers.values.time_zones import has_zone, reported_zone
from headrace_shared.core.notices import Warn
from headrace_shared.models.connections.warehouses import SnowflakeConnection
from headrace_shared.models.results import ColumnType
from headrace_shared.rows import DECIMAL_DIGITS
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.binding.systems import SNOWFLAKE

_SLICE_ROWS = 1000
# The types for which the client's Arrow tables hold the same values as its rows.
_ALIKE_IN_ARROW = {
    *("FIXED", "REAL", "TEXT", "BINARY", "BOOLEAN", "VARIANT", "OBJECT", "ARRAY"),
    *("DATE", "TIME", "TIMESTAMP_NTZ", "TIMESTAMP_LTZ", "TIMESTAMP_TZ"),
}


class SnowflakeClient(DbapiClient[SnowflakeConnection]):
    columns_query = """
        select iff(table_schema = current_schema(), '', table_schema || '.') || table_name,
            column_name, iff(data_type = 'NUMBER' and numeric_scale = 0, 'INTEGER', data_type)
        from information_schema.columns where table_schema <> 'INFORMATION_SCHEMA'
        order by table_schema, table_name, ordinal_position
    """
    failures = {"Incorrect username or password|JWT token is invalid": authentication_failed}

    def options(self) -> dict[str, Any]:
        connection = self.connection
        login: dict[str, Any] = (
            {"authenticator": "SNOWFLAKE_JWT", "private_key": secret_text(connection.private_key)}
            if connection.private_key
            else {"password": required(connection.password, "password")}
        )
        parameters: dict[str, Any] = {"CLIENT_TELEMETRY_ENABLED": False, "MULTI_STATEMENT_COUNT": 1}
        if connection.member_schema:
            # By default a missing schema is ignored, and PUBLIC supplies a missing table.
            login["validate_default_parameters"] = True
            parameters["SEARCH_PATH"] = "$current"
        return login | {
            "account": connection.host.partition(".")[0],
            "host": connection.host,
            "port": connection.port,
            "user": connection.user,
            "database": connection.database,
            "schema": connection.default_schema,
            "warehouse": connection.warehouse,
            "role": connection.role,
            "timezone": connection.named_time_zone,
            "login_timeout": self.login_seconds,
            "retry_max_attempts": 3,
            "autocommit": False,
            "enable_server_session_keep_alive_auto_detection": False,  # always log out
            "paramstyle": "numeric",  # the default style pastes values into the text
            "arrow_number_to_decimal": True,
            "client_out_of_band_telemetry_enabled": False,
            "session_parameters": parameters,
        }

    def open(self) -> Any:
        import snowflake.connector

        # The client builds a DECFLOAT in this thread's context, which has 28 digits at first.
        getcontext().prec = DECIMAL_DIGITS
        return snowflake.connector.connect(**self.options())

    def ask_time_zone(self) -> str:
        with self.handle.cursor() as cursor:
            return reported_zone(cursor.timezone or "")

    def execute(self, statement: SqlStatement, timeout_seconds: int) -> Result:
        result = super().execute(statement, timeout_seconds)
        description = self.cursor.description
        if not any(map(_has_nanoseconds, description)):
            return result
        if not all(_native_type(each) in _ALIKE_IN_ARROW for each in description):
            return result
        slices = chain.from_iterable(map(_with_nanoseconds, self.cursor.get_result_batches()))
        return Result(result.columns, lambda _: next(slices, ()))

    def send(self, statement: SqlStatement, timeout_seconds: int) -> None:
        values = [_typed(value) for value in statement.arguments]
        self.cursor.execute(statement.query, values or None, timeout=timeout_seconds)

    def column(self, described: Any) -> ClientColumn:
        name, native = described.name, _native_type(described)
        if native == "FIXED":  # also a DECFLOAT, for which the values decide
            return ClientColumn(name, "decimal" if described.scale else "integer")
        kind = self.kind(native)
        if _has_nanoseconds(described):
            return ClientColumn(name, kind, build=partial(_timestamps, kind))
        if kind == "time" and (described.scale or 0) > 6:
            return finer_than_client(name, kind)
        return ClientColumn(name, kind)

    def cancel(self) -> None:
        with self.handle.cursor() as other:
            other.execute(f"select system$cancel_all_queries({int(self.handle.session_id)})")


def _native_type(described: Any) -> str:
    from snowflake.connector.constants import FIELD_ID_TO_NAME

    return str(FIELD_ID_TO_NAME.get(described.type_code, "TEXT"))


def _has_nanoseconds(described: Any) -> bool:
    return _native_type(described).startswith("TIMESTAMP") and (described.scale or 0) > 6


def _with_nanoseconds(batch: Any) -> Iterator[list[Any]]:
    """Reads a batch through Arrow, which keeps a timestamp's nanoseconds."""
    from snowflake.connector.errors import Error

    try:
        table = batch.to_arrow(number_to_decimal=True)
    except Error:  # a DECFLOAT, or nanoseconds after the year 2262
        rows = batch.create_iter()
        yield from iter(lambda: list(islice(rows, _SLICE_ROWS)), [])
        return
    for part in table.to_batches(_SLICE_ROWS):
        if part.num_rows:
            yield list(zip(*map(_python_values, part.columns), strict=True))


def _python_values(column: pa.Array) -> Any:
    is_fine = pa.types.is_timestamp(column.type) and column.type.unit == "ns"
    return (column.view(pa.int64()) if is_fine else column).to_pylist()


def _timestamps(kind: ColumnType, values: Sequence[Any], warn: Warn) -> pa.Array:
    if any(isinstance(value, int) for value in values):
        return pa.array(values, pa.timestamp("ns", "UTC" if kind == "timestamptz" else None))
    return cut_to_microseconds(kind, values, warn)


def _typed(value: Any) -> Any:
    """The client would drop a timestamp's zone, and send 1E+3 with its exponent."""
    if has_zone(value):
        return "TIMESTAMP_LTZ", value
    return Decimal(f"{value:f}") if isinstance(value, Decimal) else value


class SnowflakeDriver(HostClientDriver[SnowflakeConnection]):
    metadata = DriverMetadata(
        "Snowflake",
        "warehouses",
        "adapter",
        module="snowflake.connector",
        extra="snowflake",
        limits=(
            "It logs in with a key pair, a password or an access token, not through a browser.",
            "The list of tables needs `database`, and starts the warehouse.",
        ),
    )
    client = SnowflakeClient
    schema_is = "default_schema"
    dialect = replace(
        SNOWFLAKE,
        marker=lambda slot: f"(:{slot.position})",
        is_numbered=True,
    )
    writes = WRITES | {"procedure", "->>"}  # `with p as procedure`, and a chain of statements

    def load_client(self) -> None:
        # Otherwise each login calls several clouds' metadata addresses to find where it runs.
        os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
        super().load_client()
        # Otherwise a connection's finalizer imports it, which can break an import in progress.
        importlib.import_module("snowflake.connector.aio")
