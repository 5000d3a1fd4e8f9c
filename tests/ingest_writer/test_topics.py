"""A Kafka topic as a pipeline's input."""

import base64

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions

from headrace_cli.demo.tidepool_stand_in import Answer
from tests.ingest_writer.pipelines import N, numbered
from tests.support.api import refused, succeeded
from tests.support.servers.kafka_topics import Message, unique_topic_name
from tests.support.waiting import eventually


def test_a_topic_is_delivered_in_order_within_each_partition(pipeline, kafka):
    topic = kafka.create_topic(4)
    kafka.produce(topic, [Message({"n": n}, partition=n % 4) for n in range(1000)])
    pipeline.from_topic(kafka, topic).save(buffer={"seconds": 0.1, "max_messages": 300})

    status = pipeline.reaches(rows_written=1000, lag=0, state="running", error=None)

    for partition in range(4):
        arrived = [n for n in pipeline.numbers() if n % 4 == partition]
        assert arrived == list(range(partition, 1000, 4))
    writes = pipeline.destination.writes
    assert status["batches_written"] == len(writes) == len({write.key for write in writes})
    assert max(write.body.count(b"\n") for write in writes) == 300
    assert {(write.key.split(":")[0], write.key.count(":")) for write in writes} == {
        (pipeline.name, 2)
    }


@pytest.mark.slow
def test_a_backlog_goes_in_full_batches_even_with_no_time_to_buffer(pipeline, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, [*numbered(2500), b"{bad"])

    pipeline.from_topic(kafka, topic).save(buffer={"seconds": 0, "max_messages": 2000})

    pipeline.reaches(rows_written=2500, rows_dead_lettered=1)
    assert [write.body.count(b"\n") for write in pipeline.destination.writes] == [2000, 500]
    assert [each["origin"] for each in pipeline.dead_letters()] == ["partition 0, offset 2500"]


@pytest.mark.slow
def test_the_position_is_published_to_the_consumer_group(pipeline, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(7))
    pipeline.from_topic(kafka, topic).save().reaches(rows_written=7)

    admin = kafka.admin()
    groups = [each.group_id for each in admin.list_consumer_groups().result(60).valid]
    (group,) = [each for each in groups if each.startswith(f"headrace.{pipeline.name}.")]

    def committed():
        answer = admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])[group]
        return [each.offset for each in answer.result(60).topic_partitions]

    eventually(lambda: committed() == [7])


def test_bad_messages_are_set_aside_alone_and_as_they_came(pipeline, kafka):
    topic = kafka.create_topic()
    bad = [None, b"", b"{bad", b"[1]", b'{"n": 5, "x": "\xff"}']
    kafka.produce(topic, [{"n": 1}, *bad, b'{\n  "n": 2\n}'])

    pipeline.from_topic(kafka, topic).save().reaches(rows_written=2, rows_dead_lettered=5, lag=0)

    assert pipeline.numbers() == [1, 2]
    *texts, binary = letters = pipeline.dead_letters()
    assert [letter["messages"] for letter in texts] == [[""], [""], ["{bad"], ["[1]"]]
    assert (binary["encoding"], base64.b64decode(binary["messages"][0])) == ("base64", bad[-1])
    assert [each["origin"] for each in letters] == [f"partition 0, offset {n}" for n in range(1, 6)]


@pytest.mark.slow
def test_every_compression_is_read_and_aborted_records_are_not(pipeline, kafka):
    topic = kafka.create_topic()
    for n, compression in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        kafka.produce(topic, [{"n": n, "note": "a" * 500}], compression=compression)
    kafka.produce(topic, [None])
    pipeline.from_topic(kafka, topic, skip_tombstones=True).save().reaches(rows_written=4)

    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions()
    for numbers, end in ([4, 5, 6], "commit_transaction"), ([98, 99], "abort_transaction"):
        producer.begin_transaction()
        for n in numbers:
            producer.produce(topic, f'{{"n": {n}}}')
        producer.flush()
        getattr(producer, end)()
    eventually(lambda: kafka.end_offsets(topic) == [12])

    pipeline.reaches(rows_written=7, lag=0, rows_skipped=1, rows_dead_lettered=0)
    assert pipeline.numbers() == list(range(7))


