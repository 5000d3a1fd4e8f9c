"""Connections to HTTP APIs."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from headrace_shared.models.base import ShortText, explained
from headrace_shared.models.connections.base import (
    BaseConnection,
    CaCertificate,
    RemoteConnection,
    TunnelledConnection,
)
from headrace_shared.models.connections.plaintext import HttpPlaintextRule
from headrace_shared.models.connections.urls import BaseUrl, HeaderSecret, host_of, is_plain_http

# These frame a request, or ask a proxy or a framework to treat it as another.
_RESERVED_HEADERS = {
    *("host", "connection", "content-length", "transfer-encoding", "upgrade", "expect"),
    *("x-http-method", "x-http-method-override", "x-method-override"),
    *("x-original-url", "x-rewrite-url", "x-forwarded-host", "accept-encoding"),
}
# These only describe the request, so they are not credentials, and rows may contain them.
_DESCRIPTIVE_HEADER = re.compile(
    r"(?i)accept(-.*)?|cache-control|content-type|origin|referer|user-agent|.*-version"
    r"|.*-(tenant|org|organi[sz]ation|workspace|project)(-?id)?|.*-account-?id"
)
_HEADER_VALUE = re.compile(r"[ -~]{0,8192}")
# Hiding a value such as `1` or `true` would garble every message, and show what it is.
SHORTEST_HIDDEN_HEADER = 6


def _unreserved(name: str) -> str:
    if name.lower() in _RESERVED_HEADERS:
        raise ValueError("This header decides where a request goes, or how. Remove it")
    return name


def _one_line(value: SecretStr) -> SecretStr:
    if not _HEADER_VALUE.fullmatch(value.get_secret_value()):
        raise ValueError("A header's value is one line of up to 8,192 printable ASCII characters")
    return value


HeaderName = Annotated[
    str,
    Field(pattern=r"^[A-Za-z0-9_.-]{1,256}$"),
    explained("A header's name is letters, digits and '-'"),
    AfterValidator(_unreserved),
]
HeaderValue = Annotated[SecretStr, AfterValidator(_one_line)]


class WebConnection(HttpPlaintextRule, RemoteConnection):
    url: BaseUrl
    """The base URL. Queries, next-page links and redirects must stay under it."""
    token: HeaderSecret = None
    """Sent as `Authorization: Bearer TOKEN`, unless `token_header` is set."""
    token_header: HeaderName | None = None
    """A header in which to send the token with no prefix, such as `X-Api-Key`."""
    user: ShortText | None = None
    """The user for basic authentication."""
    password: SecretStr | None = None
    """The password for basic authentication."""
    headers: dict[HeaderName, HeaderValue | None] | None = Field(None, max_length=100)
    """Headers to send with each request. Their values are secrets: a save keeps any that it
    omits, and null clears one."""
    ca_certificate: CaCertificate = None

    @classmethod
    def secret_fields(cls) -> set[str]:
        return super().secret_fields() | {"headers"}

    def header_values(self) -> dict[str, str]:
        given = (self.headers or {}).items()
        return {name: value.get_secret_value() for name, value in given if value is not None}

    def secrets(self) -> dict[str, str]:
        headers = {f"headers.{name}": value for name, value in self.header_values().items()}
        return super().secrets() | headers

    def with_secrets(self) -> dict[str, Any]:
        body = super().with_secrets()
        if self.headers is not None:
            body["headers"] = dict.fromkeys(self.headers) | self.header_values()
        return body

    def sensitive_texts(self) -> list[str]:
        """Parts too: of `ApiKey abc` or `session=abc; a=b`, a server may quote only `abc`."""
        login = super().secrets()
        texts = [*login.values(), login.get("token", "").rpartition(" ")[2]]
        for value in self._credential_headers():
            parts = [value, value.rpartition(" ")[2], *re.findall(r"=([^;]+)", value)]
            texts += [part for part in parts if len(part) >= SHORTEST_HIDDEN_HEADER]
        return [text for text in texts if text]

    def has_exposed_credential(self) -> bool:
        return is_plain_http(self.url) and bool(super().secrets() or self._credential_headers())

    def own_hosts(self) -> list[str]:
        return [host_of(self.url)]

    def _credential_headers(self) -> list[str]:
        given = self.header_values().items()
        return [value.strip() for name, value in given if not _DESCRIPTIVE_HEADER.fullmatch(name)]

    @model_validator(mode="after")
    def _logs_in_one_way(self) -> Self:
        token_header = (self.token_header or "authorization").lower()
        if self.password and not self.user:
            raise ValueError("`password` needs a `user`. Give one, or set `password` to null")
        if self.user and self.token and token_header == "authorization":
            raise ValueError("Log in with `user` or with `token`. Set the other to null")
        names = [name.lower() for name in self.header_values()]
        if len(set(names)) < len(names):
            raise ValueError("A name is in `headers` twice. Upper and lower case are the same")
        if (self.token and token_header in names) or (self.user and "authorization" in names):
            raise ValueError("`token` or `user` sets one of the `headers` too. Set one to null")
        return self


class RestConnection(TunnelledConnection, WebConnection):
    type: Literal["rest"]
    post_paths: list[ShortText] = Field([], max_length=1000)
    """The paths where POST is read-only, as globs: `search`, `reports/*/query`. For other paths,
    a query can only use GET."""
    probe_path: ShortText | None = None
    """The path that a probe requests, such as `me`. By default, the base URL."""


class GraphqlConnection(TunnelledConnection, WebConnection):
    type: Literal["graphql"]
    url: BaseUrl
    """The endpoint, such as `https://api.example/graphql`."""


class OpenSearchConnection(TunnelledConnection, WebConnection):
    type: Literal["opensearch", "elasticsearch"]


class PrometheusConnection(TunnelledConnection, WebConnection):
    type: Literal["prometheus"]


class TidepoolConnection(HttpPlaintextRule, BaseConnection):
    type: Literal["tidepool"]
    url: BaseUrl
    """The server's URL, such as `https://live.example`. Redirects are not followed."""
    token: HeaderSecret = None
    """An ingest or admin token, if the server requires one for writes."""
    read_token: HeaderSecret = None
    """A read token, if the server has a separate one. It is used only to describe tables."""

    def has_exposed_credential(self) -> bool:
        return is_plain_http(self.url) and bool(self.secrets())

    def own_hosts(self) -> list[str]:
        return [host_of(self.url)]
