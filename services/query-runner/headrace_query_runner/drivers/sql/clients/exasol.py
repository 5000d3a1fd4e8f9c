"""Exasol, through PyExasol."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import Any

import pyarrow as pa

from headrace_query_runner.drivers.base import DriverMetadata
from headrace_query_runner.drivers.network.failures import authentication_failed
from headrace_query_runner.drivers.network.tls import unshared_context
from headrace_query_runner.drivers.sql.adapter.client import Client, Result, secret_text
from headrace_query_runner.drivers.sql.adapter.columns import ClientColumn, padded, time_text
from headrace_query_runner.drivers.sql.adapter.driver import WRITES, HostClientDriver
from headrace_query_runner.drivers.sql.adapter.markers import as_cast_text, casting
from headrace_query_runner.drivers.values.text_values import in_utc, times_of
from headrace_query_runner.drivers.values.time_zones import host_zone, to_local
from headrace_shared.core.notices import Warn
from headrace_shared.models.connections.warehouses import ExasolConnection
from headrace_shared.models.results import ColumnType
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.binding.systems import EXASOL

# Dates, timestamps and long numbers travel as text, in the session's formats.
_SESSION = """
    alter session set nls_numeric_characters = '.,'
    nls_date_format = 'YYYY-MM-DD' nls_timestamp_format = 'YYYY-MM-DD HH24:MI:SS.FF9'
"""
_CONVERSIONS: dict[ColumnType, Any] = {
    "integer": int,
    "float": float,
    "decimal": lambda value: Decimal(str(value)),
    "date": date.fromisoformat,
}


class ExasolClient(Client[ExasolConnection]):
    columns_query = """
        select case when column_schema = current_schema then column_table
                else column_schema || '.' || column_table end, column_name,
            case when column_type like 'DECIMAL%' and column_num_scale = 0
                then 'INTEGER' else column_type end
        from sys.exa_all_columns order by column_schema, column_table, column_ordinal_position
    """
    time_zone_query = "select sessiontimezone"
    failures = {"(?i)authentication failed": authentication_failed}
    _statement: Any = None

    def open(self) -> Any:
        from exasol.telemetry import client as telemetry

        telemetry.disable()  # or else each login is reported to Exasol
        import pyexasol

        connection, context = self.connection, unshared_context(self.connection)
        self.handle = pyexasol.connect(
            dsn=f"{connection.host}:{connection.port}",
            user=connection.user,
            password=secret_text(connection.password),
            schema=connection.database or "",
            encryption=context is not None,
            websocket_sslopt={"context": context},
            resolve_hostnames=False,  # the certificate names the host, not its address
            connection_timeout=self.login_seconds,
            socket_timeout=None,
            autocommit=False,
            verbose_error=False,
            client_name="Headrace",
            client_os_username="headrace",
        )
        self.handle.execute(_SESSION)
        if zone := self._zone_to_set():
            self.handle.execute(f"alter session set time_zone = '{zone.upper()}'")
        return self.handle

    def session_time_zone(self) -> str:
        return self._zone_to_set() or self.ask_time_zone()

    def _zone_to_set(self) -> str | None:
        return self.connection.named_time_zone if self.connection.time_zone else "UTC"

    def execute(self, statement: SqlStatement, timeout_seconds: int) -> Result:
        self.handle.set_query_timeout(timeout_seconds)
        if statement.values:  # `execute` would paste them into the text
            self._statement = self.handle.create_prepared_statement(statement.query)
            clocks = (to_local(value, host_zone(self.time_zone)) for value in statement.arguments)
            self._statement.execute_prepared([tuple(map(as_cast_text, clocks))])
        else:
            self._statement = self.handle.execute(statement.query)
        columns = [self._column(*each) for each in self._statement.columns().items()]
        return Result(columns, self._statement.fetchmany)

    def _column(self, name: str, described: Mapping[str, Any]) -> ClientColumn:
        kind = self.kind(described["type"])
        if described.get("withLocalTimeZone") or kind == "timestamptz":
            return ClientColumn(name, "timestamptz", build=self._instants)
        if kind == "timestamp":
            return time_text(name, kind)
        if described["type"] == "CHAR":
            return padded(name)
        if kind == "decimal" and not described["scale"]:
            kind = "integer"
        return ClientColumn(name, kind, _CONVERSIONS.get(kind))

    def _instants(self, clocks: Sequence[str | None], warn: Warn) -> pa.Array:
        zone = host_zone(self.time_zone)
        texts = [clock and in_utc(clock, zone, warn) for clock in clocks]
        return times_of(texts, "timestamptz", warn)

    def cancel(self) -> None:
        self.handle.abort_query()

    def reset(self) -> None:
        self._statement.close()
        self.handle.rollback()


class ExasolDriver(HostClientDriver[ExasolConnection]):
    metadata = DriverMetadata(
        "Exasol",
        "warehouses",
        "adapter",
        module="pyexasol",
        extra="exasol",
        limits=(
            "The client refuses a result with two columns of one name.",
            "The host is one name or IPv4 address, not a range of nodes.",
        ),
    )
    client = ExasolClient
    schema_is = "database"
    dialect = replace(
        EXASOL,
        marker=casting(
            text="varchar(2000000)",
            integer="decimal(19, 0)",
            float="double",
            decimal="decimal(36, {scale})",
            timestamp="timestamp(6)",
            timestamptz="timestamp(6)",
        ),
        no_rows="select null from dual where false",
    )
    writes = WRITES | {"import"}
