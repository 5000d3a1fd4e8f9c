"""Logging in to PostgreSQL, with nothing taken from the environment."""

import asyncio
import ssl
from collections.abc import Mapping
from typing import Any, ClassVar

import asyncpg
from asyncpg.connect_utils import SessionAttribute

from headrace_query_runner.drivers.base import DriverMetadata, HostError, Unreachable
from headrace_query_runner.drivers.network import failures
from headrace_query_runner.drivers.network.server import ServerDriver
from headrace_query_runner.drivers.network.tls import tls_context
from headrace_query_runner.drivers.sql.postgres.cleartext import CleartextAsked, ProofOnly
from headrace_query_runner.drivers.sql.postgres.messages import MAX_VALUES
from headrace_query_runner.drivers.sql.postgres.session import PostgresSession
from headrace_query_runner.query.dialects import POSTGRES
from headrace_query_runner.query.statements import Statement, Value
from headrace_shared.core.errors import Invalid
from headrace_shared.models.connections.sql import TlsServerConnection


class PostgresDriver(ServerDriver[TlsServerConnection]):
    metadata = DriverMetadata("PostgreSQL", "databases", "server")
    dialect = POSTGRES
    reads = ("select", "with", "values", "table", "show", "explain")
    default_user: ClassVar[str] = "postgres"
    max_values: ClassVar[int] = MAX_VALUES
    session_kind: ClassVar[type[PostgresSession]] = PostgresSession

    def prepare(
        self,
        connection: TlsServerConnection,
        query: str | Mapping[str, Any],
        values: Mapping[str, Value],
    ) -> Statement:
        statement = super().prepare(connection, query, values)
        if len(statement.values) > self.max_values:
            cure = (
                "Put a long list alone in `in ({{ name }})`, where it counts as one."
                if self.dialect.binds_arrays
                else "Use shorter lists."
            )
            raise Invalid.at("query", f"It binds more than {self.max_values:,} values. {cure}")
        return statement

    async def dial(self, connection: TlsServerConnection) -> PostgresSession:
        user = connection.user or self.default_user
        try:
            login = await _log_in(connection, user, tls_context(connection))
        except CleartextAsked:
            raise failures.plaintext_refused(connection) from None
        except asyncpg.PostgresError as error:
            raise _refusal(error, connection) from None
        except asyncpg.InterfaceError as error:
            cause = connection.redact(str(error))
            raise HostError("authentication_failed", f"The login failed: {cause}.") from None
        except (asyncpg.InternalClientError, asyncio.InvalidStateError):
            raise failures.wrong_protocol(self.metadata.name) from None
        return self.session_kind(login, connection)


async def _log_in(
    connection: TlsServerConnection, user: str, context: ssl.SSLContext | None
) -> "asyncpg.Connection[Any]":
    password: Any = connection.secrets().get("password", "")
    if connection.withholds_credential_from(connection.host):
        password = ProofOnly(password)
    # Whatever is left as None, asyncpg looks up in PG* variables and in the home folder. Its
    # own `prefer` would send a client certificate from there.
    try:
        return await asyncpg.connect(
            host=connection.host,
            port=connection.port,
            user=user,
            password=password,
            database=connection.database or user,
            ssl=context or False,
            direct_tls=False,
            target_session_attrs=SessionAttribute.any,
            gsslib="gssapi",
            server_settings={"application_name": "headrace"},
            timeout=connection.connect_timeout_seconds,
        )
    except ConnectionError as error:
        if "rejected SSL upgrade" not in str(error):
            raise
        if connection.tls != "prefer":
            raise failures.tls_not_offered() from None
    return await _log_in(connection, user, None)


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
