"""Schedulers on a real PostgreSQL and a passed-in clock. The runs that they start are mocks."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from pydantic import SecretStr

from headrace_query_runner.checks.check_run import NOTHING_COMPARED
from headrace_query_runner.schedules.metrics import CheckMetrics
from headrace_query_runner.schedules.scheduled_run import ScheduledRun
from headrace_query_runner.schedules.scheduler import Scheduler
from headrace_query_runner.schedules.store import ScheduleStore
from headrace_query_runner.schedules.webhooks import signature
from headrace_query_runner.state import tables
from headrace_shared.core.settings import Settings
from headrace_shared.models.base import UNREADABLE
from headrace_shared.models.checks.check import Check
from headrace_shared.models.checks.schedule import CheckStatus, signing_key
from headrace_shared.models.cron import next_time
from headrace_shared.models.internal.changes import Changes, Deletion
from headrace_shared.models.internal.resolved import Definition
from headrace_shared.models.runs import RunRecord
from headrace_shared.state.database import open_database
from headrace_shared.state.leases import Leases
from tests.query_runner.checks.receiver import SECRET, Receiver, is_signed
from tests.support.waiting import eventually_async

SOURCE = {"connection": "db", "query": "select 1"}


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("cron", "after", "times"),
    [
        ("0 6 * * *", "2026-03-28 00:00", ["2026-03-28 05:00", "2026-03-29 04:00"]),
        ("30 2 * * *", "2026-03-28 12:00", ["2026-03-29 01:00", "2026-03-30 00:30"]),
        ("30 2 * * *", "2026-10-24 12:00", ["2026-10-25 00:30", "2026-10-26 01:30"]),
        ("30 2 * * *", "2026-10-25 01:10", ["2026-10-26 01:30"]),
        ("@hourly", "2026-10-24 23:30", ["2026-10-25 00:00", "2026-10-25 01:00"]),
        ("0 0 29 2 *", "2026-01-01 00:00", ["2028-02-28 23:00"]),
    ],
)
def test_a_time_fires_once_through_daylight_saving_in_oslo(cron, after, times):
    moment = at(after)
    assert [moment := next_time(cron, "Europe/Oslo", moment) for _ in times] == list(map(at, times))


def test_the_signature_is_that_of_the_standard_webhooks_example():
    key = signing_key(SecretStr("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"))
    content = 'msg_p5jXN8AQM9LWM0D4loKWxJek.1614265330.{"test": 2432232314}'
    assert signature(key, content) == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


class Replicas:
    def __init__(self, database, receiver):
        self.now = at("2026-03-02 05:00")
        self.verdict = "match"
        self.differences = {}
        self.runs = []
        self.may_end = asyncio.Event()
        self.may_end.set()
        self.receiver = receiver
        self.database = database
        self.each = []
        for url in ("http://one", "http://two", "http://three"):
            leases = Leases(database, tables.leases, url, lambda: self.now)
            self.store = ScheduleStore(database, leases)
            self.each.append(Scheduler(self.store, leases, self._run, 4, url, lambda: self.now))

    async def define(self, **changes):
        schedule = {"cron": "0 6 * * *", "webhook": self.receiver.url, "webhook_secret": SECRET}
        check = Check(
            sources={"a": SOURCE, "b": SOURCE}, compare={"keys": ["k"]}, schedule=schedule | changes
        )
        definition = Definition[Check](id="c", name="c", version=1, document=check, connections={})
        await self.hear(changed=[definition])

    async def hear(self, **changes):
        changes = Changes[Check](revision="1-a", **changes)
        await asyncio.gather(*(each.apply(changes) for each in self.each))

    async def after(self, **time):
        self.now += timedelta(**time)
        for _ in ("runs", "calls"):
            await asyncio.gather(*(each.tick() for each in self.each))
            await asyncio.gather(*(each.until_idle() for each in self.each))
        return await self.store.status("c")

    async def _run(self, check):
        run = RunRecord(
            id=f"{len(self.runs):03}",
            check=check.name,
            author="(headrace)",
            status="succeeded",
            complete=True,
            started_at=self.now,
            comparison=NOTHING_COMPARED.model_copy(update={"verdict": self.verdict, "new": 0}),
        )
        self.runs.append(run)
        await self.may_end.wait()
        return ScheduledRun(run, self.differences)


@pytest.fixture
async def replicas(postgres):
    settings = Settings(service_key="k" * 16, database_url=postgres.create_database("").url)
    async with open_database("query-runner", settings, tables.MIGRATIONS) as database:
        with Receiver() as receiver:
            made = Replicas(database, receiver)
            await made.define()
            yield made


async def test_each_time_runs_once_and_missed_times_are_made_up_by_one_run(replicas):
    await replicas.after(minutes=59)
    assert replicas.runs == []
    status = await replicas.after(minutes=1)
    assert (len(replicas.runs), status.next_run_at) == (1, at("2026-03-03 06:00"))
    status = await replicas.after(days=5, hours=1)
    assert (len(replicas.runs), status.next_run_at) == (2, at("2026-03-08 06:00"))


async def test_only_an_edit_of_the_timing_moves_the_next_run(replicas):
    replicas.now += timedelta(hours=2)
    await replicas.define(webhook=None)
    assert (await replicas.store.status("c")).next_run_at == at("2026-03-02 06:00")
    await replicas.define(time_zone="America/New_York")
    assert (await replicas.after()).next_run_at == at("2026-03-02 11:00")
    assert replicas.runs == []


async def test_a_frozen_replicas_run_is_made_again_and_its_own_verdict_dropped(replicas):
    frozen, other, _ = replicas.each
    replicas.may_end.clear()
    replicas.now += timedelta(hours=1)
    await frozen.tick()
    await eventually_async(lambda: replicas.runs)

    async def taken_over():
        replicas.now += timedelta(minutes=1)
        await other.tick()
        return len(replicas.runs) == 2

    replicas.verdict = "mismatch"
    await eventually_async(taken_over)
    replicas.may_end.set()
    await frozen.until_idle()
    status = await replicas.after()
    assert (status.last_run_id, status.verdict) == ("001", "mismatch")
    assert replicas.receiver.changes() == [(None, "mismatch")]


async def test_changes_are_told_once_in_order_however_long_the_receiver_is_down(replicas):
    receiver = replicas.receiver
    receiver.status = 302
    await replicas.after(hours=1)
    for replicas.verdict in ("match", "mismatch"):
        status = await replicas.after(days=1)
    assert (status.webhook_calls_pending, status.webhook_error) == (2, "The webhook answered 302.")
    assert [headers["webhook-id"] for headers, _ in receiver.calls] == ["000"] * 3

    receiver.status = 200
    status = await replicas.after(minutes=10)
    assert (status.webhook_calls_pending, status.webhook_error) == (0, None)
    assert receiver.changes() == [(None, "match"), ("match", "mismatch")]
    assert all(is_signed(*call) for call in receiver.calls)


async def test_a_schedule_and_its_calls_wait_while_absent_and_go_only_when_deleted(replicas):
    replicas.receiver.status = 503
    before = await replicas.after(hours=1)
    assert before.webhook_calls_pending == 1

    await replicas.hear(is_whole=True)
    assert await replicas.after(days=1) == before
    assert (len(replicas.runs), len(replicas.receiver.calls)) == (1, 1)

    await replicas.define()
    assert (await replicas.after()).last_run_id == "001"
    await replicas.hear(deleted=[Deletion(id="c", forced=False)])
    assert await replicas.after(days=1) == CheckStatus()


async def test_a_call_that_cannot_be_signed_is_not_made_and_at_last_given_up(replicas):
    await replicas.define(webhook_secret=UNREADABLE)
    assert (await replicas.after(hours=1)).webhook_calls_pending == 1
    status = await replicas.after(days=3)
    assert (status.webhook_calls_pending, replicas.receiver.calls) == (0, [])
    assert "No secret key opens" in status.webhook_error


@pytest.mark.parametrize("remedy", ["a test call", "no webhook"])
async def test_a_webhook_counts_as_failing_until_it_works_or_is_removed(replicas, remedy):
    async def is_failing():
        catalog = SimpleNamespace(check_names=AsyncMock(return_value={"c": "c"}))
        metrics = await CheckMetrics(replicas.database, None, catalog).collect()
        (found,) = (each for each in metrics if each.name == "headrace_check_webhook_failing")
        return found.samples[0].value

    assert not await is_failing()
    replicas.receiver.status = 500
    await replicas.after(hours=1)
    assert (await replicas.after(days=3)).webhook_calls_pending == 0
    await replicas.define()
    assert await replicas.each[0].send_test_call("c")
    assert await is_failing()

    if remedy == "a test call":
        replicas.receiver.status = 200
        assert await replicas.each[0].send_test_call("c") is None
    else:
        await replicas.define(webhook=None, webhook_secret=None)
    assert not await is_failing()


async def test_a_streak_is_counted_across_replicas(replicas):
    await replicas.define(notify_after_runs=3)
    replicas.verdict, replicas.differences = "mismatch", {replicas.now: 2}
    every = replicas.each
    for one in every:
        assert replicas.receiver.calls == []
        replicas.each = [one]
        await replicas.after(days=1)
    [body] = replicas.receiver.bodies()
    assert (body["run_id"], body["verdict"], body["new_differences"]) == ("002", "mismatch", 2)


async def test_a_verdict_and_a_call_that_an_earlier_release_stored_are_kept(replicas):
    counts = dict.fromkeys(("matched", "different", "missing", "unknown", "duplicate_keys"), 0)
    body = {
        "type": "check.verdict_changed",
        "check": "c",
        "verdict": "match",
        "previous_verdict": None,
        "run_id": "old",
        "started_at": "2026-03-01T06:00:00Z",
        "comparison": {"verdict": "match", **counts},
        "incomplete_reasons": [],
        "error_code": None,
    }
    call = {"body": json.dumps(body), "created_at": replicas.now, "attempt_at": replicas.now}
    async with replicas.database.write() as connection:
        await connection.execute(tables.schedules.update().values(verdict="match"))
        await connection.execute(
            tables.webhook_calls.insert().values(run_id="old", check_id="c", attempts=3, **call)
        )
    await replicas.after(hours=1)
    replicas.verdict = "mismatch"
    await replicas.after(days=1)
    assert replicas.receiver.changes() == [(None, "match"), ("match", "mismatch")]
    assert replicas.receiver.calls[0][0]["webhook-id"] == "old"
