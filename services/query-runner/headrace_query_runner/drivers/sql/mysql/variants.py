"""Products that speak MySQL's protocol, and what each of them lacks."""

import re
from dataclasses import replace
from typing import ClassVar

import pyarrow as pa
from pymysql.constants import FIELD_TYPE

from headrace_query_runner.drivers.base import DriverMetadata, HostError
from headrace_query_runner.drivers.sql.mysql import literals
from headrace_query_runner.drivers.sql.mysql.client import Field
from headrace_query_runner.drivers.sql.mysql.columns import ResultFormat, column_type, wire_column
from headrace_query_runner.drivers.sql.mysql.driver import IN_UTC, MysqlDriver
from headrace_query_runner.drivers.sql.mysql.session import MysqlSession
from headrace_query_runner.drivers.sql.mysql.zones.choice import ServerZoneChooser
from headrace_query_runner.drivers.values.wire_rows import WireColumn
from headrace_query_runner.query.zone_names import iana_name
from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import Code, Warn
from headrace_shared.models.results import ColumnType
from headrace_shared.sql.binding.dialects import MYSQL
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.binding.statements import Statement
from headrace_shared.sql.binding.systems import STARROCKS
from headrace_shared.sql.read_only_guard import refusal

_NO_READ_ONLY = (
    "It has no read-only session. Headrace refuses a query with a write keyword, but cannot "
    "see into a function, so connect as a user who may only read."
)
# In these products `privileges` is empty, and only the tables that the user can see are listed.
_TABLES = """
select if(table_schema = database(), table_name, concat(table_schema, '.', table_name)),
  column_name, data_type, column_type
from information_schema.columns
where table_schema = coalesce(nullif(database(), ''), table_schema)
  and lower(table_schema) not in ('information_schema', 'performance_schema', 'metrics_schema',
    'mysql', 'sys', 'memsql', 'cluster', '_statistics_')
order by table_schema, table_name, ordinal_position
"""

# A number ends before a letter, as in `1e0into`. A word after a dot is a name.
_TOKEN = re.compile(r"\d+\.?\d*(?:e[-+]?\d+)?|\.[^\W\d]\w*+|(?:insert|replace)\s*+\(|[\w$]++")
_WRITES = {"insert", "replace", "update", "delete", "into", "nextval", "setval"}
_CODE_IN_A_COMMENT = re.compile(r"/\*[a-z]?!", re.IGNORECASE)
_ESCAPED_QUOTE = re.compile(r"""(?<!\\)\\(?:\\\\)*+['"]""")


class MariadbDriver(MysqlDriver):
    metadata = replace(MysqlDriver.metadata, name="MariaDB", verified="server", runs_on="mysql")


class _ClusterSession(MysqlSession):
    tables_sql = _TABLES
    has_cursors = False
    identity_sql: ClassVar[str] = "select connection_id()"
    """Gives the id that `kill` takes. The one in the handshake may be truncated, or per node."""

    async def set_up(self) -> None:
        await super().set_up()
        (identity,) = await self.own_rows(Statement(self.identity_sql))
        self.kill_sql = "kill connection " + " ".join(str(int(part)) for part in identity)


class _PlainSession(_ClusterSession):
    """Sends only plain SQL: no character set on a literal, and no timeout."""

    def limits(self, timeout_seconds: float, rows_wanted: int) -> str:
        return f"set sql_select_limit = {rows_wanted}"

    async def set_up(self) -> None:
        await super().set_up()
        ((mode,),) = await self.own_rows(Statement("select @@sql_mode"))
        if "NO_BACKSLASH_ESCAPES" in str(mode).upper():
            cause = "The server's sql_mode has NO_BACKSLASH_ESCAPES, which would change values."
            raise HostError("not_ready", f"{cause} Remove it there.")


class _NoReadOnlyDriver(MysqlDriver):
    """The server has no read-only session, so this refuses writes and text that could hide one."""

    def check(self, statement: SqlStatement) -> None:
        super().check(statement)
        sql, syntax = statement.query, self.dialect.syntax
        if _CODE_IN_A_COMMENT.search(sql):
            raise refusal("The server would run the text in /*! */. Write it outside the comment.")
        if _ESCAPED_QUOTE.search(sql):  # where such a string ends depends on the sql_mode
            raise Invalid.at("query", "Write a quote inside a string twice, not after a backslash.")
        for token in _TOKEN.findall(syntax.outline(sql).lower()):
            if token in _WRITES:
                advice = "If that is a name, put it in backticks."
                raise refusal(f"A query only reads, so it cannot contain `{token}`. {advice}")


class _TidbSession(_ClusterSession):
    settings = ("set names utf8mb4, autocommit = 0",)


class TidbDriver(_NoReadOnlyDriver):
    metadata = DriverMetadata(
        "TiDB",
        "databases",
        "protocol",
        runs_on="mysql",
        limits=(IN_UTC, _NO_READ_ONLY, "It needs TiDB 6.1 or later."),
    )
    session_class = _TidbSession


class _SinglestoreSession(_PlainSession):
    """Setting `time_zone` does nothing there, so a timestamp is not known to be in UTC."""

    settings = ("set autocommit = 0",)
    identity_sql = "select connection_id(), aggregator_id()"
    zone_chooser = ServerZoneChooser

    def sql_for(self, statement: Statement) -> str:
        return literals.with_literals(statement, MYSQL.syntax, literals.plain("datetime(6)"))

    def column(self, field: Field, form: ResultFormat) -> WireColumn:
        if field.type_code != FIELD_TYPE.TIMESTAMP:
            return wire_column(field, form)
        readings = wire_column(field._replace(type_code=FIELD_TYPE.DATETIME), form)
        named = self._connection.named_time_zone
        if named is None or str(form.clock) == iana_name(named):
            return readings

        def convert(cells: pa.Array, warn: Warn) -> pa.Array:
            warn(Code.TWO_READINGS, f"is in the server's time zone, not in {named}")
            return readings.convert(cells, warn)

        return replace(readings, convert=convert)

    def listed_type(self, native_type: str) -> ColumnType:
        kind = column_type(native_type)
        return "timestamp" if kind == "timestamptz" else kind


class SinglestoreDriver(_NoReadOnlyDriver):
    metadata = DriverMetadata(
        "SingleStore",
        "databases",
        "protocol",
        runs_on="mysql",
        limits=(
            _NO_READ_ONLY,
            "A session cannot choose its time zone. A `timestamp` column arrives with no zone, in "
            "the server's zone, and a query that depends on another `time_zone` is not complete.",
            "Headrace kills a query at its timeout and sets none on the server, so give the user's "
            "resource pool one in case Headrace dies.",
        ),
    )
    session_class = _SinglestoreSession


class _StarrocksSession(_PlainSession):
    settings = ()
    rounds_floats = False

    def sql_for(self, statement: Statement) -> str:
        return literals.with_literals(statement, STARROCKS.syntax, literals.plain("datetime"))


class StarrocksDriver(_NoReadOnlyDriver):
    metadata = DriverMetadata(
        "StarRocks",
        "warehouses",
        "protocol",
        runs_on="mysql",
        limits=(
            IN_UTC,
            _NO_READ_ONLY,
            "The server's own `query_timeout` stays in force, whatever `timeout_seconds` is.",
            "Give one frontend as the host, not a load balancer: a query is killed by an id that "
            "another frontend may have given to another connection.",
        ),
    )
    dialect = STARROCKS
    session_class = _StarrocksSession
