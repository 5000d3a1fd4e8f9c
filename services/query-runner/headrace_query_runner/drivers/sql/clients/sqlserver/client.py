"""SQL Server and Azure SQL, through mssql-python."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from headrace_query_runner.drivers.base import DriverMetadata, HostError
from headrace_query_runner.drivers.network.failures import authentication_failed, unknown_database
from headrace_query_runner.drivers.sql.adapter.client import DbapiClient, Result, secret_text
from headrace_query_runner.drivers.sql.adapter.columns import (
    ClientColumn,
    finer_than_client,
    padded,
    single_precision,
)
from headrace_query_runner.drivers.sql.adapter.driver import HostClientDriver
from headrace_query_runner.drivers.sql.adapter.markers import casting
from headrace_query_runner.drivers.sql.clients.sqlserver.timestamps import Timestamps
from headrace_query_runner.drivers.values.python_values import kind_of
from headrace_query_runner.drivers.values.time_zones import host_clock_notices
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.connections.enterprise import SqlServerConnection
from headrace_shared.sql.binding.dialects import Slot
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.binding.systems import SQLSERVER

# Statements need no semicolon between them. All these words are reserved, so no name is one.
_WRITES = """
    alter backup begin bulk checkpoint commit create dbcc declare delete deny drop exec execute
    grant insert into kill merge opendatasource openquery openrowset reconfigure restore revert
    revoke rollback save set setuser shutdown trigger truncate update updatetext use writetext
"""
_CLOCK_FUNCTIONS = "getdate|sysdatetime|current_timestamp|current_date"
_DESCRIBE = """
    set nocount on;
    declare @query nvarchar(max) = ?, @declared nvarchar(max) = nullif(?, '');
    exec sys.sp_describe_undeclared_parameters @query, @declared
"""
_TYPE_UNKNOWN = (
    "SQL Server could not tell which type a timestamp parameter is compared with, and the rows "
    "depend on it. Name the column's type, as in `cast({{ name }} as datetime)`."
)
# ODBC's codes for types
_CHAR, _NCHAR, _REAL, _DATETIMEOFFSET = 1, -8, 7, -155


class SqlServerClient(DbapiClient[SqlServerConnection]):
    columns_query = """
        select iif(TABLE_SCHEMA = schema_name(), '', TABLE_SCHEMA + '.') + TABLE_NAME,
            COLUMN_NAME, DATA_TYPE
        from INFORMATION_SCHEMA.COLUMNS order by TABLE_SCHEMA, TABLE_NAME, ORDINAL_POSITION
    """
    time_zone_query = "select datename(tzoffset, sysdatetimeoffset())"
    kinds = {
        "bit": "boolean",
        "money": "decimal",
        "smallmoney": "decimal",
        "datetime2": "timestamp",
        "smalldatetime": "timestamp",
        "datetimeoffset": "timestamptz",
        "image": "binary",
        "timestamp": "binary",  # the old name of rowversion
    }
    failures = {
        "Cannot open database": unknown_database,
        "Login failed for user": authentication_failed,
    }

    def options(self) -> dict[str, str]:
        connection = self.connection
        return {
            "server": f"tcp:{connection.host},{connection.port}",
            "uid": connection.user,
            "pwd": secret_text(connection.password),
            "encrypt": "no" if connection.tls == "disable" else "yes",
            "trustservercertificate": "no" if connection.tls == "verify-full" else "yes",
            "connectretrycount": "0",
        } | ({"database": connection.database} if connection.database else {})

    def open(self) -> Any:
        import mssql_python

        mssql_python.pooling(enabled=False)  # its pool would outlive a changed password
        options: dict[str, Any] = self.options()
        return mssql_python.connect(timeout=self.login_seconds, **options)

    def session_time_zone(self) -> str:
        """SQL Server sessions have no zone. This is the host's current offset."""
        return self.ask_time_zone()

    def execute(self, statement: SqlStatement, timeout_seconds: int) -> Result:
        self.handle.timeout = timeout_seconds  # a cursor takes it when it is made
        self.cursor = self.handle.cursor()
        outline, named = SQLSERVER.syntax.outline(statement.query), self.connection.named_time_zone
        notices = host_clock_notices(_CLOCK_FUNCTIONS, outline, named, self.time_zone)
        query, arguments = statement.query, statement.arguments
        if any(isinstance(value, datetime) for value in arguments):
            timestamps = Timestamps(statement, outline, self.run_zone)
            types = (
                self._types_met(*timestamps.describe_arguments()) if timestamps.undecided else {}
            )
            if len(types) < len(timestamps.undecided):
                notices.append(Notice(Code.TWO_READINGS, _TYPE_UNKNOWN))
            query, arguments = timestamps.bound(types)
        self.cursor.execute(query, *arguments)
        # `description` has only Python's types, which are the same for char and varchar.
        described = zip(
            self.cursor.description or (), self.cursor._column_sql_types or (), strict=True
        )
        return Result([_column(*each) for each in described], self.fetch, notices)

    def _types_met(self, query: str, declared: str) -> dict[str, str | None]:
        import mssql_python

        try:
            self.cursor.execute(_DESCRIBE, query, declared)
            return {name: type_name for _, name, _, type_name, *_ in self.cursor.fetchall()}
        except mssql_python.DatabaseError:  # an error in the query itself is reported when it runs
            return {}

    def fetch(self, count: int) -> Sequence[Sequence[Any]]:
        rows = super().fetch(count)
        if not rows and self.cursor.nextset():
            raise HostError("query_failed", "A query is one statement. This one holds several.")
        return rows

    def cancel(self) -> None:
        self.cursor.hstmt._cancel()  # SQLCancel, which has no public name


def _column(described: Any, odbc_type: int) -> ClientColumn:
    name, python_type, *_, scale, _ = described
    if odbc_type in (_CHAR, _NCHAR):
        return padded(name)
    if odbc_type == _REAL:
        return single_precision(name)
    kind = "timestamptz" if odbc_type == _DATETIMEOFFSET else kind_of(python_type)
    if kind in ("time", "timestamp", "timestamptz") and scale > 6:
        return finer_than_client(name, kind)
    return ClientColumn(name, kind)


def _marker(slot: Slot) -> str:
    """The client sends each value's type, but for a null it has none."""
    return "?" if slot.value.value is not None else _typed_null(slot)


_typed_null = casting(text="nvarchar(1)", decimal="decimal", boolean="bit", timestamp="datetime2")


class SqlServerDriver(HostClientDriver[SqlServerConnection]):
    metadata = DriverMetadata(
        "SQL Server",
        "databases",
        "adapter",
        module="mssql_python",
        extra="sqlserver",
        limits=(
            "Only SQL Server logins are supported, not Windows or Entra ID ones.",
            "A query takes about 2,100 bound values at most, counting each item of a list.",
            "Stored procedures and `openquery` are refused, because they may write.",
            "Its sessions have no time zone: `getdate()` is always the host's local time.",
        ),
    )
    client = SqlServerClient
    dialect = replace(
        SQLSERVER,
        marker=_marker,
    )
    writes = frozenset(_WRITES.split())
    retries_closed_port = True
