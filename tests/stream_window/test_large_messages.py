"""Compressed messages that are far larger than the window's memory may be."""

from tests.support.large_messages import MB, TOPIC_SETTINGS, padded, produce_in_one_batch
from tests.support.memory import memory_limit


def test_a_flush_of_large_messages_is_counted_whole_and_sampled(headrace, new_stream, apache_kafka):
    topic = apache_kafka.create_topic(settings=TOPIC_SETTINGS)
    stream = new_stream(topic=topic).wake()
    stream.feed([padded(0, 10)])

    with memory_limit(headrace.pid("stream-window"), extra_mb=200):
        produce_in_one_batch(apache_kafka, topic, map(padded, range(1, 601)), "zstd")
        status = stream.once(received=601, skipped=0)

    assert status["sampled_away"] > 0


def test_a_message_past_the_limit_is_skipped_alone(headrace, new_stream, apache_kafka):
    topic = apache_kafka.create_topic(settings=TOPIC_SETTINGS)
    stream = new_stream(topic=topic).wake()
    stream.feed([padded(0, 10)])
    messages = [padded(1, 10), padded(2, 200 * MB), padded(3, 10)]

    with memory_limit(headrace.pid("stream-window"), extra_mb=100):
        produce_in_one_batch(apache_kafka, topic, messages, "zstd")
        stream.once(kept=3, skipped=1)

    assert stream.rows("select n from events order by n") == [[0], [1], [3]]
