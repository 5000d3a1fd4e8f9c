"""A topic that is recreated, truncated or damaged under a pipeline."""

import pytest

from headrace_cli.demo.tidepool_stand_in import Stall
from headrace_ingest_writer.inputs.kafka.positions import PartitionPosition
from headrace_ingest_writer.inputs.kafka.prefetcher import PartitionStopped, Prefetcher
from headrace_shared.core.settings import MB
from headrace_shared.kafka.brokers import Brokers
from headrace_shared.kafka.fetch import Fetcher
from headrace_shared.kafka.protocol import _FirstSupported
from headrace_shared.models.connections.kafka import KafkaConnection
from tests.ingest_writer.pipelines import numbered
from tests.support.api import refused, succeeded
from tests.support.servers.kafka import Kafka
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def test_a_topic_recreated_during_a_slow_write_is_delivered_once(pipeline, kafka, tidepool):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(200))
    tidepool.misbehave(Stall(60))
    pipeline.from_topic(kafka, topic).save()
    eventually(lambda: tidepool.writes)

    kafka.delete_topic(topic)
    kafka.create_topic(name=topic)
    kafka.produce(topic, numbered(200, 600))
    tidepool.behave()

    pipeline.reaches(state="failed", code="topic_replaced", rows_written=200)
    assert succeeded(pipeline.ask("skip-gap")) == {"skipped": None}
    pipeline.reaches(state="running", lag=0, gaps_skipped=1, gaps_of_unknown_size=1)
    assert pipeline.numbers() == list(range(600))


@pytest.mark.parametrize("newest_version", [11, 13])
async def test_no_fetch_reads_a_new_topic_at_the_old_ones_offsets(
    kafka, monkeypatch, newest_version
):
    """Version 11 stands in for a broker older than Kafka 3.1, where a fetch goes by name."""
    prepare, versions = _FirstSupported.prepare, {1: (4, newest_version)}
    monkeypatch.setattr(_FirstSupported, "prepare", lambda it, known: prepare(it, known | versions))
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(2))
    brokers = Brokers(KafkaConnection(**kafka.connection()))
    async with Prefetcher(Fetcher(brokers, topic), kafka.topic_id(topic), MB) as prefetcher:
        prefetcher.start_at(0, (kafka.host, kafka.port), PartitionPosition(0, None))
        assert (await prefetcher.poll(10, 60)).offset == 2
        while prefetcher.has_buffered:
            await prefetcher.poll(10, 60)

        kafka.delete_topic(topic)
        kafka.create_topic(name=topic)
        kafka.produce(topic, numbered(5))

        assert isinstance(await prefetcher.poll(10, 60), PartitionStopped)


def test_a_truncated_log_stays_failed_however_it_grows(headrace, pipeline, other_pipeline):
    watching, away = both = pipeline, other_pipeline
    with Kafka() as kafka:
        topic = kafka.create_topic(2)
        kafka.produce(topic, numbered(200), partition=0)
        kept_bytes = kafka.log_bytes(topic)
        kafka.produce(topic, numbered(200, 400), partition=0)
        for each in both:
            each.from_topic(kafka, topic).save().reaches(rows_written=400)
        away.save(paused=True).reaches(state="paused")

        kafka.kill()
        kafka.truncate(topic, kept_bytes)
        kafka.start()
        watching.reaches(state="failed", code="log_truncated")
        kafka.produce(topic, numbered(400, 700), partition=0)
        kafka.produce(topic, numbered(700, 710), partition=1)
        headrace.kill("ingest-writer")
        away.save(paused=False)

        for each in both:
            status = each.reaches(state="failed", code="log_truncated", rows_written=410)
            assert "partition 0 was truncated from offset 400 to 200" in status["error"]["detail"]
            assert succeeded(each.ask("skip-gap")) == {"skipped": None}
        for each in both:
            each.reaches(state="running", lag=0, gaps_skipped=1, gaps_of_unknown_size=1)
            assert sorted(each.numbers()) == list(range(710))


def test_a_cut_is_noticed_where_no_message_has_been_read(pipeline):
    with Kafka() as kafka:
        topic = kafka.create_topic(2)
        kafka.produce(topic, numbered(20), partition=0)
        kept_bytes = kafka.log_bytes(topic)
        kafka.produce(topic, numbered(20, 40), partition=0)
        pipeline.from_topic(kafka, topic, start="latest").save().reaches(state="running")
        kafka.produce(topic, numbered(40, 41), partition=1)  # once it is sent, both have answered
        pipeline.reaches(rows_written=1)
        pipeline.save(paused=True).reaches(state="paused")

        kafka.kill()
        kafka.truncate(topic, kept_bytes)
        kafka.start()
        kafka.produce(topic, numbered(41, 71), partition=0)
        pipeline.save(paused=False)

        pipeline.reaches(state="failed", code="log_truncated", rows_written=1, timeout=30)
        succeeded(pipeline.ask("skip-gap"))
        pipeline.reaches(state="running", lag=0)
        assert pipeline.numbers() == list(range(40, 71))


def test_a_damaged_partition_holds_up_no_other(pipeline, kafka):
    topic = kafka.create_topic(3)
    for n in 1, 2222, 3:
        kafka.produce(topic, [f'{{"n":{n}}}'.encode()], partition=0)
    kafka.damage(topic, b":2222}", b":2922}")
    pipeline.from_topic(kafka, topic).save().reaches(code="unreadable_batch", rows_written=1)

    kafka.produce(topic, numbered(10, 20), partition=1)
    kafka.produce(topic, numbered(20, 30), partition=2)

    pipeline.reaches(state="failed", code="unreadable_batch", rows_written=21, timeout=20)
    assert pipeline.status()["partitions_held"] == [0]
    kafka.damage(topic, b":2922}", b":2222}")
    pipeline.reaches(state="running", error=None, rows_written=23, partitions_held=[])
    assert refused(pipeline.ask("skip-gap"), 409)["code"] == "no_gap"


@pytest.mark.parametrize("length", [0, 2**30])
def test_a_log_that_its_broker_cannot_read_holds_up_no_other(pipeline, kafka, length):
    topic = kafka.create_topic(2)
    kafka.produce(topic, numbered(1), partition=0)
    kafka.damage_first_length(topic, length)
    kafka.produce(topic, numbered(10, 20), partition=1)

    pipeline.from_topic(kafka, topic).save({"retry_seconds": 0})

    status = pipeline.reaches(state="failed", code="kafka_failed", rows_written=10)
    assert "Partition 0 cannot be read" in status["error"]["detail"]


def test_a_gap_holds_up_no_other_partition_and_is_counted_for_good(pipeline, kafka):
    topic = kafka.create_topic(2)
    pipeline.from_topic(kafka, topic).save().reaches(state="running")
    pipeline.save(paused=True).reaches(state="paused")
    kafka.produce(topic, numbered(10), partition=0)
    kafka.produce(topic, numbered(10, 15), partition=1)
    kafka.delete_records(topic, before_offset=7)

    pipeline.save(paused=False)

    pipeline.reaches(state="failed", code="offsets_removed", rows_written=5, timeout=20)
    assert succeeded(pipeline.ask("skip-gap")) == {"skipped": 7}
    pipeline.reaches(state="running", rows_written=8, lag=0)
    pipeline.save(input={"type": "http"})
    pipeline.reaches(gaps_skipped=1, rows_passed_over=7, gaps_of_unknown_size=0)
