"""Connections to warehouses. Each has its own credentials, and never uses the machine's."""

from typing import Annotated, Any, Literal

from pydantic import Field, SecretStr

from headrace_shared.models.base import Port, ShortText, explained
from headrace_shared.models.connections.base import (
    DefaultSchema,
    RemoteConnection,
    TcpPort,
    TunnelledConnection,
    User,
)
from headrace_shared.models.connections.hosts import Host
from headrace_shared.models.connections.plaintext import PlaintextRule
from headrace_shared.models.connections.sql import (
    HostConnection,
    Login,
    ReadablePasswordConnection,
    ServerConnection,
    TlsServerConnection,
)
from headrace_shared.models.connections.stores import DirectTlsConnection, DirectTlsMode
from headrace_shared.models.connections.urls import host_of, is_plain_http

Endpoint = Annotated[
    str,
    Field(pattern=r"^https?://[A-Za-z0-9_.:\[\]-]+/?$", max_length=1024),
    explained("Give a URL with no path, such as https://private.example"),
]


class ClickHouseConnection(TunnelledConnection, DirectTlsConnection, ReadablePasswordConnection):
    type: Literal["clickhouse"]
    port: Port = 8123
    """The HTTP port, or with TLS the HTTPS one (usually 8443). Not the native protocol's 9000."""
    user: User = "default"


class VerticaConnection(TlsServerConnection):
    type: Literal["vertica"]
    port: TcpPort = 5433
    user: User


class ExasolConnection(DirectTlsConnection, ReadablePasswordConnection):
    type: Literal["exasol"]
    port: TcpPort = 8563
    database: ShortText | None = None
    """The schema for unqualified table names."""
    user: User
    tls: DirectTlsMode = "require"
    """`require` encrypts. `verify-full` also checks the server's certificate and its name."""


class SnowflakeConnection(ServerConnection):
    type: Literal["snowflake"]
    host: Host
    """The account's host, such as myorg-myaccount.snowflakecomputing.com."""
    port: Port = 443
    """The HTTPS port."""
    user: User
    password: SecretStr | None = None
    """A password or a programmatic access token."""
    private_key: SecretStr | None = None
    """The user's private key, as PEM with no passphrase. It is used instead of `password`."""
    warehouse: ShortText | None = None
    """The warehouse that queries use. By default, the user's."""
    role: ShortText | None = None
    """The role that queries use. By default, the user's."""
    default_schema: DefaultSchema = None
    connect_timeout_seconds: float = Field(30, gt=0, le=600)
    """How long the login may take."""

    def _replaced_by(self, login: Login) -> dict[str, Any]:
        """The key would be used instead of the member's password."""
        return super()._replaced_by(login) | ({"private_key": None} if login.password else {})


class DatabricksConnection(HostConnection):
    type: Literal["databricks"]
    host: Host
    """The workspace's server hostname."""
    port: Port = 443
    """The HTTPS port."""
    http_path: Annotated[
        str,
        Field(pattern=r"^/?[A-Za-z0-9][A-Za-z0-9_./?=&-]{0,1000}$"),
        explained("Give the path alone, such as /sql/1.0/warehouses/1a2b3c"),
    ]
    """The SQL warehouse's or the cluster's HTTP path."""
    token: SecretStr | None = None
    """An access token. It is sent to every host of a collection that `allowed_hosts` allows."""
    database: ShortText | None = None
    """The catalog."""
    default_schema: DefaultSchema = None
    connect_timeout_seconds: float = Field(60, gt=0, le=600)
    """How long the login may take. A warehouse that has stopped must start first."""


class CloudConnection(PlaintextRule, RemoteConnection):
    endpoint: Endpoint | None = None
    """The URL of a private endpoint to use instead of the public one."""

    tls_advice = "Use an https:// `endpoint`"

    def own_hosts(self) -> list[str]:
        return [host_of(self.endpoint)] if self.endpoint else []


class BigQueryConnection(CloudConnection):
    type: Literal["bigquery"]
    project: ShortText
    """The project that runs the queries and pays for them."""
    service_account_key: SecretStr | None = None
    """The text of a service account's JSON key file."""
    dataset: ShortText | None = None
    """The dataset for unqualified table names: `sales`, or `other-project.sales`."""
    location: ShortText | None = None
    """Where queries run, such as `EU`. By default, that of the tables that a query reads."""
    max_bytes_billed: int | None = Field(None, gt=0, lt=2**63)
    """BigQuery refuses a query that would be billed for more bytes than this."""

    def has_exposed_credential(self) -> bool:
        """The key is not sent, but each request carries a token obtained with it."""
        return is_plain_http(self.endpoint) and bool(self.service_account_key)


class AthenaConnection(CloudConnection):
    type: Literal["athena"]
    region: Annotated[
        str, Field(pattern=r"^[a-z][a-z0-9-]{1,40}[0-9]$"), explained("Give one such as eu-west-1")
    ]
    """The AWS region."""
    access_key_id: ShortText
    """The access key ID of an IAM user or of temporary credentials."""
    secret_access_key: SecretStr | None = None
    """The secret of `access_key_id`."""
    session_token: SecretStr | None = None
    """The session token, for temporary credentials."""
    work_group: ShortText = "primary"
    """The workgroup that runs the queries."""
    output_location: ShortText | None = None
    """Where Athena writes results, as `s3://bucket/folder/`. By default, the workgroup's."""
    catalog: ShortText = "awsdatacatalog"
    """The data catalog."""
    database: ShortText = "default"
    """The database for unqualified table names."""

    def has_exposed_credential(self) -> bool:
        """The secret key only signs requests, and is never sent."""
        return is_plain_http(self.endpoint) and bool(self.session_token)
