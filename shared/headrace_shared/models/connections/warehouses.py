"""Connections to warehouses. Each holds its own credentials: none comes from the machine."""

from typing import Annotated, Literal

from pydantic import Field, SecretStr

from headrace_shared.models.base import ShortText, explained
from headrace_shared.models.connections.base import RemoteConnection
from headrace_shared.models.connections.hosts import Host
from headrace_shared.models.connections.plaintext import PlaintextRule
from headrace_shared.models.connections.sql import (
    HostConnection,
    ReadablePasswordConnection,
    ServerConnection,
    TlsServerConnection,
)
from headrace_shared.models.connections.stores import DirectTlsConnection, DirectTlsMode
from headrace_shared.models.connections.urls import host_of, is_plain_http
from headrace_shared.models.sources.collections import Port

Endpoint = Annotated[
    str,
    Field(pattern=r"^https?://[A-Za-z0-9_.:\[\]-]+/?$", max_length=1024),
    explained("Give a URL with no path, such as https://private.example"),
]


class ClickHouseConnection(DirectTlsConnection, ReadablePasswordConnection):
    type: Literal["clickhouse"]
    port: Port = 8123
    """The HTTP port, or with TLS the HTTPS one (usually 8443). Not the native protocol's 9000."""
    user: ShortText = "default"
    """Best one that may only read."""


class VerticaConnection(TlsServerConnection):
    type: Literal["vertica"]
    port: Port = 5433
    """The TCP port."""
    user: ShortText
    """Best one that may only read."""


class ExasolConnection(DirectTlsConnection, ReadablePasswordConnection):
    type: Literal["exasol"]
    port: Port = 8563
    """The TCP port."""
    database: ShortText | None = None
    """The schema of a table that a query names alone."""
    user: ShortText
    """Best one that may only read."""
    tls: DirectTlsMode = "require"
    """`require` encrypts. `verify-full` also checks the server's certificate and its name."""


class SnowflakeConnection(ServerConnection):
    type: Literal["snowflake"]
    host: Host
    """The account's host, such as myorg-myaccount.snowflakecomputing.com."""
    port: Port = 443
    """The HTTPS port."""
    user: ShortText
    """Best one that may only read."""
    password: SecretStr | None = None
    """A password or a programmatic access token."""
    private_key: SecretStr | None = None
    """The user's key, as PEM with no passphrase. It is used in place of `password`."""
    warehouse: ShortText | None = None
    """By default, the user's."""
    role: ShortText | None = None
    """By default, the user's."""
    default_schema: ShortText | None = None
    """The schema of a table that a query names alone."""
    connect_timeout_seconds: float = Field(30, gt=0, le=600)
    """How long the login may take."""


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
    """An access token. It is sent to every host of a collection that `allowed_hosts` admits."""
    database: ShortText | None = None
    """The catalog."""
    default_schema: ShortText | None = None
    """The schema of a table that a query names alone."""
    connect_timeout_seconds: float = Field(60, gt=0, le=600)
    """How long the login may take. A warehouse that has stopped must start first."""


class CloudConnection(PlaintextRule, RemoteConnection):
    endpoint: Endpoint | None = None
    """A private endpoint, in place of the public one."""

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
    """The dataset of a table that a query names alone: `sales`, or `other-project.sales`."""
    location: ShortText | None = None
    """Such as `EU`. By default, that of the tables that a query reads."""
    max_bytes_billed: int | None = Field(None, gt=0, lt=2**63)
    """BigQuery refuses a query that would cost more."""

    def has_exposed_credential(self) -> bool:
        """The key stays here, but each request carries a token that it was traded for."""
        return is_plain_http(self.endpoint) and bool(self.service_account_key)


class AthenaConnection(CloudConnection):
    type: Literal["athena"]
    region: Annotated[
        str, Field(pattern=r"^[a-z][a-z0-9-]{1,40}[0-9]$"), explained("Give one such as eu-west-1")
    ]
    """The AWS region."""
    access_key_id: ShortText
    """Of an IAM user or of temporary credentials."""
    secret_access_key: SecretStr | None = None
    """The secret of `access_key_id`."""
    session_token: SecretStr | None = None
    """For temporary credentials."""
    work_group: ShortText = "primary"
    """The workgroup that runs the queries."""
    output_location: ShortText | None = None
    """Where Athena writes results, as `s3://bucket/folder/`. By default, the workgroup's."""
    catalog: ShortText = "awsdatacatalog"
    """The data catalog."""
    database: ShortText = "default"
    """The database of a table that a query names alone."""

    def has_exposed_credential(self) -> bool:
        """The secret key only signs."""
        return is_plain_http(self.endpoint) and bool(self.session_token)
