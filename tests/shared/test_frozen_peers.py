"""Calls to a mock of a service that freezes halfway through its answer."""

import asyncio
from contextlib import asynccontextmanager, closing

import pytest
from starlette.requests import Request

from headrace_shared.clients import peers as peers_module
from headrace_shared.clients.peers import WHOLE_REPLY_BYTES, Peers
from headrace_shared.core.errors import Unavailable
from headrace_shared.core.identity import SYSTEM
from headrace_shared.core.settings import Settings
from tests.support.headrace import SERVICE_KEY


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(peers_module, "HEALTH_CHECKS_PER_LEASE", 1000)
    monkeypatch.setattr(peers_module, "FROZEN_AFTER_LEASES", 0.06)
    monkeypatch.setattr(peers_module, "REFUSED_WITHIN_SECONDS", 0.5)


@asynccontextmanager
async def peers_of_a_frozen_service(*, promised_bytes=10, has_a_living_replica=False):
    async def answer(reader, writer):
        with closing(writer):
            if b"/healthz" not in await reader.readuntil(b"\r\n\r\n"):
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\nhalf" % promised_bytes)
            elif has_a_living_replica:
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            await reader.read()

    with closing(await asyncio.start_server(answer, "127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        settings = Settings(service_key=SERVICE_KEY, catalog_url=url, stream_window_url=url)
        async with Peers("gateway", settings) as peers:
            yield peers


async def test_a_call_ends():
    async with peers_of_a_frozen_service() as peers:
        with pytest.raises(Unavailable, match="stream-window service has stopped responding"):
            await peers.call("stream-window", "GET", "/internal/rows")


@pytest.mark.parametrize("promised_bytes", [10, WHOLE_REPLY_BYTES])
async def test_a_forwarded_request_ends(promised_bytes):
    scope = {"type": "http", "method": "GET", "raw_path": b"/v1/rows"}
    scope |= {"query_string": b"", "headers": []}
    from_client, to_client = asyncio.Queue().get, asyncio.Queue().put

    async with peers_of_a_frozen_service(promised_bytes=promised_bytes) as peers:
        with pytest.raises(Unavailable, match="stopped responding"):
            reply = await peers.forward(Request(scope, from_client), "stream-window", SYSTEM)
            await reply(scope, from_client, to_client)


async def test_a_call_to_the_catalog_ends_though_another_replica_shows_a_pulse(monkeypatch):
    monkeypatch.setattr(peers_module, "CATALOG_SECONDS", 1)

    async with peers_of_a_frozen_service(has_a_living_replica=True) as peers:
        with pytest.raises(Unavailable, match="catalog service has stopped responding"):
            await peers.call("catalog", "GET", "/internal/grants")
