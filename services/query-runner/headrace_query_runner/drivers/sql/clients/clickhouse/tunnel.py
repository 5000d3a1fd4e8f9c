"""Sends urllib3 through an SSH bastion, by overriding `_new_conn` as its SOCKS pool does."""

import asyncio
import http.client
import socket
from functools import partial
from typing import Any

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

from headrace_shared.models.connections.warehouses import ClickHouseConnection
from headrace_shared.net.ssh.sockets import TunnelSocket
from headrace_shared.net.ssh.tunnels import open_socket


class _Response(http.client.HTTPResponse):
    """A proxy in front of ClickHouse may send a result with no length and no chunks."""

    def __init__(self, opened: TunnelSocket, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._opened = opened

    def read(self, amt: int | None = None) -> bytes:
        data = super().read(amt)
        if self.isclosed() and self._opened.is_cut:
            raise ConnectionResetError("The SSH connection was lost")
        return data


def route_through_tunnel(
    manager: urllib3.PoolManager, connection: ClickHouseConnection, loop: asyncio.AbstractEventLoop
) -> None:
    """The tunnel lives on `loop`, so use `manager` only from other threads."""
    assert connection.ssh
    tunnel, seconds = connection.ssh, connection.connect_timeout_seconds

    class Plain(HTTPConnection):
        def _new_conn(self) -> socket.socket:
            opening = open_socket(tunnel, self.host, self.port, seconds)
            opened = asyncio.run_coroutine_threadsafe(opening, loop).result()
            opened.settimeout(seconds)  # until urllib3 sets its own, for the request
            self.response_class = partial(_Response, opened)  # type: ignore[assignment]
            return opened

    class Encrypted(Plain, HTTPSConnection):
        pass

    class PlainPool(urllib3.HTTPConnectionPool):
        ConnectionCls = Plain

    class EncryptedPool(urllib3.HTTPSConnectionPool):
        ConnectionCls = Encrypted

    manager.pool_classes_by_scheme = {"http": PlainPool, "https": EncryptedPool}
