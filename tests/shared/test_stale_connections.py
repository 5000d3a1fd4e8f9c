"""Connections that were kept to a mock of a service, which has since started again."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress

import pytest

from headrace_shared.clients.peers import Peers
from headrace_shared.core.errors import Unavailable
from headrace_shared.core.settings import Settings
from tests.support.headrace import SERVICE_KEY

KEPT = 5


class MockService:
    def __init__(self):
        self.connections, self.forgotten, self.methods = [], [], []
        self._all_connected = asyncio.Event()

    async def answer(self, reader, writer):
        self.connections.append(writer)
        if len(self.connections) == KEPT:
            self._all_connected.set()
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                await self._all_connected.wait()
                if b"/healthz" not in head:
                    self.methods.append(head.split()[0].decode())
                if writer in self.forgotten:
                    return
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")

    async def restart(self):
        for writer in self.connections:
            writer.close()
            await writer.wait_closed()

    def reboot(self):
        """Nothing says that the connections are gone until one is used."""
        self.forgotten += self.connections


@asynccontextmanager
async def kept_connections():
    async def ask(method):
        return (await peers.call("catalog", method, "/internal/anything")).text

    service = MockService()
    with closing(await asyncio.start_server(service.answer, "127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with Peers("gateway", Settings(service_key=SERVICE_KEY, catalog_url=url)) as peers:
            await asyncio.gather(*(ask("GET") for _ in range(KEPT)))
            service.methods.clear()
            yield service, ask


async def test_those_that_it_closed_fail_no_call():
    async with kept_connections() as (service, ask):
        await service.restart()

        assert await asyncio.gather(*(ask("POST") for _ in range(KEPT))) == ["ok"] * KEPT
        assert service.methods == ["POST"] * KEPT


async def test_a_read_on_one_that_it_forgot_is_sent_again():
    async with kept_connections() as (service, ask):
        service.reboot()

        assert await ask("GET") == "ok"


async def test_a_write_on_one_that_it_forgot_is_never_sent_again_and_is_the_last_to_fail():
    async with kept_connections() as (service, ask):
        service.reboot()

        with pytest.raises(Unavailable, match="closed the connection"):
            await ask("POST")
        assert service.methods == ["POST"]
        assert await ask("POST") == "ok"
