"""The MySQL driver."""

from typing import ClassVar

from headrace_query_runner.drivers.base import DriverMetadata, SqlDriver
from headrace_query_runner.drivers.network.driver import HostDriver
from headrace_query_runner.drivers.sql.mysql.client import log_in
from headrace_query_runner.drivers.sql.mysql.session import MysqlSession
from headrace_shared.models.connections.sql import TlsServerConnection
from headrace_shared.sql.binding.dialects import MYSQL
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.read_only_guard import refusal

IN_UTC = "With no `time_zone`, queries run in UTC, so `now()` and `curdate()` are UTC's."


class MysqlDriver(SqlDriver[TlsServerConnection], HostDriver[TlsServerConnection]):
    metadata = DriverMetadata(
        "MySQL",
        "databases",
        "server",
        limits=(
            IN_UTC,
            "A zone with daylight saving needs the server's time zone tables, unless it is the "
            "server's own. Without them, a query that depends on it is not complete.",
        ),
    )
    dialect = MYSQL
    schema_is = "database"
    session_class: ClassVar[type[MysqlSession]] = MysqlSession

    def check(self, statement: SqlStatement) -> None:
        # A read-only session may still write a file. Strings count too, because where one ends
        # depends on the server's sql_mode.
        text = statement.query.lower()
        if "into" in text and ("outfile" in text or "dumpfile" in text):
            raise refusal(
                "A query cannot write a file. If `outfile` or `dumpfile` is only part of a "
                "string, pass that string as a parameter."
            )

    async def dial(self, connection: TlsServerConnection) -> MysqlSession:
        session = self.session_class(await log_in(connection), connection)
        try:
            await session.set_up()
        except BaseException:
            await session.close()
            raise
        return session
