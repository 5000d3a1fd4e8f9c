"""Compressed messages that are far larger than the writer's memory may be."""

import pytest

from tests.ingest_writer.pipelines import N, numbered
from tests.support.api import succeeded
from tests.support.large_messages import MB, TOPIC_SETTINGS, padded, produce_in_one_batch
from tests.support.memory import memory_limit

pytestmark = pytest.mark.slow


@pytest.fixture
def topic(pipeline, kafka):
    """Its pipeline has delivered message 0, and is paused."""
    topic = kafka.create_topic(settings=TOPIC_SETTINGS)
    kafka.produce(topic, numbered(1))
    pipeline.from_topic(kafka, topic).save({"columns": [N]}).reaches(rows_written=1)
    pipeline.save(paused=True).reaches(state="paused")
    return topic


def test_1200_messages_of_a_megabyte_are_all_delivered(headrace, pipeline, kafka, topic):
    produce_in_one_batch(kafka, topic, map(padded, range(1, 401)), "zstd")
    kafka.produce(topic, map(padded, range(401, 1201)), compression="zstd")
    assert kafka.log_bytes(topic) < MB

    with memory_limit(headrace.pid("ingest-writer"), extra_mb=150):
        pipeline.save(paused=False).reaches(rows_written=1201, lag=0, timeout=180)

    assert pipeline.numbers() == list(range(1201))


def test_a_message_past_the_limit_holds_its_partition_and_is_skipped_alone(
    headrace, pipeline, kafka, topic
):
    produce_in_one_batch(kafka, topic, [padded(1), padded(2, 200 * MB), padded(3)], "zstd")

    with memory_limit(headrace.pid("ingest-writer"), extra_mb=100):
        pipeline.save(paused=False)
        status = pipeline.reaches(state="failed", code="message_too_large", rows_written=2)
        assert "partition 0 at offset 2" in status["error"]["detail"]
        assert "HEADRACE_MAX_DECOMPRESSED_MB" in status["error"]["detail"]
        assert succeeded(pipeline.ask("skip-gap")) == {"skipped": 1}
        pipeline.reaches(state="running", rows_written=3, lag=0, rows_passed_over=1)

    assert pipeline.numbers() == [0, 1, 3]
