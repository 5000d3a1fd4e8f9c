"""Connections to Trino, MongoDB and Redis."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from headrace_shared.models.base import Label, Port, ShortText
from headrace_shared.models.connections.base import (
    CaCertificate,
    DefaultSchema,
    TcpPort,
    TunnelledConnection,
)
from headrace_shared.models.connections.sql import ReadablePasswordConnection, ServerConnection

DirectTlsMode = Literal["disable", "require", "verify-full"]


class DirectTlsConnection(ServerConnection):
    """A connection whose protocol cannot negotiate TLS, so it is either on or off."""

    tls: DirectTlsMode = "disable"
    """`require` encrypts. `verify-full` also checks the server's certificate and its name."""
    ca_certificate: CaCertificate = None

    def verifies_server(self) -> bool:
        return self.tls == "verify-full"

    @model_validator(mode="after")
    def _has_no_unused_certificate(self) -> Self:
        if self.ca_certificate and self.tls != "verify-full":
            raise ValueError("`ca_certificate` needs `tls` to be verify-full")
        return self


class TrinoConnection(TunnelledConnection, DirectTlsConnection, ReadablePasswordConnection):
    type: Literal["trino"]
    port: Port = 8080
    """The coordinator's HTTP or HTTPS port."""
    database: ShortText | None = None
    """The catalog."""
    default_schema: DefaultSchema = None

    @model_validator(mode="after")
    def _can_log_in(self) -> Self:
        if self.has_password() and self.tls == "disable":
            raise ValueError("Trino takes a password only over HTTPS. Set `tls` to verify-full")
        if self.default_schema and not self.database:
            raise ValueError("`default_schema` needs its catalog. Give that as `database`")
        return self


class MongoConnection(DirectTlsConnection):
    type: Literal["mongodb"]
    port: TcpPort = 27017
    database: ShortText
    """The database that queries run in."""
    auth_database: ShortText = "admin"
    """The database in which the user is defined."""
    discovery: Literal["none", "replica_set", "srv"] = "none"
    """`none` uses only this server. `replica_set` finds the primary of its replica set. `srv`
    looks up the host as `mongodb+srv://` does, which Atlas needs."""


def _database_number(text: str) -> str:
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise ValueError("Give the database's number, such as 0")
    return text


class RedisConnection(TunnelledConnection, DirectTlsConnection, ReadablePasswordConnection):
    type: Literal["redis"]
    port: TcpPort = 6379
    database: Annotated[Label, AfterValidator(_database_number)] = "0"
    """The database's number."""
