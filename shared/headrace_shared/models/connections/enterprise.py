"""Connections to SQL Server, Oracle and Db2."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from headrace_shared.models.base import Port, ShortText, explained
from headrace_shared.models.connections.base import User
from headrace_shared.models.connections.hosts import Host
from headrace_shared.models.connections.sql import ReadablePasswordConnection
from headrace_shared.models.connections.stores import DirectTlsConnection, DirectTlsMode

TnsAlias = Annotated[
    str,
    Field(pattern=r"^[A-Za-z0-9_.-]{1,255}$"),
    explained("Give a name from tnsnames.ora. For host:port/service, set `host` and `database`"),
]


class SqlServerConnection(ReadablePasswordConnection):
    type: Literal["sqlserver"]
    port: Port = 1433
    """The TCP port. For a named instance, give that instance's port."""
    user: ShortText
    """A SQL Server login. Prefer a read-only one."""
    tls: DirectTlsMode = "require"
    """`verify-full` also checks the server's certificate against the system's CAs. With
    `disable`, TLS is used only if the server requires it."""

    def verifies_server(self) -> bool:
        return self.tls == "verify-full"


class OracleConnection(DirectTlsConnection):
    type: Literal["oracle"]
    host: Host | None = None  # type: ignore[assignment]
    """The host. With `port` and `database` it forms the Easy Connect address host:port/service."""
    port: Port = 1521
    """The listener's port."""
    database: ShortText | None = None
    """The service name."""
    user: User
    tns_alias: TnsAlias | None = None
    """An entry in tnsnames.ora, in the Headrace server's `TNS_ADMIN` folder. It replaces `host`,
    `port` and `database`, and cannot be used with a collection."""

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if not self.tns_alias and not (self.host and self.database):
            raise ValueError("Give `host` and the service name as `database`, or `tns_alias`")
        if self.tns_alias and (self.host or self.database or self.tls != "disable"):
            raise ValueError("A `tns_alias` sets the host, the service and TLS. Leave those out")
        return self


class Db2Connection(DirectTlsConnection, ReadablePasswordConnection):
    type: Literal["db2"]
    port: Port = 50000
    """The TCP port. Db2 uses a separate port for TLS."""
    database: ShortText
    """The database that queries run in."""
    user: User
    tls: Literal["disable", "verify-full"] = "disable"
    """`verify-full` encrypts, and checks the server's certificate and its name."""
