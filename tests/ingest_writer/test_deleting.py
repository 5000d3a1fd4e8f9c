"""No row that a pipeline has taken goes with it, unless that is forced."""

import asyncio
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from headrace_cli.demo.tidepool_stand_in import Answer
from headrace_ingest_writer.pipelines import deletions
from headrace_shared.core.errors import Unavailable
from headrace_shared.models.internal.changes import DeletionRequest, HeldRows
from tests.ingest_writer.mock_source import mock_source
from tests.ingest_writer.pipelines import N, numbered
from tests.support.api import refused, succeeded
from tests.support.command import headrace_command
from tests.support.headrace import Headrace
from tests.support.waiting import eventually

PRUNE = {"definitions": {"pipelines": {}}, "prune": True}


@pytest.fixture
def on_sqlite(empty_headrace):
    return empty_headrace


@pytest.fixture(scope="module")
def on_postgres(postgres):
    with Headrace(DATABASE_URL=postgres.create_database().url) as own, own.replica("ingest-writer"):
        yield own


@pytest.fixture
def headrace(request):
    """Not the usual one, since these tests prune. On PostgreSQL it has two writers."""
    return request.getfixturevalue(getattr(request, "param", "on_sqlite"))


on_both = pytest.mark.parametrize(
    "headrace", ["on_sqlite", pytest.param("on_postgres", marks=pytest.mark.slow)], indirect=True
)


def counts_in(reply):
    problem = refused(reply, 409)
    assert problem["code"] == "pipeline_not_empty"
    return problem["outbox_rows"], problem["dead_letter_rows"]


@on_both
def test_rows_and_dead_letters_stop_a_delete_a_prune_and_its_dry_run(pipeline):
    admin = pipeline.api
    pipeline.save({"columns": [N]}).post([{"n": "one"}, {"n": "two"}])
    pipeline.reaches(dead_letter_rows=2)
    assert counts_in(pipeline.delete()) == (0, 2)

    pipeline.destination.misbehave(Answer(503), times=10_000)  # one writer hears of the pause later
    pipeline.save(paused=True).post(numbered(3))
    assert counts_in(admin.post("/v1/definitions", json=PRUNE | {"dry_run": True})) == (3, 2)
    also = {"definitions": {"pipelines": {}, "locations": {pipeline.name: {"properties": {}}}}}
    reply = admin.post("/v1/definitions", json=PRUNE | also)
    assert counts_in(reply) == (3, 2)
    assert reply.json()["pipelines"] == {pipeline.name: {"outbox_rows": 3, "dead_letter_rows": 2}}
    refused(admin.get(f"/v1/locations/{pipeline.name}"), 404)
    pipeline.reaches(outbox_rows=3, dead_letter_rows=2)

    succeeded(pipeline.delete(force=True))
    refused(admin.get(f"/v1/{pipeline.path}/status"), 404)


@pytest.mark.slow
def test_the_command_line_prunes_such_a_pipeline_only_with_force(pipeline):
    def prune(*options):
        arguments = ("apply", "-f", "-", "--prune", *options)
        return headrace_command(pipeline.api, *arguments, stdin="pipelines: {}")

    pipeline.save(paused=True).post(numbered(1))
    refusal = prune()
    assert refusal.returncode == 1
    assert "1 undelivered row and" in refusal.stderr and "With --force" in refusal.stderr
    assert prune("--force").stdout == f"delete {pipeline.path}\n"


@pytest.mark.slow
def test_a_pipeline_that_cannot_deliver_is_kept_and_goes_on(pipeline):
    pipeline.save().reaches(state="running")
    pipeline.destination.misbehave(Answer(503), times=10_000)
    pipeline.post(numbered(2))
    assert counts_in(pipeline.delete()) == (2, 0)
    pipeline.post(numbered(2, 3))
    pipeline.destination.behave()
    eventually(lambda: pipeline.numbers() == [0, 1, 2])


@on_both
def test_a_busy_pipeline_is_deleted_with_every_acknowledged_row_delivered(pipeline):
    pipeline.save(buffer={"seconds": 60}).reaches(state="running")
    numbers, acknowledged, has_ended = itertools.count(), [], threading.Event()

    def post():
        while not has_ended.wait(0.02):
            reply = pipeline.ask("messages", [{"n": (n := next(numbers))}])
            assert reply.status_code in (200, 404, 503), reply.text
            if reply.is_success:
                acknowledged.append(n)

    with ThreadPoolExecutor(3) as threads:
        posting = [threads.submit(post) for _ in range(3)]
        try:
            eventually(lambda: len(acknowledged) > 10)
            succeeded(pipeline.delete())
        finally:
            has_ended.set()
    for each in posting:
        each.result()
    assert sorted(pipeline.numbers()) == sorted(acknowledged)


