"""The PostgreSQL driver, and the errors of its login."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from typing import ClassVar, cast

import asyncpg

from headrace_query_runner.drivers.base import DriverMetadata, HostError, SqlDriver, Unreachable
from headrace_query_runner.drivers.network import failures
from headrace_query_runner.drivers.network.driver import HostDriver, PooledSession
from headrace_query_runner.drivers.network.tls import tls_context
from headrace_query_runner.drivers.sql.postgres.client import PostgresClient
from headrace_query_runner.drivers.sql.postgres.messages import MAX_VALUES
from headrace_query_runner.drivers.sql.postgres.session import PostgresSession
from headrace_shared.core.errors import Invalid
from headrace_shared.models.connections.sql import TlsServerConnection
from headrace_shared.net.postgres import CleartextRequested, TlsNotOffered, log_in
from headrace_shared.sql.binding.dialects import POSTGRES
from headrace_shared.sql.binding.placeholders import SqlStatement


class PostgresDriver(SqlDriver[TlsServerConnection], HostDriver[TlsServerConnection]):
    metadata = DriverMetadata("PostgreSQL", "databases", "server")
    dialect = POSTGRES
    schema_is = "search_path"
    default_user: ClassVar[str] = "postgres"
    max_values: ClassVar[int] = MAX_VALUES
    session_class: ClassVar[type[PostgresSession]] = PostgresSession

    def check(self, statement: SqlStatement) -> None:
        if len(statement.values) > self.max_values:
            advice = (
                "Put a long list alone in `in ({{ name }})`, where it counts as one."
                if self.dialect.binds_arrays
                else "Use shorter lists."
            )
            raise Invalid.at("query", f"It binds more than {self.max_values:,} values. {advice}")

    def defaults_of(self, connection: TlsServerConnection) -> tuple[str | None, str | None]:
        return connection.user or self.default_user, "public"

    @asynccontextmanager
    async def _lease(
        self, key: Hashable, connection: TlsServerConnection
    ) -> AsyncIterator[PooledSession]:
        """The schemas of one database share its pooled connections."""
        async with super()._lease(key, connection) as leased:
            session = cast(PostgresSession, leased)
            session.schema = connection.member_schema
            yield session
            session.schema = None

    async def dial(self, connection: TlsServerConnection) -> PostgresSession:
        user = connection.user or self.default_user
        try:
            client = PostgresClient(await log_in(connection, user, tls_context(connection)))
        except TlsNotOffered:
            raise failures.tls_not_offered() from None
        except CleartextRequested:
            raise failures.plaintext_refused(connection) from None
        except asyncpg.PostgresError as error:
            raise _refusal(error, connection) from None
        except asyncpg.InterfaceError as error:
            cause = connection.redact(str(error))
            raise HostError("authentication_failed", f"The login failed: {cause}.") from None
        except (asyncpg.InternalClientError, asyncio.InvalidStateError):
            raise failures.wrong_protocol(self.metadata.name) from None
        return self.session_class(client, connection)


def _refusal(error: asyncpg.PostgresError, connection: TlsServerConnection) -> HostError:
    state, message = getattr(error, "sqlstate", ""), str(error)
    if "pg_hba.conf" in message:
        return HostError(
            "authentication_failed",
            "The database's pg_hba.conf has no rule that lets this user in from the Headrace "
            "server. Add one, or check `tls`.",
        )
    # PgBouncer gives all its refusals one state.
    if state.startswith("28") or "authentication failed" in message:
        return failures.authentication_failed()
    if state in ("3D000", "42501") or "no such database" in message:
        return failures.unknown_database()
    if state == "53300":
        return failures.too_many_connections()
    if isinstance(error, asyncpg.ConnectionDoesNotExistError):
        return failures.wrong_protocol("PostgreSQL")
    return Unreachable(
        "not_ready", f"The database refused to connect: {connection.redact(message)}"
    )
