import asyncio
import random

from headrace_shared.core.fair_semaphore import FairSemaphore, on_behalf_of


class Queries:
    """Each runs until it is cancelled. Its name starts with its user's initial."""

    def __init__(self, count):
        self.running = set()
        self.tasks = {}
        self._turns = FairSemaphore(count)

    async def start(self, *names):
        for name in names:
            with on_behalf_of(name[0]):
                self.tasks[name] = asyncio.create_task(self._run(name))
        await asyncio.sleep(0)

    async def end(self, *names):
        ending = [self.tasks.pop(name) for name in names]
        for task in ending:
            task.cancel()
        await asyncio.gather(*ending, return_exceptions=True)
        await asyncio.sleep(0)

    async def _run(self, name):
        async with self._turns.take():
            self.running.add(name)
            try:
                await asyncio.Future()
            finally:
                self.running.remove(name)


async def test_a_user_with_no_turn_gets_the_spare_one_and_then_the_next():
    queries = Queries(2)
    await queries.start("a1", "a2", "a3", "b1", "c1")
    assert queries.running == {"a1", "a2", "b1"}

    await queries.end("a1")
    assert queries.running == {"a2", "b1", "c1"}
    await queries.end("b1", "c1")
    assert queries.running == {"a2", "a3"}
    await queries.end("a2", "a3")


async def test_no_turn_is_lost_or_made_however_queries_end():
    chance, queries = random.Random(1), Queries(2)
    for number in range(500):
        await queries.start(*(f"{user}{number}" for user in chance.sample("abcd", 2)))
        await queries.end(*[name for name in queries.tasks if chance.random() < 0.3])

        running, waiting = queries.running, queries.tasks.keys() - queries.running
        assert min(2, len(queries.tasks)) <= len(running) <= 3
        if len(running) < 3:
            assert {name[0] for name in waiting} <= {name[0] for name in running}
    await queries.end(*queries.tasks)
