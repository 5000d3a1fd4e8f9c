"""Two ingest writers on one PostgreSQL."""

from contextlib import contextmanager

import pytest

from headrace_cli.demo.tidepool_stand_in import Stall
from tests.ingest_writer.pipelines import TABLE, bodies_by_key, numbered
from tests.ingest_writer.shops import AFTER, CURSOR, NEW_SALES
from tests.support.api import succeeded
from tests.support.servers.kafka_topics import Message
from tests.support.waiting import eventually

WRITER = "ingest-writer"


@pytest.fixture(scope="module")
def replica(headrace):
    with headrace.replica(WRITER) as started:
        yield started


@pytest.fixture
def second(replica):
    """Running, even if the test before this one ended it."""
    if not replica.is_ready():
        replica.restart()
    return replica


class SharedTopic:
    """Two partitions, with the even numbers in one and the odd in the other."""

    def __init__(self, pipeline, kafka):
        self._pipeline, self._kafka, self._produced = pipeline, kafka, 0
        self._name = kafka.create_topic(2)
        pipeline.from_topic(kafka, self._name).save(buffer={"seconds": 0.05, "max_messages": 200})

    def produce(self, count):
        numbers = range(self._produced, self._produced + count)
        self._kafka.produce(self._name, [Message({"n": n}, partition=n % 2) for n in numbers])
        self._produced += count

    def produce_bad_messages(self):
        self._kafka.produce(self._name, [Message(b"bad", partition=each) for each in (0, 1)])

    def wait_until_spread(self):
        admin, prefix = self._kafka.admin(), f"headrace.{self._pipeline.name}."

        def shares():
            groups = [each.group_id for each in admin.list_consumer_groups().result(60).valid]
            return [
                len(member.assignment.topic_partitions)
                for group in groups
                if group.startswith(prefix)
                for member in admin.describe_consumer_groups([group])[group].result(60).members
            ]

        eventually(lambda: shares() == [1, 1])

    def wait_until_each_arrived_once(self, **status):
        self._pipeline.reaches(rows_written=self._produced, lag=0, state="running", **status)
        in_partitions = sorted(self._pipeline.numbers(), key=lambda n: n % 2)
        assert in_partitions == [*range(0, self._produced, 2), *range(1, self._produced, 2)]
        assert all(len(each) == 1 for each in bodies_by_key(self._pipeline.destination).values())


@pytest.fixture
def topic(pipeline, kafka, second):
    made = SharedTopic(pipeline, kafka)
    made.wait_until_spread()
    made.produce(2)
    made.wait_until_each_arrived_once()
    return made


