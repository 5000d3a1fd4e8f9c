"""A Redis connection with our TLS context and a limit on the size of a reply.

redis has an option for neither. This is the only file that uses its private parts: `_connect`,
which each of its connection classes implements by setting `_reader` and `_writer`.
"""

import asyncio
import socket
from typing import Any, cast

from redis.asyncio.connection import Connection
from redis.maint_notifications import MaintNotificationsConfig

from headrace_query_runner.drivers.network import failures
from headrace_query_runner.drivers.network.tls import tls_context
from headrace_shared.core.settings import MB
from headrace_shared.models.connections.stores import RedisConnection
from headrace_shared.net.ssh.tunnels import open_socket


class _LimitedReader(asyncio.StreamReader):
    def __init__(self, max_mb: int) -> None:
        super().__init__()
        self._max_mb = max_mb
        self.received_bytes = 0

    def feed_data(self, data: Any) -> None:
        self.received_bytes += len(data)
        if self.received_bytes <= self._max_mb * MB:
            super().feed_data(data)
        else:
            self.set_exception(failures.reply_too_large(self._max_mb))


class RedisClient(Connection):
    reader: _LimitedReader

    def __init__(self, connection: RedisConnection, max_reply_mb: int) -> None:
        super().__init__(
            host=connection.host,
            port=connection.port,
            db=0 if connection.database == "0" else connection.database,  # 0 needs no SELECT
            username=connection.user,
            password=connection.secrets().get("password"),
            protocol=3,
            socket_timeout=None,
            # With these a server could send the client, and its password, to another host.
            maint_notifications_config=MaintNotificationsConfig(enabled=False),
        )
        self._settings = connection
        self._tls = tls_context(connection)
        self._max_reply_mb = max_reply_mb

    async def _connect(self) -> None:
        loop = asyncio.get_running_loop()
        self._reader = self.reader = _LimitedReader(self._max_reply_mb)
        protocol = asyncio.StreamReaderProtocol(self.reader)
        transport = await self._dial(protocol)
        self._writer = asyncio.StreamWriter(transport, protocol, self.reader, loop)

    async def _dial(self, protocol: asyncio.Protocol) -> asyncio.Transport:
        loop, given = asyncio.get_running_loop(), self._settings
        if given.ssh:
            seconds = given.connect_timeout_seconds
            transport, _ = await loop.create_unix_connection(
                lambda: protocol,
                sock=await open_socket(given.ssh, given.host, given.port, seconds),
                ssl=self._tls,
                server_hostname=given.host if self._tls else None,
            )
            return transport
        transport, _ = await loop.create_connection(
            lambda: protocol, given.host, given.port, ssl=self._tls
        )
        set_option = transport.get_extra_info("socket").setsockopt
        set_option(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in cast(dict[int, int], self.socket_keepalive_options).items():
            set_option(socket.IPPROTO_TCP, option, value)
        return transport
