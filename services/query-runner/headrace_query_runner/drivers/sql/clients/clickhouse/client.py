"""ClickHouse, through clickhouse-connect over HTTP."""

import asyncio
import re
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import chain, islice
from typing import Any

from headrace_query_runner.drivers.base import DriverMetadata
from headrace_query_runner.drivers.network.failures import (
    authentication_failed,
    connection_lost,
    unknown_database,
)
from headrace_query_runner.drivers.network.tls import unshared_context
from headrace_query_runner.drivers.sql.adapter.client import (
    OWN_QUERY_SECONDS,
    Client,
    Result,
    secret_text,
)
from headrace_query_runner.drivers.sql.adapter.columns import ClientColumn
from headrace_query_runner.drivers.sql.adapter.driver import HostClientDriver
from headrace_query_runner.drivers.sql.clients.clickhouse.columns import (
    client_formats,
    column,
    kind_of,
)
from headrace_query_runner.drivers.sql.clients.clickhouse.dynamic import patch_client
from headrace_query_runner.drivers.sql.clients.clickhouse.parameters import (
    DIALECT,
    ZONED_DIALECT,
    request_for,
)
from headrace_query_runner.drivers.sql.clients.clickhouse.settings import (
    SETTINGS_QUERY,
    Setting,
    locked_setting_notices,
    query_setting_notices,
    safe_settings,
)
from headrace_query_runner.drivers.values.row_collector import table_schemas
from headrace_query_runner.drivers.values.time_zones import reported_zone
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.connections.warehouses import ClickHouseConnection
from headrace_shared.models.results import ColumnType, TableSchema
from headrace_shared.sql.binding.dialects import Dialect
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.read_only_guard import first_word

# The client turns these on for its inserts, but they also change what a query's casts give.
_CLIENTS_OWN_SETTINGS = ("date_time_input_format", "cast_string_to_dynamic_use_inference")
# A materialized view's inner table has a different name on each host.
_COLUMNS = """
    select if(database = currentDatabase(), table, concat(database, '.', table)), name, type
    from system.columns where {} and not startsWith(table, '.inner')
    order by database, table, position
"""
_WITH_TOTALS = re.compile(r"\bwith\s++totals\b(?!\s*+as\s*+\()", re.IGNORECASE)
_TOTALS_LEFT_OUT = Notice(
    Code.MORE_PAGES,
    "ClickHouse does not send the row that `with totals` adds. Use `with rollup` instead.",
)


