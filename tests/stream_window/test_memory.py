"""One cap on all of a replica's streams, under a memory limit of the operating system."""

import pytest

from headrace_shared.core.settings import MB
from tests.stream_window.streams import frozen
from tests.support.headrace import Headrace
from tests.support.memory import memory_limit

CAP_MB = 128


@pytest.fixture(scope="module")
def headrace():
    # A long lag limit, so that a busy machine makes no stream skip.
    with Headrace(STREAM_MEMORY_MB=CAP_MB, STREAM_MAX_LAG_SECONDS=120) as own:
        yield own


def test_streams_of_huge_messages_stay_under_the_cap_and_spare_a_small_one(
    headrace, new_stream, apache_kafka
):
    rollups = {"r": {"group_by": ["text"], "measures": {"n": {"op": "count"}}}}
    small, *huge = streams = [new_stream(rollups=rollups).watched() for _ in range(4)]
    for stream in streams:
        stream.feed([{"text": "first"}])
        stream.rollup("r")
    message = b'{"text": "%b"}' % (b"a" * (MB - 100_000))

    with memory_limit(headrace.pid("stream-window"), extra_mb=CAP_MB):
        for stream in huge:
            apache_kafka.produce(stream.topic, [message] * 400, compression="zstd")
            small.feed([{"text": "small"}] * 1000)
        statuses = [stream.once(received=401, state="consuming") for stream in huge]

    for stream, status in zip(huge, statuses, strict=True):
        assert "HEADRACE_STREAM_MEMORY_MB" in status["warnings"][0]
        assert stream.total() == 401
        assert "sampled" in stream.run("select count(*) from events")["incomplete_reasons"]
    run = small.run_watched("select count(*) from events")
    assert (run["rows"], run["complete"], small.status()["warnings"]) == ([[3001]], True, [])


def test_a_backlog_larger_than_the_cap_is_fetched_a_share_at_a_time(
    headrace, new_stream, apache_kafka
):
    stream, pid = new_stream().wake(), headrace.pid("stream-window")
    stream.feed([{"text": "first"}])

    with memory_limit(pid, extra_mb=CAP_MB // 2):
        with frozen(pid):
            apache_kafka.produce(stream.topic, [b'{"text": "%b"}' % (b"a" * (MB // 4))] * 400)
        stream.once(received=401, skipped=0)
