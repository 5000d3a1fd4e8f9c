"""A partition that its broker cannot read."""

import pytest

from tests.stream_window.streams import frozen


@pytest.mark.parametrize("length", [0, 2**30])
def test_a_damaged_partition_is_skipped_and_the_others_go_on(
    headrace, new_stream, apache_kafka, length
):
    stream = new_stream(partitions=2).wake()

    with frozen(headrace.pid("stream-window")):
        apache_kafka.produce(stream.topic, [{"n": 0}], partition=0)
        apache_kafka.damage_first_length(stream.topic, length)

    stream.once(skipped=1)
    stream.feed([{"n": 1}, {"n": 2}], partition=1)
    assert stream.rows("select n from events order by n") == [[1], [2]]
