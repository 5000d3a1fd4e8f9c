"""Signed calls to another service, or to another replica of this one."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Self

import httpx
from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from headrace_shared.clients.peer_connections import PeerConnections
from headrace_shared.core.background import cancel_until_done
from headrace_shared.core.errors import (
    PROBLEM_MEDIA_TYPE,
    ProblemDetails,
    Unavailable,
    problem_from,
)
from headrace_shared.core.identity import CALLER_HEADER, SYSTEM, Caller, Signer
from headrace_shared.core.logs import REQUEST_ID_HEADER, request_id
from headrace_shared.core.services import Service
from headrace_shared.core.settings import Settings
from headrace_shared.core.telemetry import current_span, span

REFUSED_WITHIN_SECONDS = 2
HEALTH_CHECKS_PER_LEASE = 5
FROZEN_AFTER_LEASES = 1.5
# Behind a load balancer, a healthy replica can answer the health check for a frozen one. All work
# waits for the catalog, which replies quickly, so calls to it also have a deadline.
CATALOG_SECONDS = 30
WHOLE_REPLY_BYTES = 256 * 1024  # a smaller reply is passed on in one piece

FORWARDED_HEADER = "headrace-forwarded"
# A reply header for the gateway: a path that fails once the caller may no longer read the reply.
ACCESS_CHECK_HEADER = "headrace-access-check"
# A reply header of a traced request: the route's template, by which the gateway names its span.
ROUTE_HEADER = "headrace-route"
# Only these are forwarded, which keeps out a client's token and any forged signed header.
_REQUEST_HEADERS = frozenset(
    {
        "accept",
        "content-length",
        "content-type",
        "idempotency-key",
        "if-match",
        "if-none-match",
        "last-event-id",
        "prefer",
    }
)
_OWN_REPLY_HEADERS = frozenset(
    {"connection", "date", "keep-alive", "server", "transfer-encoding", ROUTE_HEADER}
)


class Peers:
    """An async context manager. A peer that is down or frozen raises `Unavailable`, naming it."""

    def __init__(self, service: Service, settings: Settings) -> None:
        self._service = service
        self._settings = settings
        self._signer = Signer(service, settings.service_key)
        self._connections = PeerConnections()
        self._frozen_after_seconds = settings.lease_seconds * FROZEN_AFTER_LEASES

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *details: object) -> None:
        await self._connections.aclose()

    async def call(
        self,
        service: Service,
        method: str,
        path: str,
        *,
        caller: Caller = SYSTEM,
        body: object = None,
        replica_url: str | None = None,
    ) -> httpx.Response:
        """Reads the whole reply. `body` is sent as JSON. An error is raised as a `Problem`."""
        base_url = replica_url or self._settings.url_of(service)
        signed = {CALLER_HEADER: self._signer.sign(caller, service, internal=True)}
        content = None if body is None else to_json(body)
        limit_seconds = CATALOG_SECONDS if service == "catalog" else None
        with span(f"call {service}", {}, "client") as calling:
            request = self._request(method, base_url + path, signed | calling.headers(), content)
            async with self._while_alive(service, base_url, limit_seconds=limit_seconds):
                reply = await self._send(service, request)
                await _read(service, reply)
            if reply.headers.get("content-type") == PROBLEM_MEDIA_TYPE:
                raise problem_from(ProblemDetails.model_validate_json(reply.content))
            if reply.is_error:
                raise _unavailable(service, f"answered {reply.status_code}")
        return reply

    async def forward(self, request: Request, service: Service, caller: Caller) -> Response:
        """Passes a client's request to a service, streaming both bodies."""
        signed = {CALLER_HEADER: self._signer.sign(caller, service, internal=False)}
        return await self._relay(request, service, self._settings.url_of(service), signed)

    async def forward_to_replica(self, request: Request, replica_url: str) -> Response:
        """Passes a request to the replica that owns what it asks for. There is no second hop."""
        if FORWARDED_HEADER in request.headers:
            raise _unavailable(self._service, "is handing this work to another replica")
        signed = {CALLER_HEADER: request.headers[CALLER_HEADER], FORWARDED_HEADER: "true"}
        return await self._relay(request, self._service, replica_url, signed)

    async def is_ready(self, service: Service) -> bool:
        return await self._responds_ok(f"{self._settings.url_of(service)}/readyz")

    async def _responds_ok(self, url: str) -> bool:
        try:
            async with asyncio.timeout(self._frozen_after_seconds):
                reply = await self._connections.handle_async_request(
                    self._request("GET", url, {}, None)
                )
                await reply.aread()
        except (httpx.TransportError, TimeoutError):
            return False
        return reply.is_success

    async def _relay(
        self, request: Request, service: Service, base_url: str, signed: Mapping[str, str]
    ) -> Response:
        headers = {key: value for key, value in request.headers.items() if key in _REQUEST_HEADERS}
        has_body = "content-length" in headers or "transfer-encoding" in request.headers
        target = request.scope["raw_path"].partition(b"?")[0] + b"?" + request.scope["query_string"]
        client = _Client(request, has_body)
        forwarded = self._request(
            request.method,
            base_url + target.decode("latin-1").removesuffix("?"),
            {**headers, **signed, **current_span().headers()},
            client.body() if has_body else None,
        )
        async with self._while_alive(service, base_url, client):
            reply = await self._send(service, forwarded)
            request.scope["relayed_route"] = reply.headers.get(ROUTE_HEADER)
            passed = {
                key: value for key, value in reply.headers.items() if key not in _OWN_REPLY_HEADERS
            }
            if int(passed.get("content-length", WHOLE_REPLY_BYTES)) < WHOLE_REPLY_BYTES:
                return Response(await _read(service, reply), reply.status_code, passed)
        return RelayedReply(reply, passed, self._while_alive(service, base_url))

    def _request(
        self, method: str, url: str, headers: Mapping[str, str], content: Any
    ) -> httpx.Request:
        if current := request_id.get():
            headers = {**headers, REQUEST_ID_HEADER: current}
        return httpx.Request(
            method,
            url,
            headers=httpx.Headers(headers, encoding="latin-1"),
            content=content,
            # No shorter: the time also passes while this process is too busy to see the connection.
            extensions={"timeout": {"connect": self._frozen_after_seconds}},
        )

    async def _send(self, service: Service, request: httpx.Request) -> httpx.Response:
        try:
            return await self._connections.handle_async_request(request)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise _unavailable(service, "is not reachable") from None
        except httpx.TransportError:
            raise _unavailable(service, "closed the connection before it replied") from None

    @asynccontextmanager
    async def _while_alive(
        self,
        service: Service,
        base_url: str,
        client: "_Client | None" = None,
        *,
        limit_seconds: float | None = None,
    ) -> AsyncIterator[None]:
        """A run or a download may take minutes, so check the peer's health while waiting."""
        try:
            async with asyncio.timeout(limit_seconds) as deadline:
                watcher = asyncio.create_task(self._watch(base_url, client, deadline))
                try:
                    yield
                finally:
                    cancel_until_done(watcher)
        except TimeoutError:
            if client and await client.has_disconnected():
                raise ClientDisconnect from None
            raise _unavailable(service, "has stopped responding") from None

    async def _watch(
        self, base_url: str, client: "_Client | None", deadline: asyncio.Timeout
    ) -> None:
        """Ends the wait when the peer is frozen or the client has disconnected."""
        clock = asyncio.get_running_loop().time
        while True:
            await asyncio.sleep(self._settings.lease_seconds / HEALTH_CHECKS_PER_LEASE)
            if client and await client.has_disconnected():
                break
            asked_at = clock()
            # A quick refusal means that the service is draining, and will finish this call.
            if (
                not await self._responds_ok(f"{base_url}/healthz")
                and clock() - asked_at >= REFUSED_WITHIN_SECONDS
            ):
                break
        if not deadline.expired():
            deadline.reschedule(clock())


