"""An HTTP reply with no stated length ends when its connection does, as when a bastion dies."""

import asyncio
import ssl

import httpx
import pytest
import urllib3

from headrace_query_runner.drivers.http.tunnel import TunnelledTransport
from headrace_query_runner.drivers.sql.clients.clickhouse.tunnel import route_through_tunnel
from headrace_shared.models.connections.warehouses import ClickHouseConnection
from headrace_shared.net.ssh.tunnels import logging_in_anew

pytestmark = pytest.mark.slow


async def with_httpx(connection, url, on_head):
    transport = TunnelledTransport(connection.ssh, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), 60)
    async with transport:
        reply = await transport.handle_async_request(httpx.Request("GET", url))
        on_head()
        return await reply.aread()


async def with_urllib3(connection, url, on_head):
    with urllib3.PoolManager() as pools:
        route_through_tunnel(pools, connection, asyncio.get_running_loop())
        reply = await asyncio.to_thread(pools.request, "GET", url, preload_content=False)
        on_head()
        return await asyncio.to_thread(b"".join, reply.stream(1024))


@pytest.mark.parametrize("get", [with_httpx, with_urllib3])
async def test_it_is_whole_only_if_the_server_ended_it(sshd, get):
    connection = ClickHouseConnection(
        type="clickhouse", host="127.0.0.1", ssh=sshd.tunnel(), connect_timeout_seconds=60
    )
    writers = []

    async def mock_server(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writers.append(writer)
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n12")

    async with await asyncio.start_server(mock_server, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        with logging_in_anew():
            assert await get(connection, url, lambda: writers[0].close()) == b"12"
            with pytest.raises((httpx.ReadError, urllib3.exceptions.ProtocolError)):
                await get(connection, url, sshd.drop_sessions)
        writers[1].close()
