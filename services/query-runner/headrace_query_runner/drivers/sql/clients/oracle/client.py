"""Oracle Database, through python-oracledb in its thin mode."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from headrace_query_runner.drivers.base import DriverMetadata
from headrace_query_runner.drivers.network.failures import (
    authentication_failed,
    too_many_connections,
    unknown_database,
)
from headrace_query_runner.drivers.network.tls import unshared_context
from headrace_query_runner.drivers.sql.adapter.client import DbapiClient, Result, required
from headrace_query_runner.drivers.sql.adapter.columns import ClientColumn
from headrace_query_runner.drivers.sql.adapter.driver import HostClientDriver
from headrace_query_runner.drivers.sql.adapter.markers import by_name
from headrace_query_runner.drivers.sql.clients.oracle.columns import (
    column_from_client,
    column_from_text,
    native_type,
    needs_text,
    selecting_text,
)
from headrace_query_runner.drivers.sql.trino.literals import string_literal
from headrace_query_runner.drivers.values.time_zones import has_zone, reported_zone, to_local
from headrace_shared.core.errors import Invalid
from headrace_shared.models.connections.enterprise import OracleConnection
from headrace_shared.sql.binding.dialects import Dialect, Slot
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.binding.systems import ORACLE

_HOST_ZONE = "select to_char(systimestamp, 'TZR') from dual"
_LONGEST_CHAR_BYTES = 2000
_SERVICE_NAME = re.compile(r"[\w.$#-]+")


class OracleClient(DbapiClient[OracleConnection]):
    ping_query = "select 1 from dual"
    columns_query = """
        select decode(owner, sys_context('userenv', 'current_schema'), '', owner || '.')
                || table_name, column_name,
            case when data_type = 'NUMBER' and data_scale = 0 and data_precision <= 18
                then 'INTEGER' else data_type end
        from all_tab_columns
        where owner in (select username from all_users where oracle_maintained = 'N')
        order by owner, table_name, column_id
    """
    time_zone_query = "select sessiontimezone from dual"
    kinds = {
        "date": "timestamp",
        "float": "decimal",
        "binary_float": "float",
        "binary_double": "float",
        "raw": "binary",
        "long raw": "binary",
        "long_raw": "binary",
    }
    failures = {
        "ORA-01017|ORA-28000|DPY-4001": authentication_failed,
        "DPY-6001|ORA-12514": unknown_database,
        "ORA-00018|ORA-00020|ORA-12516": too_many_connections,
    }

    def options(self) -> dict[str, Any]:
        connection = self.connection
        login = {
            "user": connection.user,
            "password": required(connection.password, "password"),
            "tcp_connect_timeout": self.login_seconds,
        }
        if connection.tns_alias:
            return login | {"dsn": connection.tns_alias}
        if not _SERVICE_NAME.fullmatch(connection.database or ""):
            raise unknown_database()  # it becomes part of a connect descriptor
        return login | {
            "host": connection.host,
            "port": connection.port,
            "service_name": connection.database,
            "protocol": "tcp" if connection.tls == "disable" else "tcps",
            "ssl_context": unshared_context(connection),
            "ssl_server_dn_match": connection.tls == "verify-full",
        }

    def open(self) -> Any:
        import oracledb

        return oracledb.connect(**self.options())

    def session_time_zone(self) -> str:
        """The client starts each session in this machine's offset, not in the host's."""
        if not self.connection.time_zone:
            return self.ask_time_zone()
        zone = self.connection.named_time_zone or reported_zone(self.rows(_HOST_ZONE)[0][0])
        with self.handle.cursor() as cursor:
            cursor.execute(f"alter session set time_zone = {string_literal(zone)}")
        return zone

    def execute(self, statement: SqlStatement, timeout_seconds: int) -> Result:
        import oracledb

        self.handle.call_timeout = timeout_seconds * 1000
        self.cursor = self.handle.cursor()
        self.cursor.arraysize = 1000
        self.cursor.prefetchrows = 0  # so that a query can be described before it reads a row
        self.cursor.execute("set transaction read only")
        self.send(statement, timeout_seconds)
        description, has_text = list(self.cursor.description), False
        if any(map(needs_text, description)):
            try:
                as_text = replace(statement, query=selecting_text(statement.query, description))
                self.send(as_text, timeout_seconds)
                has_text = True
            except oracledb.DatabaseError:  # it cannot be a subquery, as with a repeated name
                self.send(statement, timeout_seconds)
        columns = [
            column_from_text(each) if has_text and needs_text(each) else self.column(each)
            for each in description
        ]
        return Result(columns, self.fetch)

    def send(self, statement: SqlStatement, timeout_seconds: int) -> None:
        values = by_name([to_local(value, UTC) for value in statement.arguments])
        if types := {name: kind for name, value in values.items() if (kind := _bind_type(value))}:
            self.cursor.setinputsizes(**types)
        self.cursor.execute(statement.query, values, fetch_lobs=False, fetch_decimals=True)

    def column(self, described: Any) -> ClientColumn:
        return column_from_client(described, self.kind(native_type(described)))

    def cancel(self) -> None:
        self.handle.cancel()


def _bind_type(value: object) -> Any:
    """By default the client binds a DATE, which has only whole seconds, and a VARCHAR2.

    Unlike a literal, a VARCHAR2 is not equal to the same text in a padded CHAR column.
    """
    import oracledb

    if isinstance(value, str) and 0 < len(value.encode()) <= _LONGEST_CHAR_BYTES:
        return oracledb.DB_TYPE_CHAR
    return oracledb.DB_TYPE_TIMESTAMP if isinstance(value, datetime) else None


def _zoned_marker(slot: Slot) -> str:
    """Oracle takes a timestamp's date and hour in its own zone, so convert it to the session's."""
    marker = _marker(slot)
    return f"({marker} at time zone sessiontimezone)" if has_zone(slot.value.value) else marker


def _marker(slot: Slot) -> str:
    name = f":p{slot.position}"
    return f"from_tz({name}, '+00:00')" if has_zone(slot.value.value) else name


class OracleDriver(HostClientDriver[OracleConnection]):
    metadata = DriverMetadata(
        "Oracle",
        "databases",
        "adapter",
        module="oracledb",
        extra="oracle",
        limits=(
            "The client's thin mode needs Oracle 12.1 or later, and has no native network "
            "encryption: use TLS.",
            "A DATE is a timestamp, and a NUMBER is a decimal unless it is declared whole with "
            "up to 18 digits.",
            "Before Oracle 23, a list has at most 1,000 items and a parameter cannot be boolean.",
            "A quotient of 39 or 40 digits, such as an average, is rounded to 20.",
            "A connection by `tns_alias` cannot fan out.",
        ),
    )
    client = OracleClient
    dialect = replace(
        ORACLE,
        marker=_marker,
        is_numbered=True,
        no_rows="select null from dual where 1 = 0",
    )
    writes = frozenset()

    def dialect_for(self, connection: OracleConnection) -> Dialect:
        return replace(self.dialect, marker=_zoned_marker) if connection.time_zone else self.dialect

    def defaults_of(self, connection: OracleConnection) -> tuple[str | None, str | None]:
        return None, connection.user.upper()

    def check_fans_out(self, connection: OracleConnection) -> None:
        if connection.tns_alias:
            raise Invalid.at(
                "collection",
                "A TNS alias hides the host, so this connection cannot fan out. Give it the Easy "
                "Connect form: `host`, `port`, and the service name as `database`.",
            )
