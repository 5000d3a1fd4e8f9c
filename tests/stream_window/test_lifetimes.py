"""Going idle, restarting, falling behind, and the limits, on a Headrace with small settings."""

from contextlib import suppress
from pathlib import Path

import pytest

from tests.stream_window.streams import frozen, is_in, records
from tests.support.api import refused
from tests.support.headrace import Headrace
from tests.support.servers.kafka_topics import Message
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

USERS = {"measures": {"users": {"op": "distinct", "column": "user"}}}


@pytest.fixture(scope="module")
def headrace():
    with Headrace(
        STREAM_IDLE_SECONDS=4,
        STREAM_MAX_ACTIVE=2,
        STREAM_MAX_COLUMNS=3,
        STREAM_MAX_MESSAGE_KB=1,
        STREAM_WINDOW_MB=128,
        STREAM_QUERY_WORKERS=2,
        STREAM_QUERY_MEMORY_MB=256,
    ) as own:
        yield own


def held_by(process, kafka):
    """Connections to the broker and, on Linux, blocks of shared memory."""
    held = [each for each in process.net_connections() if each.raddr[1:2] == (kafka.port,)]
    for descriptor in Path(f"/proc/{process.pid}/fd").glob("*"):
        with suppress(FileNotFoundError):
            held += [name for name in [descriptor.readlink().name] if "headrace-rows" in name]
    return held


def test_an_idle_stream_holds_nothing_and_wakes_at_the_end(new_stream, headrace, apache_kafka):
    service, stream = headrace.child("stream-window"), new_stream(pinned=True)
    stream.once(state="consuming")
    stream.feed([{"n": 1}])
    assert held_by(service, apache_kafka)

    stream.edit(pinned=False)
    stream.watch()
    assert stream.once(state="idle")["window"]["rows"] == 0  # so reading the status is no look
    eventually(lambda: held_by(service, apache_kafka) == [])
    assert stream.schema()["columns"] == [{"name": "n", "type": "integer"}]

    apache_kafka.produce(stream.topic, [{"n": 2}])
    assert stream.total() == 1
    stream.edit(pinned=True)
    stream.wake().feed([{"n": 3}])
    assert (stream.rows("select n from events"), stream.total()) == ([[3]], 2)

    # A fill has the window's events again, and the rollup gains only the one that came since.
    stream.edit(pinned=False, on_wake="fill")
    stream.once(state="idle")
    apache_kafka.produce(stream.topic, [{"n": 4}])
    stream.edit(pinned=True)
    stream.filled()
    assert (stream.rows("select n from events order by n"), stream.total()) == (
        [[1], [2], [3], [4]],
        3,
    )
    stream.edit(pinned=False)
    eventually(lambda: held_by(service, apache_kafka) == [])


def test_columns_rollups_and_the_sample_outlive_a_restart(new_stream, headrace, apache_kafka):
    stream = new_stream(pinned=True, rollups={"r": USERS}).wake()
    sampled = new_stream(pinned=True, max_events_per_second=100).wake()
    stream.feed({"user": n, "late": None} for n in range(3000))

    def assert_keys_follow_the_rule():
        keys = [f"k{n}" for n in range(2000)]
        sampled.feed(Message(b"{}", key) for key in keys)
        run = sampled.run("select _key from events order by _offset")
        assert (one_in := run["window"]["sample_one_in"]) > 1
        assert run["rows"] == [[key] for key in keys if is_in(key, one_in)]

    assert_keys_follow_the_rule()
    headrace.restart()
    stream.once(state="consuming", received=0)
    sampled.once(state="consuming")
    assert_keys_follow_the_rule()
    assert stream.feed({"user": n, "new": 1, "late": 2} for n in range(2000, 5000))[
        "ignored_fields"
    ] == ["new"]
    assert stream.schema()["columns"][1] == {"name": "late", "type": "integer"}
    assert stream.total() == 6000
    [hour] = records(stream.in_one_step("r"))
    assert hour["users"] == pytest.approx(5000, rel=0.05)


