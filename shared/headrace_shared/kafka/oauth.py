"""Tokens for OAUTHBEARER, from an OAuth endpoint by the client credentials grant (RFC 6749)."""

import asyncio
import functools
import math
import ssl
import time
from collections.abc import Awaitable, Callable
from typing import Annotated, NamedTuple
from urllib.parse import quote

import httpx
import msgspec
from aiokafka import errors
from pydantic import SecretStr

from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.net.tls import client_context

RENEW_AFTER = 0.8  # of a token's lifetime, as Kafka's own clients do
ASSUMED_LIFETIME_SECONDS = 60
RETRY_SECONDS = 2  # aiokafka reconnects ten times a second, which an endpoint may punish
MAX_REPLY_BYTES = 2**20

# Nothing else of a refusal is shown, since it may quote the request.
_STANDARD_ERRORS = (
    *("invalid_request", "invalid_client", "invalid_grant"),
    *("unauthorized_client", "unsupported_grant_type", "invalid_scope"),
)


class TokenError(errors.KafkaError):  # type: ignore[misc]
    """A KafkaError, so that aiokafka's consumer treats it as a failed connection."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail


class Token(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(pattern=r"\A[!-~]+\Z")]
    expires_in: Annotated[float, msgspec.Meta(gt=0)] | None = None


class _Refusal(msgspec.Struct):
    error: str


class _Client(NamedTuple):
    token_url: str
    id: str
    secret: SecretStr
    scope: str | None
    ca_certificate: str | None
    timeout_seconds: float


class TokenCache:
    def __init__(
        self, request: Callable[[], Awaitable[Token]], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._request = request
        self._clock = clock
        self._lock = asyncio.Lock()
        self._token = ""
        self._failure = ("", "")
        self._asked_at = self._renew_at = self._expires_at = -math.inf

    async def token(self) -> str:
        """Raises `TokenError`, unless the last token is still valid."""
        async with self._lock:
            if self._clock() >= self._renew_at:
                await self._renew()
            if self._clock() >= self._expires_at:
                raise TokenError(*self._failure)
            return self._token

    def note_refused(self) -> None:
        """A broker may take a new token, as after its keys were rotated."""
        self._renew_at = min(self._renew_at, self._asked_at + RETRY_SECONDS)

    async def _renew(self) -> None:
        asked_at = self._clock()
        try:
            token = await self._request()
        except TokenError as error:
            self._failure = error.code, error.detail
            self._renew_at = self._clock() + RETRY_SECONDS
        else:
            seconds = token.expires_in or ASSUMED_LIFETIME_SECONDS
            self._token, self._asked_at = token.access_token, asked_at
            self._renew_at, self._expires_at = asked_at + RENEW_AFTER * seconds, asked_at + seconds
            self._failure = "token_unreachable", "The token had expired by the time it arrived."


def tokens_for(connection: KafkaConnection) -> TokenCache:
    """All connections of this process with the same client share their tokens."""
    assert connection.token_url and connection.client_id and connection.client_secret
    return _cache_for(
        _Client(
            connection.token_url,
            connection.client_id,
            connection.client_secret,
            connection.scope,
            connection.token_ca_certificate,
            connection.connect_timeout_seconds,
        )
    )


@functools.lru_cache(maxsize=1000)
def _cache_for(client: _Client) -> TokenCache:
    return TokenCache(functools.partial(_request_token, client))


async def _request_token(client: _Client) -> Token:
    try:
        async with asyncio.timeout(client.timeout_seconds):
            status, body = await _post(client)
    except (httpx.HTTPError, OSError) as error:
        raise _connection_error(error) from None
    if status in (408, 429) or status >= 500:
        detail = f"The token endpoint is not working (status {status}). No broker was asked."
        raise TokenError("token_unreachable", detail)
    if status != 200:
        raise TokenError(
            "token_refused",
            f"The token endpoint gave no token ({_reason(status, body)}). Check `token_url`, "
            "`client_id`, `client_secret` and `scope`.",
        )
    try:
        return msgspec.json.decode(body, type=Token, strict=False)  # some quote `expires_in`
    except (ValueError, RecursionError):
        detail = "The reply from `token_url` has no usable `access_token`. Check that URL."
        raise TokenError("token_refused", detail) from None


async def _post(client: _Client) -> tuple[int, bytes]:
    """Follows no redirect, and takes no proxy from the environment."""
    context = await asyncio.to_thread(client_context, client.ca_certificate, None, None)
    form = {"grant_type": "client_credentials"} | ({"scope": client.scope} if client.scope else {})
    login = quote(client.id, safe=""), quote(client.secret.get_secret_value(), safe="")
    headers = {"Accept": "application/json", "Accept-Encoding": "identity"}
    body = b""
    async with (
        httpx.AsyncClient(verify=context, trust_env=False, timeout=None, auth=login) as http,
        http.stream("POST", client.token_url, data=form, headers=headers) as reply,
    ):
        async for part in reply.aiter_raw():
            if len(body := body + part) > MAX_REPLY_BYTES:
                return reply.status_code, b""
    return reply.status_code, body


def _connection_error(error: BaseException) -> TokenError:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if cause:
        return TokenError(
            "tls_failed",
            "The token endpoint's certificate is not trusted. Check `token_ca_certificate`, and "
            "that the certificate names the host of `token_url`.",
        )
    return TokenError("token_unreachable", "The token endpoint did not answer. Check `token_url`.")


def _reason(status: int, body: bytes) -> str:
    try:
        code = msgspec.json.decode(body, type=_Refusal).error
    except (ValueError, RecursionError):
        code = None
    return f"status {status}, {code}" if code in _STANDARD_ERRORS else f"status {status}"
