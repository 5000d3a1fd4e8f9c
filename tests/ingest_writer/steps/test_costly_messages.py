"""No message stalls a pipeline, or makes its steps' time or memory explode."""

import asyncio

import pytest

from headrace_ingest_writer.errors import TransientError
from headrace_shared.sandbox import OutOfMemory, QueryTimeout, Sandbox, WorkerLost
from tests.ingest_writer.steps.conftest import derive, outcomes, step


@pytest.fixture
def queries(monkeypatch):
    made, query = [], Sandbox.query
    monkeypatch.setattr(Sandbox, "query", lambda *a, **k: made.append(a) or query(*a, **k))
    return made


def fail_queries(monkeypatch, error, when):
    """`when` is given the values of the field `n`."""
    query = Sandbox.query

    async def failing(self, sql, **options):
        tables = options.get("tables", {}).values()
        if when([n for table in tables for n in table["n"].to_pylist()]):
            raise error
        return await query(self, sql, **options)

    monkeypatch.setattr(Sandbox, "query", failing)


@pytest.mark.parametrize(
    ("expression", "bad", "good", "expected", "cause"),
    [
        ("n::integer", "x", "1", 1, "Conversion Error"),
        ("case when n = 'x' then error('no') else n::integer end", "x", "1", 1, "Error: no"),
        ("n::integer + floor(random())::integer", "x", "1", 1, "Conversion Error"),
        ("to_timestamp(nullif(n, 0))", 1_700_000_000_000, 0, None, "outside the years"),
    ],
)
def test_many_bad_messages_take_few_queries(
    through, queries, expression, bad, good, expected, cause
):
    found = outcomes(through([{"n": bad}, {"n": good}] * 150, derive("n", expression)))
    assert found[1::2] == [{"n": expected}] * 150
    assert all(each.startswith("normalise[0] (derive) cannot take") for each in found[::2])
    assert cause in found[0]
    assert len(queries) < 10


@pytest.mark.parametrize(
    "to_time",
    [derive("n", "n::timestamp_ns"), step("parse_date", "n", format="%Y-%m-%dT%H:%M:%S.%n")],
)
def test_only_times_with_nanoseconds_stay_text(through, queries, to_time):
    fine, coarse = "2026-01-31T12:00:00.123456789", "2026-01-31T12:00:00.123000"
    found = outcomes(through([{"n": fine}, {"n": f"{coarse}000"}] * 20, to_time))
    assert found == [{"n": fine}, {"n": coarse}] * 20
    assert len(queries) < 5


@pytest.mark.parametrize("error", [QueryTimeout("Slow."), OutOfMemory("Big."), WorkerLost("Gone.")])
def test_a_message_that_the_sandbox_cannot_finish_is_set_aside_alone(through, monkeypatch, error):
    fail_queries(monkeypatch, error, lambda values: 1 in values)
    first, bad, last = outcomes(through([{"n": n} for n in range(3)], derive("n", "n + 1")))
    assert (first, last) == ({"n": 1}, {"n": 3})
    assert "cannot take" in bad


def test_no_message_is_blamed_for_a_worker_that_is_killed_or_cannot_start(through, monkeypatch):
    failures = [True]
    fail_queries(monkeypatch, WorkerLost("Gone."), lambda _: failures and failures.pop())
    assert outcomes(through([{"n": 1}], derive("n", "n + 1"))) == [{"n": 2}]

    fail_queries(monkeypatch, WorkerLost("Gone."), lambda _: True)
    with pytest.raises(TransientError):
        through([{"n": 1}], derive("n", "n + 1"))


async def test_nor_for_the_wait_behind_another_pipelines_query():
    sandbox = Sandbox(workers=1, times_waiting=False)

    async def take_a_turn():
        async with sandbox._slot(timeout_seconds=0):
            return True

    async with sandbox._slot(None):
        waiting = asyncio.create_task(take_a_turn())
        for _ in range(5):
            await asyncio.sleep(0)

    assert await waiting


@pytest.mark.parametrize(
    "growing",
    [
        derive("s", "repeat('y', 1000 * len(s))"),
        step("replace", "s", find="x", **{"with": "y" * 1000}),
    ],
)
def test_a_value_may_grow_only_in_proportion_to_its_message(through, growing):
    messages = [{"s": "x"}, {"s": "x" * 100}, {"s": "x" * 100, "other": "z" * 10_000}]
    small, grown, large = outcomes(through(messages, growing))
    assert (len(small["s"]), len(large["s"])) == (1000, 100_000)
    assert "times the size of its message" in grown
