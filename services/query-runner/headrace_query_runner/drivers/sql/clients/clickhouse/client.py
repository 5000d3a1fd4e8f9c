"""ClickHouse, through clickhouse-connect over HTTP."""

import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from typing import Any

from headrace_query_runner.drivers.base import DriverMetadata
from headrace_query_runner.drivers.network.failures import authentication_failed, unknown_database
from headrace_query_runner.drivers.network.tls import unshared_context
from headrace_query_runner.drivers.sql.adapter.client import (
    OWN_QUERY_SECONDS,
    Client,
    Result,
    secret_text,
)
from headrace_query_runner.drivers.sql.adapter.driver import HostClientDriver
from headrace_query_runner.drivers.sql.adapter.markers import as_cast_text, by_name, type_name
from headrace_query_runner.drivers.sql.clients.clickhouse.columns import (
    client_format,
    column,
    unwrapped,
)
from headrace_query_runner.drivers.sql.clients.clickhouse.settings import (
    locked_setting_notices,
    query_setting_notices,
    safe_settings,
)
from headrace_query_runner.drivers.values.time_zones import has_zone, reported_zone
from headrace_query_runner.query.read_only_guard import first_word
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.connections.warehouses import ClickHouseConnection
from headrace_shared.models.results import ColumnType
from headrace_shared.sql.binding.dialects import Dialect, Slot
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.scanner import Syntax, quoted

_SYNTAX = Syntax(
    string=quoted("'", backslash_escapes=True) + r"|(?<![\w$])(?P<tag>\$\w*+\$).*?(?:(?P=tag)|\Z)",
    name="|".join(quoted(mark, backslash_escapes=True) for mark in '"`'),
    line_comment=r"(?:--|//|#[ !])[^\n]*",
    comments_nest=True,
)
_PARAMETER_TYPES = {
    "text": "String",
    "integer": "Int64",
    "float": "Float64",
    "decimal": "Decimal(38, {scale})",
    "boolean": "Bool",
    "date": "Date32",
    "timestamp": "DateTime64(6)",
    "timestamptz": "DateTime64(6, 'UTC')",
}


