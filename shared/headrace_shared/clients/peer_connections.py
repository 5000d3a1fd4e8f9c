"""Kept-alive connections to other services, for hundreds of calls at a time.

httpx's own pool scans every connection for each call, gives the same idle connection to every
waiter, and reuses none once it has many. So this keeps one httpx pool for each connection.
"""

import ssl
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable
from functools import cache, partial

import httpx

KEEP_ALIVE_SECONDS = 30  # a service keeps an idle connection for longer, so it never closes first

_ONE_CONNECTION = httpx.Limits(max_connections=1, keepalive_expiry=KEEP_ALIVE_SECONDS)

_Origin = tuple[str, bytes]
_Idle = deque[tuple[float, httpx.AsyncHTTPTransport]]
"""Each with the time of its last use, oldest first."""


class PeerConnections(httpx.AsyncBaseTransport):
    def __init__(self) -> None:
        self._idle_by_origin = defaultdict[_Origin, _Idle](deque)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        await self._close_idle_before(time.monotonic() - KEEP_ALIVE_SECONDS)
        origin = request.url.scheme, request.url.netloc
        if idle := self._idle_by_origin.get(origin):
            try:
                return await self._send(request, origin, idle.pop()[1])
            except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError):
                # A machine that restarts closes no sockets, so the others may be dead too.
                while idle:
                    await idle.pop()[1].aclose()
                if not _is_repeatable(request):
                    raise
        context = _tls_context(request.url.scheme)
        connection = httpx.AsyncHTTPTransport(verify=context, limits=_ONE_CONNECTION)
        return await self._send(request, origin, connection)

    async def aclose(self) -> None:
        await self._close_idle_before(float("inf"))

    async def _send(
        self, request: httpx.Request, origin: _Origin, connection: httpx.AsyncHTTPTransport
    ) -> httpx.Response:
        reply = await connection.handle_async_request(request)  # it closes its socket if it fails
        assert isinstance(reply.stream, httpx.AsyncByteStream)
        reply.stream = _Body(reply.stream, partial(self._keep, origin, connection))
        return reply

    def _keep(self, origin: _Origin, connection: httpx.AsyncHTTPTransport) -> None:
        self._idle_by_origin[origin].append((time.monotonic(), connection))

    async def _close_idle_before(self, moment: float) -> None:
        for origin, idle in list(self._idle_by_origin.items()):
            while idle and idle[0][0] < moment:
                await idle.popleft()[1].aclose()
            if not self._idle_by_origin.get(origin):
                self._idle_by_origin.pop(origin, None)


class _Body(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream, on_close: Callable[[], None]) -> None:
        self._stream = stream
        self._on_close = on_close

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._stream)

    async def aclose(self) -> None:
        await self._stream.aclose()
        self._on_close()


def _is_repeatable(request: httpx.Request) -> bool:
    """The service may have acted on anything but a GET, and a streamed body cannot be resent."""
    return request.method == "GET" and isinstance(request.stream, httpx.ByteStream)


@cache
def _tls_context(scheme: str) -> ssl.SSLContext:
    # Loading the CA certificates takes tens of milliseconds, and plain HTTP needs none.
    return httpx.create_ssl_context(verify=scheme != "http")