@contextmanager
def frozen(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def wait_for_stalls(tidepool, count):
    eventually(lambda: sum(each.fault == Stall() for each in tidepool.requests) == count)


def test_a_worker_frozen_with_messages_in_hand_wakes_up_and_writes_none(topic, second, tidepool):
    # A bad message has the table described again, between reading a batch and storing it.
    tidepool.misbehave(Stall(), times=2, on="descriptions")
    topic.produce_bad_messages()
    wait_for_stalls(tidepool, 2)

    with frozen(second.process):
        tidepool.behave()
        topic.produce(1000)
        eventually(lambda: tidepool.row_count(TABLE) == 1002)
    topic.wait_until_spread()
    topic.produce(1000)

    topic.wait_until_each_arrived_once(rows_dead_lettered=2)


def test_a_seek_fences_a_worker_that_has_yet_to_see_the_pause(topic, pipeline, second, tidepool):
    tidepool.misbehave(Stall(), times=2, on="descriptions")
    topic.produce_bad_messages()
    wait_for_stalls(tidepool, 2)

    with frozen(second.process):
        result = succeeded(pipeline.save(paused=True).ask("seek", {"to": "end"}))
        tidepool.behave()
    pipeline.save(paused=False)
    topic.produce(10)

    assert result["passed_over"] == 2
    topic.wait_until_each_arrived_once(rows_dead_lettered=0)


def test_a_worker_frozen_during_a_request_has_its_batch_settled_by_another(topic, second, tidepool):
    tidepool.misbehave(Stall(), times=2)
    topic.produce(1000)
    wait_for_stalls(tidepool, 2)

    with frozen(second.process):
        tidepool.behave()
        eventually(lambda: tidepool.row_count(TABLE) == 1002)
    topic.produce(1000)
    topic.wait_until_spread()
    topic.produce(1000)

    topic.wait_until_each_arrived_once(rows_dead_lettered=0)


def test_posted_messages_and_their_keys_are_shared(pipeline, second):
    path, key = f"/v1/{pipeline.save().path}", {"Idempotency-Key": "once"}
    eventually(lambda: second.api.get(f"{path}/status").is_success)

    for api in second.api, pipeline.api:
        succeeded(api.post(f"{path}/messages", json=numbered(3), headers=key))

    status = pipeline.reaches(state="running", rows_written=3, lag=0)
    eventually(lambda: succeeded(second.api.get(f"{path}/status")) == status)
    assert pipeline.numbers() == [0, 1, 2]


def test_a_source_runs_once_and_goes_on_when_its_owner_freezes(
    headrace, own_state, pipeline, second, shops, tidepool
):
    shops.sell("oslo", 1, 2)
    pipeline.from_source(shops.source(), "snapshot", every_seconds=3600).save()
    pipeline.reaches(rows_written=2)
    pipeline.save(paused=True).reaches(state="paused")
    pipeline.save(paused=False).reaches(state="running")
    assert pipeline.numbers() == [1, 2]

    tidepool.misbehave(Stall())
    shops.sell("rome", 3)
    source = shops.source(NEW_SALES, parameters=AFTER)
    pipeline.from_source(source, "incremental", cursor=CURSOR, values={"after": 2}).save()
    wait_for_stalls(tidepool, 1)
    ((owner_url,),) = own_state.execute(
        "select owner_url from ingest_writer_leases where name not like 'replica %' "
        "order by expires_at desc limit 1"
    )
    with frozen(second.process if owner_url == second.url else headrace.child(WRITER)):
        tidepool.behave()
        shops.sell("rome", 4)
        eventually(lambda: 4 in pipeline.numbers())
    shops.sell("rome", 5)

    pipeline.reaches(state="running", rows_written=5, lag=0)
    assert pipeline.numbers() == [1, 2, 3, 4, 5]


def test_a_replica_that_dies_and_one_that_joins_repeat_nothing(topic, second, tidepool):
    tidepool.misbehave(Stall(), times=2)
    topic.produce(1000)
    wait_for_stalls(tidepool, 2)

    second.kill()
    tidepool.behave()
    topic.wait_until_each_arrived_once()
    tidepool.misbehave(Stall())
    topic.produce(1000)
    wait_for_stalls(tidepool, 3)
    second.start()
    topic.wait_until_spread()
    tidepool.behave()

    topic.wait_until_each_arrived_once(rows_dead_lettered=0)


def test_sigterm_lets_a_request_end_so_that_nothing_is_sent_again(topic, second, tidepool):
    tidepool.misbehave(Stall(), times=2)
    topic.produce(1000)
    wait_for_stalls(tidepool, 2)

    second.process.terminate()
    eventually(lambda: not second.is_ready())
    tidepool.behave()

    topic.wait_until_each_arrived_once()
    assert len(bodies_by_key(tidepool)) == len(tidepool.writes)


def test_it_goes_on_when_its_own_database_drops_every_connection(pipeline, own_state, tidepool):
    tidepool.misbehave(Stall())
    pipeline.save().post(numbered(3))
    wait_for_stalls(tidepool, 1)

    own_state.execute(
        "select pg_terminate_backend(pid) from pg_stat_activity "
        "where datname = current_database() and pid <> pg_backend_pid()"
    )
    tidepool.behave()

    eventually(lambda: pipeline.status()["rows_written"] == 3)
    assert pipeline.numbers() == [0, 1, 2]