def test_a_consumer_that_fell_behind_jumps_to_the_end(new_stream, headrace, apache_kafka):
    stream = new_stream(pinned=True).wake()
    stream.feed([{"n": 0}])
    with frozen(headrace.pid("stream-window"), then_seconds=7):
        apache_kafka.produce(stream.topic, [{"n": 1}] * 500)
    stream.once(received=1, skipped=500, state="consuming")
    stream.feed([{"n": 2}])

    run = stream.run("select n from events order by n")
    assert (run["rows"], run["incomplete_reasons"]) == ([[0], [2]], ["skipped", "unwatched"])
    assert run["window"]["caption"].endswith("2 events · 500 skipped")
    assert stream.rollup("totals")["accuracy"] == {"events": "lower_bound"}
    counted = f'headrace_stream_messages_total{{fate="skipped",stream="{stream.name}"}} 500.0'
    assert counted in stream.api.get("/metrics/stream-window").text


def test_large_messages_and_further_fields_are_left_out_and_named(new_stream, kafka):
    stream = new_stream(pinned=True).wake()
    kafka.produce(stream.topic, [{"a": "x" * 1024}, dict.fromkeys("abcde", 1)])
    status = stream.once(kept=1, skipped=1)
    assert "HEADRACE_STREAM_MAX_MESSAGE_KB" in status["warnings"][0]
    assert status["ignored_fields"] == ["d", "e"]
    run = stream.run("select a, b, c from events")
    assert (run["rows"], run["incomplete_reasons"]) == ([[1, 1, 1]], ["skipped", "unwatched"])


def test_wide_messages_are_sampled_to_fit_the_bytes(new_stream, apache_kafka):
    stream = new_stream(pinned=True).wake()
    status = stream.feed([{"text": "x" * 1000}] * 8000)
    assert status["sampled_away"] > 0 and status["window"]["sample_one_in"] > 1


def test_one_stream_too_many_is_refused_until_another_stops(new_stream):
    first, _, third = new_stream(pinned=True).wake(), new_stream(pinned=True).wake(), new_stream()
    reply = third.api.post(f"/v1/streams/{third.name}/watch")
    assert "HEADRACE_STREAM_MAX_ACTIVE" in refused(reply, 503)["detail"]
    assert reply.headers["retry-after"] == "30"
    assert third.run("select 1")["error"]["code"] == "too_many_streams"
    third.edit(pinned=True)
    assert third.once(state="error")["error"]["code"] == "too_many_streams"
    first.delete()
    third.once(state="consuming")


def test_runaway_queries_cost_nobody_a_window_a_flush_or_an_answer(new_stream, headrace, name):
    heavy = headrace.user([name])
    stream = new_stream(pinned=True, connection={"groups": {name: "query"}}).wake()
    stream.feed([{"n": 1}])
    greedy = stream.source("select list(repeat(range::text, 1000)) from range(1e8::int), events")
    assert heavy.run(greedy)["error"]["code"] == "out_of_memory"

    endless = "select sum(hash(range + n)) from range(1e15::bigint), events"
    service = headrace.child("stream-window")
    asking = {"json": {"source": stream.source(endless)}, "headers": {"Prefer": "respond-async"}}
    runs = [heavy.post("/v1/runs", **asking).json()["id"] for _ in range(3)]
    stream.feed([{"n": 2}])
    assert stream.rows("select n from events order by n") == [[1], [2]]
    assert {heavy.read(f"runs/{run}")["status"] for run in runs} == {"running"}
    for run in runs:
        heavy.post(f"/v1/runs/{run}/cancel")

    assert heavy.run(stream.source("select count(*) from events"))["rows"] == [[2]]
    late = heavy.run(stream.source(endless, timeout_seconds=1))
    assert "timeout" in late["error"]["code"]
    assert stream.once(kept=2, skipped=0) and headrace.pid("stream-window") == service.pid


def test_a_damaged_batch_is_skipped_and_never_shown(new_stream, headrace, apache_kafka):
    stream = new_stream(pinned=True).wake()
    with frozen(headrace.pid("stream-window")):
        apache_kafka.produce(stream.topic, [b'{"n":2222}'])
        apache_kafka.damage(stream.topic, b":2222}", b":2922}")
    stream.once(received=0, skipped=1, state="consuming")
    stream.feed([{"n": 2}])

    run = stream.run("select n from events")
    assert (run["rows"], run["incomplete_reasons"]) == ([[2]], ["skipped", "unwatched"])
