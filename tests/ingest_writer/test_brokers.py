"""A pipeline on a cluster whose leaders move, and on a log that is damaged."""

import pytest

from tests.ingest_writer.pipelines import numbered
from tests.support.api import succeeded
from tests.support.servers.kafka import Kafka, SecondBroker
from tests.support.servers.kafka_topics import Message

pytestmark = pytest.mark.slow


def test_a_leader_that_moves_is_followed_and_one_that_is_lost_stops_no_other(
    pipeline, other_pipeline
):
    with Kafka() as kafka:
        topic = kafka.create_topic()
        pipeline.from_topic(kafka, topic).save().reaches(state="running")  # places the group
        with SecondBroker(kafka) as second:
            topic = kafka.create_topic(2, brokers=[[1, 2], [2, 1]])
            pipeline.from_topic(kafka, topic).save(buffer={"seconds": 0.1, "max_messages": 70})
            kafka.produce(topic, numbered(500), partition=1)
            pipeline.reaches(rows_written=500)
            lone = kafka.create_topic(2, brokers=[[1], [2]])
            other_pipeline.from_topic(kafka, lone).save().reaches(state="running")
            kafka.produce(topic, [Message({"n": n}, partition=n % 2) for n in range(500, 1000)])

            second.stop()

        kafka.produce(topic, [Message({"n": n}, partition=n % 2) for n in range(1000, 1500)])
        pipeline.reaches(rows_written=1500, lag=0, state="running", error=None)

        kafka.produce(lone, numbered(5), partition=0)
        status = other_pipeline.reaches(rows_written=5, code="unreachable", lag=None)
        assert "Partition 1 cannot be read" in status["error"]["detail"]
    assert sorted(pipeline.numbers()) == list(range(1500))


def test_a_damaged_batch_stops_it_there_until_an_admin_moves_on(pipeline, kafka):
    topic = kafka.create_topic()
    for n in 1, 2222, 3:
        kafka.produce(topic, [f'{{"n":{n}}}'.encode()])
    kafka.damage(topic, b":2222}", b":2922}")

    pipeline.from_topic(kafka, topic).save(buffer={"seconds": 5})

    status = pipeline.reaches(state="failed", code="unreadable_batch", rows_written=1)
    assert "partition 0 from offset 1 to before 2" in status["error"]["detail"]
    assert succeeded(pipeline.ask("skip-gap")) == {"skipped": 1}
    pipeline.reaches(state="running", rows_written=2)
    assert pipeline.numbers() == [1, 3]
