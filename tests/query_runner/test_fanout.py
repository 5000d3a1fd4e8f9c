"""How runs share host slots. The driver is a mock, whose hosts answer when they are told to."""

import asyncio
from contextlib import asynccontextmanager

import pyarrow as pa

from headrace_query_runner.fetch.budget import FetchBudget
from headrace_query_runner.fetch.fanout import FanOut, FleetRequest, Target
from headrace_query_runner.results.memory import ResultMemory
from headrace_shared.core.identity import SYSTEM
from headrace_shared.models.connections.sql import SqliteConnection
from headrace_shared.sql.binding.statements import Statement
from tests.support.waiting import eventually_async


class MockDriver:
    def __init__(self):
        self.asked = 0
        self.may_answer = asyncio.Event()

    @asynccontextmanager
    async def connect(self, connection, caller):
        yield self

    async def fetch(self, statement, sink, timeout_seconds):
        self.asked += 1
        await self.may_answer.wait()
        sink.add(pa.table({"x": [1]}))
        if statement.query == "crash":
            raise ValueError("a secret")


def ask(fan_out, driver, queries):
    shop = SqliteConnection(type="sqlite", path="shop.db")
    targets = [Target(str(n), driver, shop, Statement(query)) for n, query in enumerate(queries)]
    budget = FetchBudget(1000, 10**6, ResultMemory(10**6).reserve("ada", list))
    request = FleetRequest(SYSTEM, targets, 600)
    return asyncio.create_task(fan_out.fetch(request, budget, lambda outcome: None))


async def test_stalled_fleets_are_bounded_and_leave_a_small_one_free():
    fan_out = FanOut(hosts_at_once=6, hosts_at_once_per_run=5)
    first, second, small = MockDriver(), MockDriver(), MockDriver()
    fleets = [ask(fan_out, driver, ["select"] * 50) for driver in (first, second)]
    await eventually_async(lambda: first.asked + second.asked == 8)

    small.may_answer.set()
    assert len(await ask(fan_out, small, ["select"] * 3)) == 3

    assert (first.asked, second.asked) == (5, 3)
    first.may_answer.set()
    second.may_answer.set()
    for answers in await asyncio.gather(*fleets):
        assert [answer.outcome.host for answer in answers] == list(map(str, range(50)))


async def test_a_fault_in_a_driver_fails_one_host_and_repeats_nothing():
    driver = MockDriver()
    driver.may_answer.set()

    crashed, answered = await ask(FanOut(2, 2), driver, ["crash", "select"])

    assert (crashed.outcome.error.code, crashed.rows.tables) == ("internal_error", [])
    assert "secret" not in crashed.outcome.error.detail
    assert answered.outcome.row_count == 1
