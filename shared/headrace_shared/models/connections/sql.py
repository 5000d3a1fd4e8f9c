"""Connections to SQL databases."""

from abc import abstractmethod
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, model_validator

from headrace_shared.models.base import Model, ShortText, is_empty
from headrace_shared.models.connections.allow_list import AllowList, validated_as
from headrace_shared.models.connections.base import (
    CaCertificate,
    Certificates,
    FleetConnection,
    RemoteConnection,
    TcpPort,
    TunnelledConnection,
)
from headrace_shared.models.connections.hosts import AllowedHost, Host, host_pattern
from headrace_shared.models.connections.plaintext import PlaintextRule

TlsMode = Literal["disable", "prefer", "require", "verify-ca", "verify-full"]

MAX_LOGINS = 10_000


class Login(Model):
    user: ShortText | None = None
    """The member's user. By default, the connection's."""
    password: SecretStr | None = None
    """The member's password. By default, the connection's."""

    def with_secrets(self) -> dict[str, str | None]:
        """Only the fields that were given, since an omitted one keeps its stored value."""
        password = self.password.get_secret_value() if self.password else None
        fields = {"user": self.user, "password": password}
        return {name: fields[name] for name in sorted(self.model_fields_set)}


class HostConnection(FleetConnection, RemoteConnection):
    host: Host
    """A name or an IP address that the Headrace server can reach."""
    port: TcpPort
    database: ShortText | None = None
    """The database that queries run in."""
    allowed_hosts: Annotated[AllowList, validated_as(list[AllowedHost])] = Field(
        [], validate_default=True
    )
    """The other hosts that a collection may name: `*.stores.example`, `10.1.0.0/16`, `db2:5433`."""
    connect_timeout_seconds: float = Field(10, gt=0, le=600)
    """How long a host may take to accept a connection and the login."""


class ServerConnection(HostConnection):
    user: ShortText | None = None
    """The user to log in as. Prefer a read-only one."""
    password: SecretStr | None = None
    """The password. It is sent to every host of a collection that `allowed_hosts` allows."""
    logins: dict[ShortText, Login | None] | None = Field(
        None, max_length=MAX_LOGINS, exclude_if=is_empty
    )
    """Other logins for a collection's members, by label. The passwords are secrets. A save keeps
    any login, user or password that it omits, and null removes one."""

    @classmethod
    def secret_fields(cls) -> set[str]:
        return super().secret_fields() | {"logins"}

    def secrets(self) -> dict[str, str]:
        return super().secrets() | {
            f"logins.{label}.password": login.password.get_secret_value()
            for label, login in (self.logins or {}).items()
            if login and login.password
        }

    def with_secrets(self) -> dict[str, Any]:
        body = super().with_secrets()
        if self.logins is not None:
            body["logins"] = {
                label: login and login.with_secrets() for label, login in self.logins.items()
            }
        return body

    def has_password(self) -> bool:
        logins = (self.logins or {}).values()
        return bool(self.password) or any(login and login.password for login in logins)

    def with_login_of(self, label: str) -> Self:
        if self.logins is None:
            return self
        login = self.logins.get(label) or Login()
        without_others: dict[str, Any] = {"logins": None, "secrets_set": []}
        return self.model_copy(update=without_others | self._replaced_by(login))

    def _replaced_by(self, login: Login) -> dict[str, Any]:
        return {name: value for name, value in login if value}


class ReadablePasswordConnection(PlaintextRule, ServerConnection):
    """A connection whose protocol can send the password itself to the server."""

    @abstractmethod
    def verifies_server(self) -> bool: ...

    def has_exposed_credential(self) -> bool:
        return self.has_password() and not self.verifies_server()

    def own_hosts(self) -> list[str]:
        return [self.host]

    def may_leave_loopback(self) -> bool:
        others = map(host_pattern, self.allowed_hosts)
        return super().may_leave_loopback() or not all(each.is_loopback for each in others)


class TlsServerConnection(ReadablePasswordConnection):
    tls: TlsMode = "prefer"
    """`prefer` encrypts if the server supports it, and `require` always. `verify-ca` also checks
    who signed the server's certificate, and `verify-full` also checks its host name."""
    ca_certificate: CaCertificate = None
    client_certificate: Certificates | None = None
    """A client certificate as PEM, for a server that requires one."""
    client_key: SecretStr | None = None
    """The client certificate's private key, as PEM with no passphrase."""

    sends_only_when_asked = True

    def verifies_server(self) -> bool:
        # Anyone can get a certificate from one of the system's CAs.
        return self.tls == "verify-full" or (self.tls == "verify-ca" and bool(self.ca_certificate))

    @model_validator(mode="after")
    def _has_no_unused_certificate(self) -> Self:
        if self.ca_certificate and not self.tls.startswith("verify"):
            raise ValueError("`ca_certificate` needs `tls` to be verify-ca or verify-full")
        if self.client_certificate and self.tls == "disable":
            raise ValueError("`client_certificate` needs `tls` to be other than disable")
        return self


class PostgresConnection(TunnelledConnection, TlsServerConnection):
    type: Literal["postgres"]
    port: TcpPort = 5432
    writable: bool = Field(False, exclude_if=is_empty)
    """Makes it a destination for pipelines. Such a connection cannot be queried."""


def takes_no_queries(name: str | None) -> str:
    """Why a writable connection is refused."""
    return (
        f"The connection '{name}' is writable: pipelines write to it, and it takes no queries. "
        "To read its database, use a second connection with a read-only login."
    )


class TimescaledbConnection(TunnelledConnection, TlsServerConnection):
    type: Literal["timescaledb"]
    port: TcpPort = 5432


class GreenplumConnection(TunnelledConnection, TlsServerConnection):
    type: Literal["greenplum"]
    port: TcpPort = 5432


class YugabytedbConnection(TunnelledConnection, TlsServerConnection):
    type: Literal["yugabytedb"]
    port: TcpPort = 5433


class CockroachdbConnection(TunnelledConnection, TlsServerConnection):
    type: Literal["cockroachdb"]
    port: TcpPort = 26257


class RedshiftConnection(TunnelledConnection, TlsServerConnection):
    type: Literal["redshift"]
    port: TcpPort = 5439


class MysqlConnection(TunnelledConnection, TlsServerConnection):
    type: Literal["mysql"]
    port: TcpPort = 3306


class MariadbConnection(TunnelledConnection, TlsServerConnection):
    type: Literal["mariadb"]
    port: TcpPort = 3306


class TidbConnection(TunnelledConnection, TlsServerConnection):
    type: Literal["tidb"]
    port: TcpPort = 4000


class SinglestoreConnection(TunnelledConnection, TlsServerConnection):
    type: Literal["singlestore"]
    port: TcpPort = 3306


class StarrocksConnection(TunnelledConnection, TlsServerConnection):
    type: Literal["starrocks"]
    port: TcpPort = 9030


class SqliteConnection(FleetConnection):
    type: Literal["sqlite"]
    path: ShortText
    """The database file, under the files folder of the Headrace server."""
    allowed_hosts: Annotated[AllowList, validated_as(list[ShortText])] = Field(
        [], validate_default=True
    )
    """The other paths that a collection may name, as globs: `stores/*.db`."""
