"""A service that is only busy must not take its healthy peer, here a mock, for one that is down."""

import asyncio
import random
import time
from contextlib import asynccontextmanager, closing, suppress

import pytest

from headrace_shared.clients.peers import Peers
from headrace_shared.core.settings import Settings
from tests.support.headrace import SERVICE_KEY


@asynccontextmanager
async def peers_of_a_healthy_service():
    pauses, connections = random.Random(0), []

    async def answer(reader, writer):
        connections.append(writer)
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while await reader.readuntil(b"\r\n\r\n"):
                await asyncio.sleep(pauses.random() / 100)
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")

    with closing(await asyncio.start_server(answer, "127.0.0.1", 0, backlog=1024)) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with Peers("gateway", Settings(service_key=SERVICE_KEY, catalog_url=url)) as peers:
            yield peers, connections


async def ask(peers):
    return (await peers.call("catalog", "GET", "/internal/anything")).text


async def test_a_call_outlasts_slow_turns_of_its_own_event_loop():
    async with peers_of_a_healthy_service() as (peers, _):
        call = asyncio.create_task(ask(peers))
        for _ in range(5):
            await asyncio.sleep(0)
            time.sleep(0.7)

        assert await call == "ok"


@pytest.mark.slow
async def test_many_callers_at_once_are_all_answered_over_a_connection_each():
    async def ask_again_and_again():
        return [await ask(peers) for _ in range(5)]

    async with peers_of_a_healthy_service() as (peers, connections):
        answers = await asyncio.gather(*(ask_again_and_again() for _ in range(200)))

    assert answers == [["ok"] * 5] * 200
    assert len(connections) <= 2 * 200  # a call that waits long also asks for a pulse
