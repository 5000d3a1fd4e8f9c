"""Vertica, through vertica-python."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from headrace_query_runner.drivers.base import DriverMetadata
from headrace_query_runner.drivers.network.failures import (
    authentication_failed,
    plaintext_refused,
    tls_not_offered,
    unknown_database,
)
from headrace_query_runner.drivers.network.tls import tls_context
from headrace_query_runner.drivers.sql.adapter.client import DbapiClient, secret_text
from headrace_query_runner.drivers.sql.adapter.columns import (
    ClientColumn,
    padded,
    time_text,
    with_iso_intervals,
)
from headrace_query_runner.drivers.sql.adapter.driver import HostClientDriver
from headrace_query_runner.drivers.sql.adapter.markers import as_cast_text, casting
from headrace_query_runner.drivers.values.time_zones import has_zone
from headrace_query_runner.query.zone_names import iana_name, offset_text
from headrace_shared.models.connections.warehouses import VerticaConnection
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.binding.systems import VERTICA


class VerticaClient(DbapiClient[VerticaConnection]):
    columns_query = """
        select decode(table_schema, current_schema(), '', table_schema || '.') || table_name,
            column_name, data_type
        from (
            select table_schema, table_name, column_name, data_type, ordinal_position
            from v_catalog.columns
            union all
            select table_schema, table_name, column_name, data_type, ordinal_position
            from v_catalog.view_columns
        ) listed order by table_schema, table_name, ordinal_position
    """
    time_zone_query = "show timezone"
    failures = {
        "Invalid username or password|Failed to authenticate|Sqlstate: 28000": (
            authentication_failed
        ),
        "Sqlstate: 3D000": unknown_database,
        "SSL requested but": tls_not_offered,
    }

    def open(self) -> Any:
        connection = self.connection
        by_mode = connection.tls in ("disable", "prefer")
        self.handle = self._log_in(
            host=connection.host,
            port=connection.port,
            database=connection.database,
            user=connection.user,
            password=secret_text(connection.password),
            tlsmode=connection.tls if by_mode else None,
            ssl=None if by_mode else tls_context(connection),
            connection_timeout=self.login_seconds,
            use_prepared_statements=True,  # or else the client pastes values into the text
            disable_copy_local=True,
        )
        self.handle.socket.settimeout(None)  # the login's limit would hold for every query
        self._set_up_session()
        return self.handle

    def _log_in(self, **options: Any) -> Any:
        import vertica_python
        from vertica_python.vertica.messages import Authentication

        connection = self.connection
        if not connection.withholds_credential_from(connection.host):
            return vertica_python.connect(**options)

        class NoCleartext(vertica_python.Connection):  # type: ignore[misc]
            def read_message(self) -> Any:
                message = super().read_message()
                if isinstance(message, Authentication) and (
                    message.code == Authentication.CLEARTEXT_PASSWORD
                ):
                    self.close_socket()
                    raise plaintext_refused(connection)
                return message

        return NoCleartext(options)

    def _set_up_session(self) -> None:
        from vertica_python.datatypes import VerticaType

        cursor = self.handle.cursor()  # a connection has only one
        settings = ["set session characteristics as transaction read only"]
        if zone := self.connection.named_time_zone:
            settings.append(f"set time zone to '{zone}'")
        for setting in settings:
            cursor.execute(setting, use_prepared_statements=False)
        self.handle.rollback()
        # The client would fail on infinity, and on a year that Python lacks.
        for code in VerticaType.DATE, VerticaType.TIMESTAMP, VerticaType.TIMESTAMPTZ:
            cursor.register_sqldata_converter(code, lambda raw, ctx: raw.decode().lower())

    def ask_time_zone(self) -> str:
        """Any but an IANA name may be in POSIX's form, where the sign is reversed."""
        if iana_name(name := super().ask_time_zone()):
            return name
        seconds = int(self.rows("select extract(timezone from now())")[0][0])
        return offset_text(timedelta(seconds=seconds))

    def send(self, statement: SqlStatement, timeout_seconds: int) -> None:
        values = [
            value if has_zone(value) else as_cast_text(value) for value in statement.arguments
        ]
        self.cursor.execute(statement.query, values)

    def column(self, described: Any) -> ClientColumn:
        name, kind = described.name, self.kind(described.type_name)
        if kind in ("date", "timestamp", "timestamptz"):
            return time_text(name, kind)
        if described.type_name == "Char":
            return padded(name)
        may_hold_intervals = kind == "json" or described.type_name.startswith("Interval")
        return ClientColumn(name, kind, with_iso_intervals if may_hold_intervals else None)

    def reset(self) -> None:
        self.roll_back()

    def cancel(self) -> None:
        self.handle.cancel()


class VerticaDriver(HostClientDriver[VerticaConnection]):
    metadata = DriverMetadata(
        "Vertica",
        "warehouses",
        "adapter",
        module="vertica_python",
        extra="vertica",
        limits=(
            "It logs in with a password, not with Kerberos or OAuth.",
            "A client certificate needs `tls` to be require or stricter.",
        ),
    )
    client = VerticaClient
    dialect = replace(
        VERTICA,
        marker=casting(text="varchar(65000)", decimal="numeric(38, {scale})"),
    )
    writes = frozenset({"into"})
