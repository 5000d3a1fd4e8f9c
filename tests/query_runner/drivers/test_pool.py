import asyncio
import random
from contextlib import suppress

import pytest

from headrace_query_runner.drivers.pool import Pool
from headrace_shared.core.background import running
from tests.support.waiting import eventually_async


class MockServer:
    def __init__(self):
        self.open = set()
        self.most_open = 0

    async def dial(self):
        await asyncio.sleep(0)
        self.open.add(session := MockSession(self))
        self.most_open = max(self.most_open, len(self.open))
        return session


class MockSession:
    def __init__(self, server):
        self.server = server
        self.is_open = True
        self.is_clean = True
        self.fails_to_reset = False

    async def reset(self):
        await asyncio.sleep(0)
        if self.fails_to_reset:
            raise OSError
        self.is_clean = True

    async def close(self):
        for _ in range(3):
            await asyncio.sleep(0)
        self.server.open.remove(self)


@pytest.mark.parametrize("seed", range(10))
async def test_the_cap_holds_through_failures_and_cancels_and_nothing_leaks(seed):
    chance, server, pool = random.Random(seed), MockServer(), Pool(5, 60)

    async def use():
        with suppress(OSError):
            async with pool.lease(chance.choice([None, *range(12)]), server.dial) as session:
                assert session.is_clean and session.is_open
                session.is_clean = False
                await asyncio.sleep(0)
                session.fails_to_reset = chance.random() < 0.1
                session.is_open = chance.random() > 0.1
                if chance.random() < 0.1:
                    raise OSError

    tasks = [asyncio.create_task(use()) for _ in range(300)]
    while not all(task.done() for task in tasks):
        await asyncio.sleep(0)
        if chance.random() < 0.2:
            chance.choice([task for task in tasks if not task.done()][:10] or tasks).cancel()
    assert [task.result() for task in tasks if not task.cancelled()]
    await pool.close()
    assert (server.open, server.most_open) == (set(), 5)


async def test_a_key_gets_only_its_own_connection_and_the_longest_idle_makes_room():
    server, pool, used = MockServer(), Pool(2, 60), []
    for key in "a", "b", "a", "c":
        async with pool.lease(key, server.dial) as session:
            used.append(session)
    assert used[0] is used[2]
    assert server.open == {used[0], used[3]}
    await pool.close()


async def test_idle_connections_are_closed():
    server, pool = MockServer(), Pool(2, 0.02)
    async with running(pool.close_idle()):
        async with pool.lease("a", server.dial):
            assert server.open
        await eventually_async(lambda: not server.open)