def test_a_mistyped_topic_is_reported_and_not_created(pipeline, kafka):
    topic = unique_topic_name()
    pipeline.from_topic(kafka, topic).save()

    status = pipeline.reaches(state="failed", code="topic_not_found", lag=None)

    assert topic in status["error"]["detail"]
    assert topic not in kafka.topics()


@pytest.mark.slow
def test_latest_skips_what_is_there_but_nothing_of_a_partition_added_later(pipeline, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(100, 105))
    pipeline.from_topic(kafka, topic, start="latest").save().reaches(state="running", lag=0)

    kafka.add_partitions(topic, total=2)
    kafka.produce(topic, [Message({"n": n}, partition=n % 2) for n in range(6)])

    pipeline.reaches(rows_written=6, lag=0)
    assert sorted(pipeline.numbers()) == list(range(6))


@pytest.mark.slow
def test_pausing_and_editing_keep_the_position_and_the_outbox(pipeline, kafka, tidepool):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(5))
    tidepool.misbehave(Answer(503), times=1000)
    pipeline.from_topic(kafka, topic).save().reaches(state="retrying", outbox_rows=5)

    kafka.produce(topic, numbered(5, 8))
    pipeline.save(paused=True).reaches(state="paused", lag=8, outbox_rows=5)
    tidepool.behave()
    pipeline.save({"columns": [N]}, paused=False).reaches(rows_written=8, lag=0)

    assert pipeline.numbers() == list(range(8))
    assert len({(write.key, write.body) for write in tidepool.writes}) == 2


def test_the_batch_of_an_input_that_was_edited_away_is_still_sent(pipeline, kafka, tidepool):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(5))
    tidepool.misbehave(Answer(503, retry_after_seconds=600))
    pipeline.from_topic(kafka, topic).save().reaches(state="retrying", outbox_rows=5)

    pipeline.save(input={"type": "http"}).reaches(rows_written=5, lag=0)

    assert len({write.key for write in tidepool.writes}) == 1


@pytest.mark.slow
def test_offsets_that_retention_removed_fail_it_until_an_admin_moves_on(pipeline, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(10))
    pipeline.from_topic(kafka, topic).save().reaches(rows_written=10)
    assert refused(pipeline.ask("skip-gap"), 409)["code"] == "no_gap"
    pipeline.save(paused=True).reaches(state="paused")
    kafka.produce(topic, numbered(10, 50))
    kafka.delete_records(topic, before_offset=47)

    status = pipeline.save(paused=False).reaches(state="failed", code="offsets_removed")

    assert "removed 37 messages" in status["error"]["detail"]
    assert succeeded(pipeline.ask("skip-gap")) == {"skipped": 37}
    pipeline.reaches(state="running", rows_written=13, lag=0)
    assert pipeline.numbers() == [*range(10), 47, 48, 49]
    entries = pipeline.api.read("audit", kind="pipelines", name=pipeline.name)["items"]
    assert [entry["action"] for entry in entries] == ["skip-gap", "update", "update", "create"]


@pytest.mark.slow
def test_a_topic_made_anew_is_noticed_though_it_has_grown_past_the_position(pipeline, kafka):
    topic = kafka.create_topic(2)
    kafka.produce(topic, numbered(3), partition=0)
    pipeline.from_topic(kafka, topic).save().reaches(rows_written=3)
    pipeline.save(paused=True).reaches(state="paused")
    kafka.delete_topic(topic)
    kafka.create_topic(2, name=topic)
    kafka.produce(topic, numbered(3, 13), partition=0)

    pipeline.save(paused=False).reaches(state="failed", code="topic_replaced", rows_written=3)

    assert succeeded(pipeline.ask("skip-gap")) == {"skipped": None}
    pipeline.reaches(state="running", rows_written=13, lag=0)
    assert pipeline.numbers() == list(range(13))