class _Client:
    def __init__(self, request: Request, has_body: bool) -> None:
        self._request = request
        self._is_sending = has_body

    async def body(self) -> AsyncIterator[bytes]:
        async for chunk in self._request.stream():
            yield chunk
        self._is_sending = False

    async def has_disconnected(self) -> bool:
        # Checking while it is still sending would consume a piece of the body.
        return not self._is_sending and await self._request.is_disconnected()


class RelayedReply(StreamingResponse):
    """A peer's reply that is still arriving. Send it, or discard it."""

    def __init__(
        self,
        reply: httpx.Response,
        headers: Mapping[str, str],
        while_alive: AbstractAsyncContextManager[None],
    ) -> None:
        self._reply = reply
        self._while_alive = while_alive
        super().__init__(reply.aiter_raw(), reply.status_code, headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with self._while_alive:
                await super().__call__(scope, receive, send)
        finally:
            await self.discard()

    async def discard(self) -> None:
        await self._reply.aclose()


async def _read(service: Service, reply: httpx.Response) -> bytes:
    try:
        return await reply.aread()
    except httpx.TransportError:
        raise _unavailable(service, "closed the connection during its reply") from None
    finally:
        await reply.aclose()


def _unavailable(service: Service, state: str) -> Unavailable:
    return Unavailable(
        f"The {service} service {state}. Try again shortly.",
        code="service_unavailable",
        service=service,
    )
