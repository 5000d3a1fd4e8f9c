"""A connection to Kafka."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from headrace_shared.models.base import Model, ShortText, is_none
from headrace_shared.models.connections.base import (
    BaseConnection,
    CaCertificate,
    Certificates,
)
from headrace_shared.models.connections.plaintext import PlaintextRule
from headrace_shared.models.connections.urls import BaseUrl

_SERVER = re.compile(
    r"(?:(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|\[[0-9A-Fa-f:.]+\])(?::(\d{1,5}))?", re.A
)


def _server_list(text: str) -> str:
    for server in text.split(","):
        match = _SERVER.fullmatch(server.strip())
        if not match or not 0 < int(match[1] or 1) < 2**16:
            raise ValueError("Give `host:port` with no scheme, and commas between several")
    return text


class SchemaRegistry(Model):
    """A registry with Confluent's API."""

    url: BaseUrl
    user: ShortText | None = None
    """The user for basic authentication, or an API key."""
    password: SecretStr | None = None
    """That user's password, or the API key's secret."""
    ca_certificate: CaCertificate = None


class KafkaConnection(PlaintextRule, BaseConnection):
    type: Literal["kafka"]
    bootstrap_servers: Annotated[ShortText, AfterValidator(_server_list)]
    """The brokers to contact first, as `host:port`, separated by commas."""
    tls: bool = False
    """Encrypt the connection, and check each broker's certificate and host name."""
    ca_certificate: Certificates | None = None
    """The CA that signed the brokers' certificates, as PEM. By default, the system's."""
    client_certificate: Certificates | None = None
    """A client certificate as PEM, for brokers that require one."""
    client_key: SecretStr | None = None
    """The client certificate's private key, as PEM with no passphrase."""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    """How to log in with `user` and `password`."""
    user: ShortText | None = None
    """The SASL user name."""
    password: SecretStr | None = None
    """The SASL password."""
    schema_registry: SchemaRegistry | None = Field(None, exclude_if=is_none)
    """Where the schemas of Avro, Protobuf and JSON Schema messages are."""
    connect_timeout_seconds: float = Field(10, gt=0, le=600)
    """How long a broker may take to accept a connection."""

    tls_advice = "Set `tls` to true, use SCRAM"

    def has_exposed_credential(self) -> bool:
        return self.sasl_mechanism == "PLAIN" and bool(self.password) and not self.tls

    def own_hosts(self) -> list[str]:
        return [re.sub(r":\d+$", "", each.strip()) for each in self.bootstrap_servers.split(",")]

    def may_leave_loopback(self) -> bool:
        return True  # a cluster may announce any broker

    @model_validator(mode="after")
    def _has_no_unused_field(self) -> Self:
        if (self.ca_certificate or self.client_certificate) and not self.tls:
            raise ValueError("Certificates are used only over TLS. Set `tls` to true")
        if (self.sasl_mechanism is None) != (self.user is None):
            raise ValueError("Give both `sasl_mechanism` and `user`, or neither")
        return self
