"""An httpx transport whose connections go through an SSH bastion.

httpx has no option for httpcore's network backend, so this sets its private `_pool`.
"""

import asyncio
import ssl
from typing import Any, Self

import httpcore
import httpx

from headrace_shared.models.connections.ssh import SshTunnel
from headrace_shared.net.ssh.sockets import TunnelSocket
from headrace_shared.net.ssh.tunnels import open_socket

KEEP_ALIVE_SECONDS = 5  # as in httpx


class TunnelledTransport(httpx.AsyncHTTPTransport):
    def __init__(self, tunnel: SshTunnel, tls: ssl.SSLContext, timeout_seconds: float) -> None:
        # Without the base's pool, a change in httpx fails requests and sends none directly.
        self._pool = httpcore.AsyncConnectionPool(
            tls,
            keepalive_expiry=KEEP_ALIVE_SECONDS,
            network_backend=_Backend(tunnel, timeout_seconds),
        )


class _Backend(httpcore.AsyncNetworkBackend):
    def __init__(self, tunnel: SshTunnel, timeout_seconds: float) -> None:
        self._tunnel = tunnel
        self._timeout_seconds = timeout_seconds

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> "_Stream":
        opened = await open_socket(self._tunnel, host, port, self._timeout_seconds)
        return _Stream(opened, *await asyncio.open_unix_connection(sock=opened))


class _Stream(httpcore.AsyncNetworkStream):
    """Reads and writes have no timeouts of their own: the query's covers them."""

    def __init__(
        self, opened: TunnelSocket, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._socket = opened
        self._reader = reader
        self._writer = writer

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:  # noqa: ASYNC109
        if not (data := await self._reader.read(max_bytes)) and self._socket.is_cut:
            raise httpcore.ReadError
        return data

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:  # noqa: ASYNC109
        if self._writer.is_closing():
            raise httpcore.WriteError
        self._writer.write(buffer)
        await self._writer.drain()

    async def aclose(self) -> None:
        self._writer.transport.abort()

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,  # noqa: ASYNC109
    ) -> Self:
        try:
            async with asyncio.timeout(timeout):
                await self._writer.start_tls(ssl_context, server_hostname=server_hostname)
        except OSError as error:
            is_late = isinstance(error, TimeoutError)
            raise (httpcore.ConnectTimeout if is_late else httpcore.ConnectError) from error
        return self

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable":  # how the pool finds an idle connection that has ended
            return self._reader.at_eof() or self._writer.is_closing()
        return self._writer.get_extra_info(info)
