"""Logs in to PostgreSQL as a connection says, for queries and for pipelines.

It uses asyncpg's private parts to refuse a server that asks for a cleartext password, for which
asyncpg has no option.
"""

import asyncio
import ssl
import struct
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import asyncpg
from asyncpg import connect_utils, protocol
from asyncpg.connect_utils import SessionAttribute

from headrace_shared.models.connections.sql import TlsServerConnection
from headrace_shared.models.connections.ssh import SshTunnel
from headrace_shared.net.ssh.tunnels import open_socket

_HEADER = struct.Struct("!cI")
_AUTHENTICATION = b"R"
_ACCEPTED, _CLEARTEXT_PASSWORD = struct.pack("!I", 0), struct.pack("!I", 3)


async def log_in(connection: TlsServerConnection, user: str, context: ssl.SSLContext | None) -> Any:
    """Gives asyncpg's connection.

    Raises its errors, `TlsNotOffered`, `CleartextRequested` or `TunnelError`.
    """
    password: Any = connection.secrets().get("password", "")
    if connection.withholds_credential_from(connection.host):
        password = NoCleartext(password)
    # asyncpg fills any argument left as None from PG* variables and the home folder. Its own
    # `prefer` mode would send a client certificate from there.
    try:
        return await asyncpg.connect(
            host=connection.host,
            port=connection.port,
            user=user,
            password=password,
            database=connection.database or user,
            ssl=context or False,
            direct_tls=False,
            target_session_attrs=SessionAttribute.any,
            gsslib="gssapi",
            server_settings={"application_name": "headrace"},
            timeout=connection.dial_seconds,
            loop=_loop_for(connection),
            statement_cache_size=0,  # a pooler may give each transaction another session
        )
    except ConnectionError as error:
        if "rejected SSL upgrade" not in str(error):
            raise
        if connection.tls != "prefer":
            raise TlsNotOffered from None
    return await log_in(connection, user, None)


def _loop_for(connection: TlsServerConnection) -> Any:
    tunnel = connection.tunnel
    return tunnel and _TunnelledLoop(tunnel, connection.connect_timeout_seconds)


class _TunnelledLoop:
    """asyncpg takes no socket, but dials with the loop that it is given, for a cancel too."""

    def __init__(self, tunnel: SshTunnel, timeout_seconds: float) -> None:
        self._loop = asyncio.get_running_loop()
        self._tunnel = tunnel
        self._timeout_seconds = timeout_seconds

    async def create_connection(self, factory: Any, host: str, port: int) -> Any:
        opened = await open_socket(self._tunnel, host, port, self._timeout_seconds)
        return await self._loop.create_unix_connection(factory, sock=opened)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loop, name)


class TlsNotOffered(Exception):
    pass


class CleartextRequested(Exception):
    pass


@dataclass(frozen=True)
class NoCleartext:
    """Wraps the password for `asyncpg.connect`, to refuse a server that wants it in cleartext."""

    password: str = field(repr=False)


class _NoCleartextProtocol(protocol.Protocol):
    """Inspects each whole message before asyncpg sees it, until the login is accepted."""

    def __init__(self, address: Any, connected: asyncio.Future[None], *rest: Any) -> None:
        super().__init__(address, connected, *rest)
        self._connected = connected
        self._pending = b""
        self._is_accepted = False

    def data_received(self, data: Any) -> None:
        self._pending += data
        while not self._is_accepted:
            if len(self._pending) < _HEADER.size:
                return
            kind, length = _HEADER.unpack_from(self._pending)
            end = max(1 + length, _HEADER.size)
            if len(self._pending) < end or self._connected.done():
                return
            message, self._pending = self._pending[:end], self._pending[end:]
            request = message[_HEADER.size :][:4] if kind == _AUTHENTICATION else None
            if request == _CLEARTEXT_PASSWORD:
                self._connected.set_exception(CleartextRequested())
                return
            self._is_accepted = request == _ACCEPTED
            super().data_received(message)
        if self._pending:
            rest, self._pending = self._pending, b""
            super().data_received(rest)


def _protocol_for(address: Any, connected: Any, params: Any, *rest: Any) -> protocol.Protocol:
    if not isinstance(params.password, NoCleartext):
        return protocol.Protocol(address, connected, params, *rest)
    params = params._replace(password=params.password.password)
    return _NoCleartextProtocol(address, connected, params, *rest)


connect_utils.protocol = SimpleNamespace(Protocol=_protocol_for)  # type: ignore[attr-defined]
