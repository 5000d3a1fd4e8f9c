"""A connection to Kafka."""

import base64
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from headrace_shared.models.base import Model, ShortText, explained, is_empty, is_none
from headrace_shared.models.connections.base import (
    BaseConnection,
    CaCertificate,
    Certificates,
)
from headrace_shared.models.connections.hosts import is_loopback
from headrace_shared.models.connections.plaintext import PlaintextRule
from headrace_shared.models.connections.urls import BaseUrl, host_of, is_plain_http

REGISTRY_PASSWORD = "schema_registry.password"

_SERVER = re.compile(
    r"(?:(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|\[[0-9A-Fa-f:.]+\])(?::(\d{1,5}))?", re.A
)
_OAUTH_FIELDS = (
    *("token_url", "client_id", "client_secret"),
    *("scope", "token_ca_certificate", "sasl_extensions"),
)


def _server_list(text: str) -> str:
    for server in text.split(","):
        match = _SERVER.fullmatch(server.strip())
        if not match or not 0 < int(match[1] or 1) < 2**16:
            raise ValueError("Give `host:port` with no scheme, and commas between several")
    return text


def _not_reserved(name: str) -> str:
    if name == "auth":
        raise ValueError("`auth` carries the token, and is not an extension. Remove it")
    return name


_ExtensionName = Annotated[
    str,
    Field(pattern=r"^[A-Za-z]{1,256}$"),
    explained("An extension's name is letters only"),
    AfterValidator(_not_reserved),
]
_ExtensionValue = Annotated[
    str,
    Field(pattern=r"^[ -~]{1,1024}$"),
    explained("An extension's value is text of 1 to 1,024 printable ASCII characters"),
]


class SchemaRegistry(Model):
    """A registry with Confluent's API."""

    url: BaseUrl
    """The base URL, such as `https://registry.example:8081`."""
    user: ShortText | None = None
    """The user for basic authentication, or an API key."""
    password: SecretStr | None = None
    """That user's password, or the API key's secret."""
    ca_certificate: CaCertificate = None

    @model_validator(mode="after")
    def _has_a_user_for_its_password(self) -> Self:
        if self.password and not self.user:
            raise ValueError("`password` needs a `user`. Give one, or set `password` to null")
        return self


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
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    """How to log in: OAUTHBEARER with a token from `token_url`, the others with `user` and
    `password`."""
    user: ShortText | None = None
    """The SASL user name."""
    password: SecretStr | None = None
    """The SASL password."""
    token_url: BaseUrl | None = Field(None, exclude_if=is_none)
    """For OAUTHBEARER, the OAuth token endpoint that takes the client credentials."""
    client_id: ShortText | None = Field(None, exclude_if=is_none)
    """For OAUTHBEARER, the OAuth client's id."""
    client_secret: SecretStr | None = Field(None, exclude_if=is_none)
    """For OAUTHBEARER, the OAuth client's secret."""
    scope: ShortText | None = Field(None, exclude_if=is_none)
    """For OAUTHBEARER, the scopes to ask for, separated by spaces."""
    token_ca_certificate: Certificates | None = Field(None, exclude_if=is_none)
    """The CA that signed the certificate of `token_url`, as PEM. By default, the system's."""
    sasl_extensions: dict[_ExtensionName, _ExtensionValue] | None = Field(
        None, max_length=100, exclude_if=is_empty
    )
    """For OAUTHBEARER, values to send with the token, such as Confluent Cloud's `logicalCluster`
    and `identityPoolId`."""
    schema_registry: SchemaRegistry | None = Field(None, exclude_if=is_none)
    """Where the schemas of Avro, Protobuf and JSON Schema messages are."""
    connect_timeout_seconds: float = Field(10, gt=0, le=600)
    """How long a broker may take to accept a connection."""

    def secrets(self) -> dict[str, str]:
        password = self.schema_registry and self.schema_registry.password
        nested = {REGISTRY_PASSWORD: password.get_secret_value()} if password else {}
        return super().secrets() | nested

    def without_secrets(self) -> dict[str, Any]:
        body = super().without_secrets()
        body.get("schema_registry", {}).pop("password", None)
        return body

    def with_secrets(self) -> dict[str, Any]:
        body = super().with_secrets()
        if self.schema_registry and "password" in self.schema_registry.model_fields_set:
            body["schema_registry"]["password"] = self.secrets().get(REGISTRY_PASSWORD)
        return body

    def sensitive_texts(self) -> list[str]:
        """With the registry's login as basic authentication sends it."""
        texts = super().sensitive_texts()
        if self.schema_registry and (password := self.secrets().get(REGISTRY_PASSWORD)):
            login = f"{self.schema_registry.user}:{password}"
            texts.append(base64.b64encode(login.encode()).decode())
        return texts

    def urls_of_secrets(self) -> dict[str, tuple[str, str]]:
        """For each secret that goes to an HTTP server, the field that has its URL, and the URL."""
        urls = {}
        if self.schema_registry and self.schema_registry.password:
            urls[REGISTRY_PASSWORD] = "schema_registry.url", self.schema_registry.url
        if self.token_url and self.client_secret:
            urls["client_secret"] = "token_url", self.token_url
        return urls

    def exposing_url_fields(self) -> list[str]:
        """The fields whose URL takes a secret to another machine over http://."""
        urls = self.urls_of_secrets().values()
        return [name for name, url in urls if is_plain_http(url) and not is_loopback(host_of(url))]

    def has_exposed_credential(self) -> bool:
        """Towards the brokers. `exposing_url_fields` covers the HTTP servers."""
        readable = {"PLAIN": self.password, "OAUTHBEARER": self.client_secret}
        return bool(readable.get(self.sasl_mechanism or "")) and not self.tls

    def own_hosts(self) -> list[str]:
        return [re.sub(r":\d+$", "", each.strip()) for each in self.bootstrap_servers.split(",")]

    def may_leave_loopback(self) -> bool:
        return True  # a cluster may announce any broker

    def relies_on_plaintext(self) -> bool:
        over_http = self.allow_plaintext and bool(self.exposing_url_fields())
        return over_http or super().relies_on_plaintext()

    def plaintext_refusal(self, advice: str | None = None) -> str:
        or_scram = ", use SCRAM" if self.sasl_mechanism == "PLAIN" else ""
        return super().plaintext_refusal(advice or f"Set `tls` to true{or_scram}")

    @model_validator(mode="after")
    def _sends_no_secret_over_http(self) -> Self:
        if not self.allow_plaintext and (fields := self.exposing_url_fields()):
            raise ValueError(self.plaintext_refusal(f"Use https:// in `{fields[0]}`"))
        return self

    @model_validator(mode="after")
    def _has_no_unused_field(self) -> Self:
        if (self.ca_certificate or self.client_certificate) and not self.tls:
            raise ValueError("Certificates are used only over TLS. Set `tls` to true")
        if self.sasl_mechanism == "OAUTHBEARER":
            if not (self.token_url and self.client_id):
                raise ValueError("OAUTHBEARER needs `token_url`, `client_id` and `client_secret`")
            if self.user or self.password:
                raise ValueError("OAUTHBEARER takes no `user` or `password`. Set both to null")
        elif unused := [name for name in _OAUTH_FIELDS if getattr(self, name)]:
            raise ValueError(
                f"Only the `sasl_mechanism` OAUTHBEARER takes `{unused[0]}`. Set it to null"
            )
        elif (self.sasl_mechanism is None) != (self.user is None):
            raise ValueError("Give both `sasl_mechanism` and `user`, or neither")
        return self
