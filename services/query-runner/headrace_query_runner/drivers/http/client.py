"""An HTTP client that sends requests only under its base URL, and keeps no cookies."""

import asyncio
import math
import ssl
import time
from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.http.base_url import path_within, under
from headrace_query_runner.drivers.http.replies import Reply, Request
from headrace_query_runner.drivers.http.tunnel import TunnelledTransport
from headrace_query_runner.drivers.network import failures
from headrace_shared.core.settings import MB
from headrace_shared.models.connections.base import RemoteConnection
from headrace_shared.net.ssh.failures import TunnelError

MAX_REDIRECTS = 5
QUOTED_CHARACTERS = 500

_DEFAULT_HEADERS = {
    "accept": "application/json",
    "accept-encoding": "gzip",
    "user-agent": "headrace",
}

MAX_RETRIES = 6
FIRST_WAIT_SECONDS = 0.25


@dataclass(frozen=True)
class RequestContext:
    """Options for all the requests of one query."""

    deadline: float = math.inf
    """In `time.monotonic` seconds. A retry that would wait past it fails at once."""
    check: Callable[[Request], None] = lambda _: None
    """Called before each request, redirects included. It raises to refuse one."""
    on_reply: Callable[[Reply], None] = lambda _: None
    retried_statuses: tuple[int, ...] = (429,)


_DEFAULT_CONTEXT = RequestContext()


def basic_credentials(user: str, password: str) -> str:
    return b64encode(f"{user}:{password}".encode()).decode()


class WebClient:
    def __init__(
        self,
        base_url: httpx.URL,
        headers: Mapping[str, str],
        tls: ssl.SSLContext,
        connection: RemoteConnection,
        max_reply_mb: int,
    ) -> None:
        self.base_url = base_url
        self.headers = {name.lower(): value.strip() for name, value in headers.items()}
        self._connect_timeout_seconds = seconds = connection.connect_timeout_seconds
        self._transport = (
            TunnelledTransport(connection.tunnel, tls, seconds)
            if connection.tunnel
            else httpx.AsyncHTTPTransport(verify=tls)
        )
        self._max_reply_mb = max_reply_mb

    def url(self, path: str, **query: str | int) -> httpx.URL:
        url = under(self.base_url, path)
        return url.copy_merge_params(query) if query else url

    async def send(self, request: Request, context: RequestContext = _DEFAULT_CONTEXT) -> Reply:
        """Follows redirects and retries when told to. The caller checks any other status."""
        for _ in range(MAX_REDIRECTS + 1):
            if path_within(self.base_url, request.url) is None:
                raise HostError(
                    "outside_base_url",
                    "A redirect or a next page leads outside the connection's base URL, so it was "
                    "not followed. Check that URL's scheme, host and path.",
                )
            context.check(request)
            reply = await self._send_with_retries(request, context)
            if not reply.head.has_redirect_location:
                return reply
            request = replace(request, url=linked(request.url, reply.head.headers["location"]))
            if reply.status == httpx.codes.SEE_OTHER:
                request = replace(request, method="GET", body=None)
        raise HostError("unexpected_reply", f"The server redirected over {MAX_REDIRECTS} times.")

    async def close(self) -> None:
        await self._transport.aclose()

    async def _send_with_retries(self, request: Request, context: RequestContext) -> Reply:
        for retries_made in range(MAX_RETRIES + 1):
            reply = await self._send_once(request)
            context.on_reply(reply)
            asked = reply.head.headers.get("retry-after")
            if not (reply.status in context.retried_statuses or (reply.status == 503 and asked)):
                break
            seconds = wait_seconds(asked, retries_made, datetime.now(UTC))
            if time.monotonic() + seconds >= context.deadline:
                raise HostError(
                    "rate_limited",
                    f"The server answered {reply.status}, and the wait of {seconds:g} seconds is "
                    "more than the query has left. Try later, or raise timeout_seconds.",
                )
            if retries_made < MAX_RETRIES:
                await asyncio.sleep(seconds)
        return reply

    async def _send_once(self, request: Request) -> Reply:
        headers = httpx.Headers(_DEFAULT_HEADERS)
        if request.body is not None:
            headers["content-type"] = "application/json"
        headers.update(request.headers)
        headers.update(self.headers)
        timeout = {"timeout": {"connect": self._connect_timeout_seconds}}
        outgoing = httpx.Request(
            request.method, request.url, headers=headers, content=request.body, extensions=timeout
        )
        try:
            head = await self._transport.handle_async_request(outgoing)
            try:
                return Reply(request, head, await self._body(head))
            finally:
                await head.aclose()
        except TunnelError as error:
            raise failures.tunnel_failure(error) from None
        except httpx.ConnectTimeout:
            raise failures.connect_timeout(self._connect_timeout_seconds) from None
        except httpx.ConnectError as error:
            raise failures.network_failure(failures.socket_error_behind(error)) from None
        except (httpx.RequestError, OSError):
            raise failures.connection_lost() from None

    async def _body(self, head: httpx.Response) -> bytes:
        body = bytearray()
        async for chunk in head.aiter_bytes():
            body += chunk
            if len(body) > self._max_reply_mb * MB:
                raise failures.reply_too_large(self._max_reply_mb)
        return bytes(body)


def linked(page: httpx.URL, link: str) -> httpx.URL:
    try:
        return page.join(link)
    except (httpx.InvalidURL, ValueError):
        raise HostError("unexpected_reply", "The server gave a link that is not a URL.") from None


def failure_of(reply: Reply, reason: str) -> HostError:
    """The error for a status other than success. `reason` must already be redacted."""
    status = f"The server answered {reply.status} {httpx.codes.get_reason_phrase(reply.status)}"
    if reply.status == 401:
        advice = "An admin can enter the credential again."
        return HostError("authentication_failed", f"{status}. {advice}")
    code = {403: "permission_denied", 429: "rate_limited"}.get(reply.status, "query_failed")
    reason = " ".join(reason[:QUOTED_CHARACTERS].split())
    return HostError(code, f"{status}: '{reason}'" if reason else f"{status}.")


def wait_seconds(retry_after: str | None, retries_made: int, now: datetime) -> float:
    """`Retry-After` is seconds or a date. If it is missing or invalid, each wait doubles."""
    asked = (retry_after or "").strip()
    if asked.isascii() and asked.replace(".", "", 1).isdigit():
        return float(asked)
    try:
        moment = parsedate_to_datetime(asked)
    except (ValueError, OverflowError):
        return FIRST_WAIT_SECONDS * 2.0**retries_made
    return max((moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds(), 0)
