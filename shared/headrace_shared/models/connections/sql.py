"""Connections to SQL databases."""

from abc import abstractmethod
from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from headrace_shared.models.base import ShortText
from headrace_shared.models.connections.base import Certificates, FleetConnection, RemoteConnection
from headrace_shared.models.connections.hosts import AllowedHost, Host, host_pattern
from headrace_shared.models.connections.plaintext import PlaintextRule
from headrace_shared.models.sources.collections import Port

TlsMode = Literal["disable", "prefer", "require", "verify-ca", "verify-full"]


class HostConnection(FleetConnection, RemoteConnection):
    host: Host
    """A name or an IP address that the Headrace server can reach."""
    port: Port
    """The TCP port."""
    database: ShortText | None = None
    """The database that queries run in."""
    allowed_hosts: list[AllowedHost] = []
    """The other hosts that a collection may name: `*.stores.example`, `10.1.0.0/16`, `db2:5433`."""
    connect_timeout_seconds: float = Field(10, gt=0, le=600)
    """How long a host may take to accept a connection and the login."""


class ServerConnection(HostConnection):
    user: ShortText | None = None
    """Best one that may only read."""
    password: SecretStr | None = None
    """It is sent to every host of a collection that `allowed_hosts` admits."""


class ReadablePasswordConnection(PlaintextRule, ServerConnection):
    """To a server that may be sent the password itself."""

    @abstractmethod
    def verifies_server(self) -> bool: ...

    def has_exposed_credential(self) -> bool:
        return bool(self.password) and not self.verifies_server()

    def own_hosts(self) -> list[str]:
        return [self.host]

    def may_leave_loopback(self) -> bool:
        others = map(host_pattern, self.allowed_hosts)
        return super().may_leave_loopback() or not all(each.is_loopback for each in others)


class TlsServerConnection(ReadablePasswordConnection):
    tls: TlsMode = "prefer"
    """`prefer` encrypts where the server can, and `require` always. `verify-ca` also checks who
    signed the server's certificate, and `verify-full` that it names the host."""
    ca_certificate: Certificates | None = None
    """The authority that signed the server's certificate, as PEM. By default, the system's."""
    client_certificate: Certificates | None = None
    """For a server that asks for one, as PEM."""
    client_key: SecretStr | None = None
    """The client certificate's private key, as PEM with no passphrase."""

    sends_only_when_asked = True

    def verifies_server(self) -> bool:
        # Anyone can get a certificate from one of the system's authorities.
        return self.tls == "verify-full" or (self.tls == "verify-ca" and bool(self.ca_certificate))

    @model_validator(mode="after")
    def _has_no_idle_certificate(self) -> Self:
        if self.ca_certificate and not self.tls.startswith("verify"):
            raise ValueError("`ca_certificate` needs `tls` to be verify-ca or verify-full")
        if self.client_certificate and self.tls == "disable":
            raise ValueError("`client_certificate` needs `tls` to be other than disable")
        return self


class PostgresConnection(TlsServerConnection):
    type: Literal["postgres"]
    port: Port = 5432
    """The TCP port."""


class TimescaledbConnection(TlsServerConnection):
    type: Literal["timescaledb"]
    port: Port = 5432
    """The TCP port."""


class GreenplumConnection(TlsServerConnection):
    type: Literal["greenplum"]
    port: Port = 5432
    """The TCP port."""


class YugabytedbConnection(TlsServerConnection):
    type: Literal["yugabytedb"]
    port: Port = 5433
    """The TCP port."""


class CockroachdbConnection(TlsServerConnection):
    type: Literal["cockroachdb"]
    port: Port = 26257
    """The TCP port."""


class RedshiftConnection(TlsServerConnection):
    type: Literal["redshift"]
    port: Port = 5439
    """The TCP port."""


class MysqlConnection(TlsServerConnection):
    type: Literal["mysql"]
    port: Port = 3306
    """The TCP port."""


class MariadbConnection(TlsServerConnection):
    type: Literal["mariadb"]
    port: Port = 3306
    """The TCP port."""


class TidbConnection(TlsServerConnection):
    type: Literal["tidb"]
    port: Port = 4000
    """The TCP port."""


class SinglestoreConnection(TlsServerConnection):
    type: Literal["singlestore"]
    port: Port = 3306
    """The TCP port."""


class StarrocksConnection(TlsServerConnection):
    type: Literal["starrocks"]
    port: Port = 9030
    """The TCP port."""


class SqliteConnection(FleetConnection):
    type: Literal["sqlite"]
    path: ShortText
    """The database file, under the files folder of the Headrace server."""
    allowed_hosts: list[ShortText] = []
    """The other paths that a collection may name, as globs: `stores/*.db`."""