class ClickHouseClient(Client[ClickHouseConnection]):
    columns_query = """
        select if(database = currentDatabase(), table, concat(database, '.', table)), name, type
        from system.columns where lower(database) not in ('system', 'information_schema')
        order by database, table, position
    """
    time_zone_query = "select timezone()"
    kinds = {"datetime": "timestamptz", "datetime64": "timestamptz", "fixedstring": "binary"}
    failures = {
        "AUTHENTICATION_FAILED|REQUIRED_PASSWORD": authentication_failed,
        "UNKNOWN_DATABASE": unknown_database,
    }

    def __init__(self, connection: ClickHouseConnection) -> None:
        super().__init__(connection)
        self._query_id = ""
        self._stream = ExitStack()

    def open(self) -> Any:
        import clickhouse_connect
        import urllib3

        connection, context = self.connection, unshared_context(self.connection)
        clickhouse_connect.common.set_setting("send_os_user", False)
        return clickhouse_connect.get_client(
            interface="https" if context else "http",
            host=connection.host,
            port=connection.port,
            username=connection.user,
            password=secret_text(connection.password),
            database=connection.database,
            pool_mgr=urllib3.PoolManager(
                maxsize=2, ssl_context=context, cert_reqs=context and context.verify_mode
            ),
            connect_timeout=self.login_seconds,
            send_receive_timeout=24 * 3600,
            query_retries=0,
            autogenerate_session_id=False,  # a busy session would refuse the cancel
            form_encode_query_params=True,  # a URL has no room for a long list
            tz_mode="aware",
        )

    def session_time_zone(self) -> str:
        return self._settable_time_zone() or self.ask_time_zone()

    def execute(self, statement: SqlStatement, timeout_seconds: int) -> Result:
        self._query_id = str(uuid.uuid4())
        values = by_name([self._argument(value) for value in statement.arguments])
        settings = self._settings(timeout_seconds) | {"query_id": self._query_id}
        described = []
        if first_word(_SYNTAX.outline(statement.query)) in ("select", "with"):
            # Formats must be chosen before the query runs, and an empty result has no columns.
            describe = f"describe ({statement.query}\n)"
            described = self.handle.query(describe, values, settings).result_rows
            settings["query_id"] = self._query_id = str(uuid.uuid4())
        formats = {name: form for name, native, *_ in described if (form := client_format(native))}
        stream = self.handle.query_row_block_stream(
            statement.query, values, settings, column_formats=formats
        )
        rows = chain.from_iterable(self._stream.enter_context(stream))
        types = (each.name for each in stream.source.column_types)
        columns = [
            column(name, native, self.kind(native), is_formatted=name in formats)
            for name, native, *_ in [*zip(stream.source.column_names, types, strict=True)]
            or described
        ]
        return Result(columns, lambda count: list(islice(rows, count)), self._notices(statement))

    def _argument(self, value: Any) -> Any:
        if not (has_zone(value) and self.connection.time_zone):
            return as_cast_text(value)
        return (value - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)

    def rows(self, sql: str) -> list[Sequence[Any]]:
        return list(self.handle.query(sql, settings=self._settings(OWN_QUERY_SECONDS)).result_rows)

    def _settings(self, timeout_seconds: int) -> dict[str, object]:
        """Only settings that this user may change. A read-only user cannot set `readonly`."""
        known = self.handle.server_settings
        settings = safe_settings(known)
        if not known["max_execution_time"].readonly:
            settings["max_execution_time"] = timeout_seconds
        if zone := self._settable_time_zone():
            settings["session_timezone"] = zone
        if known["readonly"].value == "0":
            settings["readonly"] = 2
        return settings

    def _settable_time_zone(self) -> str | None:
        setting = self.handle.server_settings.get("session_timezone")
        return self.connection.named_time_zone if setting and not setting.readonly else None

    def _notices(self, statement: SqlStatement) -> list[Notice]:
        notices = locked_setting_notices(self.handle.server_settings) + query_setting_notices(
            statement.query, _SYNTAX
        )
        named = self.connection.named_time_zone
        if named and reported_zone(named) != reported_zone(self.time_zone):
            text = (
                f"The query ran in {self.time_zone}, not in {named}. That needs ClickHouse 23.6 "
                "or later, and a user who may change `session_timezone`."
            )
            notices.append(Notice(Code.TIME_ZONES_DIFFER, text))
        return notices

    def kind(self, type_name: str) -> ColumnType:
        return super().kind(unwrapped(type_name))

    def cancel(self) -> None:
        self.handle.command(f"kill query where query_id = '{self._query_id}' async")

    def reset(self) -> None:
        self._stream.close()

    def close(self) -> None:
        try:
            self.reset()
        finally:
            self.handle.close_connections()
            self.handle.close()


def _marker(slot: Slot) -> str:
    kind = type_name(slot.value, _PARAMETER_TYPES)
    return f"{{p{slot.position}:{f'Nullable({kind})' if slot.value.value is None else kind}}}"


def _zoned_marker(slot: Slot) -> str:
    """A Date is compared in the parameter's own zone, so that must be the session's."""
    if has_zone(slot.value.value):
        return f"fromUnixTimestamp64Micro({{p{slot.position}:Int64}})"
    return _marker(slot)


class ClickHouseDriver(HostClientDriver[ClickHouseConnection]):
    metadata = DriverMetadata(
        "ClickHouse",
        "warehouses",
        "adapter",
        module="clickhouse_connect",
        extra="clickhouse",
        limits=(
            "A query cannot have a `format` clause.",
            "A run is never complete for a user who is locked to `skip_unavailable_shards`, or to "
            "an `overflow_mode` other than `throw`.",
            "Such a setting inside a view or a table's definition is not seen.",
            "Inside an array, a map or a tuple, the client gives a String that is not UTF-8 as "
            "hexadecimal digits.",
        ),
    )
    client = ClickHouseClient
    schema_is = "database"
    dialect = Dialect(
        syntax=_SYNTAX,
        marker=_marker,
        is_numbered=True,
        own_markers=r"\{\s*+\w++\s*+:[^{}]*+\}",
    )
    reads = ("select", "with", "show", "describe", "desc", "explain")
    writes = frozenset({"into"})

    def dialect_for(self, connection: ClickHouseConnection) -> Dialect:
        return replace(self.dialect, marker=_zoned_marker) if connection.time_zone else self.dialect