def test_a_pipeline_in_the_middle_of_a_topic_stops_reading_and_is_deleted(pipeline, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(20_000))
    pipeline.from_topic(kafka, topic, start="earliest").save(buffer={"max_messages": 1})
    eventually(pipeline.numbers)
    succeeded(pipeline.delete())
    delivered = pipeline.numbers()
    assert delivered == list(range(len(delivered))) and len(delivered) < 20_000


async def test_a_closed_pipeline_takes_no_rows_that_leave_its_cursor_where_it_is(tmp_path):
    async with mock_source(tmp_path) as source:
        source.configure()
        source.runner.hosts["db"] += [{"id": 2, "n": 2}]
        await source.poll()
        async with source.state_store.write() as transaction:
            transaction.totals.closed_by = "a request"
        source.runner.hosts["db"] += [{"id": 3, "n": 3}]

        with pytest.raises(Unavailable, match="being deleted"):
            await source.poll()

        assert source.ids == [2]


class MockCatalog:
    def __init__(self):
        self.answers = []

    async def call(self, service, method, path, *, body):
        self.answers.append(body)


@pytest.mark.parametrize("paused_ids", [set(), {"p"}], ids=["after draining", "at once"])
async def test_a_refused_request_that_arrives_again_closes_nothing(
    paused_ids, tmp_path, monkeypatch
):
    """A replica may read the request from the catalog just before the refusal is stored."""
    monkeypatch.setattr(deletions, "DRAIN_SECONDS", 0)
    catalog = MockCatalog()

    async def closed_by_after(request_id, waiting_rows):
        async with source.state_store.write() as transaction:
            transaction.totals.waiting_rows = waiting_rows
        request = DeletionRequest(id=request_id, pipeline_ids=["p"], dry_run=False)
        tasks_before = asyncio.all_tasks()
        deletions.Deletions(source.database, catalog).answer(request, paused_ids)
        await asyncio.gather(*(asyncio.all_tasks() - tasks_before))
        async with source.state_store.read() as transaction:
            return transaction.totals.closed_by

    async with mock_source(tmp_path) as source:
        assert await closed_by_after("first", waiting_rows=2) is None
        assert await closed_by_after("first", waiting_rows=1) is None
        assert await closed_by_after("first", waiting_rows=0) is None
        assert await closed_by_after("second", waiting_rows=0) == "second"

    refusals = [{"p": HeldRows(outbox_rows=rows, dead_letter_rows=0)} for rows in (2, 1)]
    assert catalog.answers == [*refusals, {}]  # again, since the first answer may have got lost


@pytest.mark.slow
def test_without_the_writer_only_a_forced_delete_succeeds(headrace, pipeline):
    pipeline.save().reaches(state="running")
    writer = headrace.child("ingest-writer")
    writer.suspend()
    try:
        assert refused(pipeline.delete(), 503)["service"] == "ingest-writer"
        pipeline.api.read(pipeline.path)
        succeeded(pipeline.delete(force=True))
    finally:
        writer.resume()


@pytest.mark.slow
def test_a_pipeline_opens_again_when_its_deletion_fails_after_the_writers_answer(
    headrace, pipeline
):
    pipeline.save().reaches(state="running")
    pipeline.destination.misbehave(Answer(503), times=10_000)
    pipeline.post(numbered(1))
    other_admin = headrace.user(admin=True)
    with ThreadPoolExecutor(1) as thread:
        deletion = thread.submit(other_admin.delete, f"/v1/{pipeline.path}")
        problem = eventually(lambda: refused(pipeline.ask("messages", numbered(1)), 503))
        assert problem["code"] == "pipeline_closing"
        succeeded(headrace.admin.delete(f"/v1/users/{other_admin.name}"))
        pipeline.destination.behave()
        assert deletion.result().status_code in (401, 409)  # 409 if the rows were too slow to go
    eventually(lambda: pipeline.post(numbered(1, 2)))
    eventually(lambda: 1 in pipeline.numbers())
