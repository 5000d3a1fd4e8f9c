"""Db2 for Linux, UNIX and Windows, through ibm_db."""

import tempfile
from dataclasses import replace
from datetime import UTC, timedelta
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any

from headrace_query_runner.drivers.base import DriverMetadata, HostError
from headrace_query_runner.drivers.network.failures import (
    authentication_failed,
    too_many_connections,
    unknown_database,
)
from headrace_query_runner.drivers.sql.adapter.client import Client, Result, required
from headrace_query_runner.drivers.sql.adapter.columns import (
    ClientColumn,
    finer_than_client,
    single_precision,
)
from headrace_query_runner.drivers.sql.adapter.driver import HostClientDriver
from headrace_query_runner.drivers.sql.adapter.markers import as_cast_text, casting
from headrace_query_runner.drivers.sql.adapter.quotients import QuotientRounder
from headrace_query_runner.drivers.values.time_zones import has_zone, host_clock_notices, to_local
from headrace_query_runner.query.zone_names import offset_text
from headrace_shared.models.connections.enterprise import Db2Connection
from headrace_shared.models.results import ColumnType
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.binding.systems import DB2

_CLOCK_FUNCTIONS = r"current[\s_]++(?:date|time|timestamp)|sysdate|localtimestamp|now(?=\s*+\()"
_DECFLOAT_DIGITS = (16, 34)
_REAL_DIGITS = 7


class Db2Client(Client[Db2Connection]):
    ping_query = "values 1"
    columns_query = """
        select case when tabschema = current schema then '' else rtrim(tabschema) || '.' end
            || tabname, colname, typename
        from syscat.columns where tabschema not like 'SYS%' order by tabschema, tabname, colno
    """
    time_zone_query = "values current timezone"
    kinds = {"decfloat": "decimal"}
    failures = {
        "SQL30082N": authentication_failed,
        "SQL30061N|SQL1013N": unknown_database,
        "SQL1040N": too_many_connections,
    }

    def keywords(self) -> dict[str, object]:
        connection = self.connection
        keywords = {
            "HOSTNAME": connection.host,
            "PORT": connection.port,
            "PROTOCOL": "TCPIP",
            "DATABASE": connection.database,
            "UID": connection.user,
            "PWD": required(connection.password, "password"),
            "ConnectTimeout": self.login_seconds,
        }
        # The connection string has no escape for it, so the rest would be read as keywords.
        if any(";" in str(value) for value in keywords.values()):
            cause = "Db2's client allows no semicolon in a database, a user or a password."
            raise HostError("invalid_connection", cause)
        if connection.tls == "disable":
            return keywords
        return keywords | {"Security": "SSL", "SSLClientHostnameValidation": "Basic"}

    def open(self) -> Any:
        import ibm_db

        keywords = self.keywords()
        with tempfile.NamedTemporaryFile(suffix=".pem", buffering=0) as authority:
            if self.connection.ca_certificate:
                authority.write(self.connection.ca_certificate.encode())
                keywords["SSLServerCertificate"] = authority.name
            text = "".join(f"{keyword}={value};" for keyword, value in keywords.items())
            manual_commit = {ibm_db.SQL_ATTR_AUTOCOMMIT: ibm_db.SQL_AUTOCOMMIT_OFF}
            return ibm_db.connect(text, "", "", manual_commit)

    def session_time_zone(self) -> str:
        """Db2 sessions have no zone. This is the host's current offset, sent as hhmmss."""
        duration = int(self.rows(self.time_zone_query)[0][0])
        hours, minutes = divmod(abs(duration) // 100, 100)
        return offset_text(timedelta(hours=hours, minutes=minutes) * (-1 if duration < 0 else 1))

    def execute(self, statement: SqlStatement, timeout_seconds: int) -> Result:
        import ibm_db

        prepared = ibm_db.prepare(self.handle, statement.query)
        ibm_db.set_option(prepared, {ibm_db.SQL_ATTR_QUERY_TIMEOUT: timeout_seconds}, 0)
        clocks = [
            to_local(v, self.run_zone or UTC) if has_zone(v) else v for v in statement.arguments
        ]
        ibm_db.execute(prepared, tuple(map(as_cast_text, clocks)))
        described = ibm_db.field_name, ibm_db.field_type, ibm_db.field_precision, ibm_db.field_scale
        columns = [
            self._column(*(field(prepared, at) for field in described))
            for at in range(ibm_db.num_fields(prepared))
        ]
        rows = iter(lambda: ibm_db.fetch_tuple(prepared) or None, None)
        outline, named = DB2.syntax.outline(statement.query), self.connection.named_time_zone
        notices = host_clock_notices(_CLOCK_FUNCTIONS, outline, named, self.time_zone)
        return Result(columns, lambda count: list(islice(rows, count)), notices)

    def _column(self, name: str, native: str, precision: int, scale: int) -> ClientColumn:
        kind = self.kind(native)
        if native == "real":  # the client's name for REAL, DOUBLE and DECFLOAT
            if precision in _DECFLOAT_DIGITS:
                return ClientColumn(
                    name, "decimal", _decimal, QuotientRounder(max(_DECFLOAT_DIGITS))
                )
            return single_precision(name) if precision == _REAL_DIGITS else ClientColumn(name, kind)
        if native == "string":
            return ClientColumn(name, kind, partial(_unpadded, precision))
        if kind == "timestamp" and scale > 6:
            return finer_than_client(name, kind)
        return ClientColumn(name, kind, _CONVERSIONS.get(kind))

    def cancel(self) -> None:
        """The client cannot cancel. The statement's timeout ends the query."""

    def reset(self) -> None:
        import ibm_db

        ibm_db.rollback(self.handle)

    def close(self) -> None:
        import ibm_db

        try:
            self.reset()
        finally:
            ibm_db.close(self.handle)


def _decimal(text: object) -> Decimal:
    """The client gives it as text, with the decimal mark of the locale."""
    return Decimal(str(text).replace(",", "."))


def _unpadded(length: int, value: str | bytes) -> str | bytes:
    """The client does not tell CHAR from VARCHAR, but a padded value fills its type."""
    if (
        isinstance(value, str)
        and value.endswith(" ")
        and length in (len(value), len(value.encode()))
    ):
        return value.rstrip(" ")
    return value


_CONVERSIONS: dict[ColumnType, Any] = {"decimal": _decimal, "integer": int, "boolean": bool}


class Db2Driver(HostClientDriver[Db2Connection]):
    metadata = DriverMetadata(
        "Db2",
        "databases",
        "adapter",
        module="ibm_db",
        extra="db2",
        has_arm_linux_client=False,
        limits=(
            "IBM has no client for Linux on ARM.",
            "The client cannot cancel: a cancelled query runs on until its timeout.",
            "A password cannot hold a semicolon.",
            "A timestamp parameter with an offset is converted to the run's `time_zone`, "
            "or to UTC if it has none.",
            "Db2 for z/OS and for i are not supported.",
        ),
    )
    client = Db2Client
    dialect = replace(
        DB2,
        marker=casting(
            text="varchar(32672)",
            integer="bigint",
            float="double",
            decimal="decfloat(34)",
            timestamptz="timestamp",
        ),
        no_rows="select null from sysibm.sysdummy1 where 1 = 0",
    )

    def defaults_of(self, connection: Db2Connection) -> tuple[str | None, str | None]:
        return None, connection.user.upper()