class ClickHouseClient(Client[ClickHouseConnection]):
    columns_query = _COLUMNS.format("lower(database) not in ('system', 'information_schema')")
    time_zone_query = "select timezone()"
    failures = {
        "AUTHENTICATION_FAILED|REQUIRED_PASSWORD": authentication_failed,
        r"^Stream [\w ]+ \(connection closed by server\)": connection_lost,
    }

    def __init__(self, connection: ClickHouseConnection) -> None:
        super().__init__(connection)
        self._query_id = ""
        self._stream = ExitStack()
        self._tunnel_loop = asyncio.get_running_loop() if connection.tunnel else None

    def open(self) -> Any:
        from clickhouse_connect.driver.exceptions import DatabaseError

        try:
            handle = self._log_in()
        except DatabaseError as error:
            # Only here does it mean the connection's database. A query can name another.
            if "UNKNOWN_DATABASE" in str(error):
                raise unknown_database() from None
            raise
        for name in _CLIENTS_OWN_SETTINGS:
            if handle.get_client_setting(name):
                handle.set_client_setting(name, handle.server_settings[name].value)
        return handle

    def _log_in(self) -> Any:
        import clickhouse_connect
        import urllib3

        connection, context = self.connection, unshared_context(self.connection)
        pools = urllib3.PoolManager(
            maxsize=2, ssl_context=context, cert_reqs=context and context.verify_mode
        )
        if self._tunnel_loop:
            from headrace_query_runner.drivers.sql.clients.clickhouse import tunnel

            tunnel.route_through_tunnel(pools, connection, self._tunnel_loop)
        patch_client()
        clickhouse_connect.common.set_setting("send_os_user", False)
        # A later version of the format adds only a column's zone, and instants are given in UTC.
        clickhouse_connect.common.set_setting("use_protocol_version", False)
        return clickhouse_connect.get_client(
            interface="https" if context else "http",
            host=connection.host,
            port=connection.port,
            username=connection.user,
            password=secret_text(connection.password),
            database=connection.database,
            pool_mgr=pools,
            connect_timeout=self.login_seconds,
            send_receive_timeout=24 * 3600,
            query_retries=0,
            autogenerate_session_id=False,  # a busy session would refuse the cancel
            form_encode_query_params=True,  # a URL has no room for a long list
            show_clickhouse_errors="scrub",  # without the server's address
            tz_mode="aware",
        )

    def session_time_zone(self) -> str:
        return self._settable_time_zone() or self.ask_time_zone()

    def execute(self, statement: SqlStatement, timeout_seconds: int) -> Result:
        sql, values = request_for(statement, is_zoned=bool(self.connection.time_zone))
        settings = self._settings(timeout_seconds)
        types: dict[str, str] = {}
        if first_word(DIALECT.syntax.outline(sql)) in ("select", "with"):
            # Formats must be chosen before the query runs, and an empty result has no columns.
            described = self.handle.query(f"describe ({sql}\n)", values, settings | self._new_id())
            types = {name: native for name, native, *_ in described.result_rows}
        stream = self.handle.query_row_block_stream(
            sql,
            values,
            settings | self._new_id(),
            column_formats={name: client_formats(native) for name, native in types.items()},
        )
        rows = chain.from_iterable(self._stream.enter_context(stream))
        sent = zip(stream.source.column_names, stream.source.column_types, strict=True)
        columns = [
            column(name, native.name) if name in types else ClientColumn(name, kind_of(native.name))
            for name, native in sent
        ] or [column(name, native) for name, native in types.items()]
        return Result(columns, lambda count: list(islice(rows, count)), self._notices(statement))

    def _new_id(self) -> dict[str, str]:
        self._query_id = str(uuid.uuid4())
        return {"query_id": self._query_id}

    def rows(self, sql: str) -> list[Sequence[Any]]:
        return list(self.handle.query(sql, settings=self._settings(OWN_QUERY_SECONDS)).result_rows)

    @cached_property
    def _profile(self) -> dict[str, Setting]:
        """The client's own copy of the user's settings is cut short if one of them is `limit`."""
        ((settings,),) = self.handle.query(SETTINGS_QUERY).result_rows
        return {name: Setting(value, bool(is_locked)) for name, value, is_locked in settings}

    def _settings(self, timeout_seconds: int) -> dict[str, object]:
        """Only settings that this user may change. A read-only user cannot set `readonly`."""
        settings = safe_settings(self._profile)
        if not self._profile["max_execution_time"].is_locked:
            settings["max_execution_time"] = timeout_seconds
        if zone := self._settable_time_zone():
            settings["session_timezone"] = zone
        if self._profile["readonly"].value == "0":
            settings["readonly"] = 2
        return settings

    def _settable_time_zone(self) -> str | None:
        setting = self._profile.get("session_timezone")
        return self.connection.named_time_zone if setting and not setting.is_locked else None

    def _notices(self, statement: SqlStatement) -> list[Notice]:
        notices = locked_setting_notices(self._profile)
        notices += query_setting_notices(statement.query, DIALECT.syntax)
        if _WITH_TOTALS.search(DIALECT.syntax.outline(statement.query)):
            notices.append(_TOTALS_LEFT_OUT)
        named = self.connection.named_time_zone
        if named and reported_zone(named) != reported_zone(self.time_zone):
            text = (
                f"The query ran in {self.time_zone}, not in {named}. That needs ClickHouse 23.6 "
                "or later, and a user who may change `session_timezone`."
            )
            notices.append(Notice(Code.TIME_ZONES_DIFFER, text))
        return notices

    def tables(self) -> list[TableSchema]:
        """A connection that has a database lists no other, which may be another member's."""
        if not self.connection.database:
            return super().tables()
        own = self.rows(_COLUMNS.format("database = currentDatabase()"))
        return table_schemas((table, name, kind_of(native)) for table, name, native in own)

    def kind(self, type_name: str) -> ColumnType:
        return kind_of(type_name)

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


class ClickHouseDriver(HostClientDriver[ClickHouseConnection]):
    metadata = DriverMetadata(
        "ClickHouse",
        "warehouses",
        "engine",
        module="clickhouse_connect",
        extra="clickhouse",
        limits=(
            "It was tested on ClickHouse's own engine (chDB) behind an HTTP adapter, and not on a "
            "ClickHouse server.",
            "A query cannot have a `format` clause.",
            "A run is never complete for a user who is locked to `skip_unavailable_shards`, or to "
            "an `overflow_mode` other than `throw`.",
            "Such a setting inside a view or a table's definition is not seen.",
        ),
    )
    client = ClickHouseClient
    schema_is = "database"
    dialect = DIALECT
    writes = frozenset({"into"})

    def dialect_for(self, connection: ClickHouseConnection) -> Dialect:
        return ZONED_DIALECT if connection.time_zone else DIALECT
