"""A stream's answer is right, or says that it is not complete. Through the API, on Apache Kafka."""

from datetime import UTC, datetime

from tests.stream_window.streams import frozen, records
from tests.support.api import refused
from tests.support.servers.kafka_relay import relayed
from tests.support.servers.kafka_topics import Message
from tests.support.waiting import eventually

COUNTING = "select count(*) from events"
TOTAL = "select sum(events)::bigint from totals"


def outcome(run):
    return run["rows"], run["incomplete_reasons"]


def test_a_young_stream_is_complete_only_for_a_period_that_it_watched(new_stream):
    stream = new_stream()
    assert outcome(stream.run(COUNTING)) == ([[0]], ["unwatched"])
    stream.watched().feed([{"n": 1}] * 3)

    for sql in (COUNTING, TOTAL):
        assert outcome(stream.run(sql)) == outcome(stream.run(sql, 600)) == ([[3]], ["unwatched"])
        assert "`last_seconds`" in stream.run(sql)["warnings"][0]
        run = stream.run_watched(sql)
        assert (run["rows"], run["complete"], run["warnings"]) == ([[3]], True, [])
        assert run["window"]["covered_seconds"] == run["window"]["seconds"]
    day = stream.rollup("totals")
    assert (day["complete"], day["incomplete_reasons"]) == (False, ["unwatched"])
    assert day["accuracy"] == {"events": "lower_bound"}

    both = "select (select count(*) from events), (select count(*) from totals)"
    eventually(lambda: outcome(stream.run(both, 1)) == ([[0, 0]], []))
    too_long = {"source": stream.source(COUNTING, 24 * 3600 + 1)}
    refusal = refused(stream.api.post("/v1/runs", json=too_long), 422)
    assert refusal["errors"][0]["field"] == "query.last_seconds"


def test_unreadable_messages_mark_the_window_and_the_rollups(new_stream):
    stream = new_stream().watched()
    stream.feed([{"n": 1}, b"not json"] * 50)
    for sql in (COUNTING, TOTAL):
        run = stream.run_watched(sql)
        assert outcome(run) == ([[50]], ["malformed"])
        assert "50 malformed messages" in run["warnings"][0]
    assert sum(step["malformed"] for step in stream.rollup("totals")["coverage"]) == 50


def test_a_topic_made_again_between_two_polls_is_read_from_its_start(
    new_stream, headrace, apache_kafka
):
    stream = new_stream().wake()
    stream.feed([{"n": 1}] * 100)
    with frozen(headrace.pid("stream-window")):
        apache_kafka.delete_topic(stream.topic)
        apache_kafka.create_topic(name=stream.topic)
        apache_kafka.produce(stream.topic, [{"n": 2}] * 300)
    eventually(lambda: (status := stream.status())["kept"] + status["skipped"] == 400)

    run = stream.run("select count(*), count(distinct (n, _offset)) from events")
    assert run["rows"] == [[400 - stream.status()["skipped"]] * 2]
    assert "skipped" in run["incomplete_reasons"]
    assert any("deleted" in warning for warning in run["warnings"])


def test_a_broker_that_once_does_not_know_the_topic_causes_no_replay(new_stream, apache_kafka):
    topic = apache_kafka.create_topic()
    apache_kafka.produce(topic, [Message({"n": 0}, timestamp_ms=1_700_000_000_000)])
    with relayed(apache_kafka) as relay:
        relay.hide(topic, times=1)
        connection = {"bootstrap_servers": relay.bootstrap_servers}
        stream = new_stream(topic=topic, connection=connection).watched()
        stream.feed([{"n": 1}])
        relay.hide(topic, times=1)
        eventually(lambda: not relay.is_hiding)
        apache_kafka.produce(topic, [{"n": 2}])
        eventually(lambda: [2] in stream.rows("select n from events"))
        assert outcome(stream.run_watched("select n from events order by n")) == ([[1], [2]], [])


def test_a_field_that_was_only_null_takes_the_type_of_its_first_value(new_stream):
    rollups = {"r": {"measures": {"most": {"op": "max", "column": "before.qty"}}}}
    stream = new_stream(rollups=rollups).watched()
    stream.feed([{"before": None}])
    stream.feed([{"before": {"qty": 9}}, {"before": {"qty": 10}}])
    run = stream.run_watched("select max(before.qty), count(*) from events")
    assert outcome(run) == ([[10, 3]], [])
    assert stream.rows("select max(most) from r") == [[10]]


def test_one_bad_value_among_integers_marks_only_the_queries_that_read_it(new_stream):
    stream = new_stream().watched()
    # In one batch, so that all are in the first second.
    messages = [{"n": value, "other": 1} for value in ["bad", *range(1, 101)]]
    stream.kafka.produce(stream.topic, messages, partition=0)
    stream.once(kept=101, mistyped=1)

    assert stream.schema()["columns"][0] == {"name": "n", "type": "integer"}
    assert outcome(stream.run_watched("select max(n) from events")) == ([[100]], ["mistyped"])
    assert outcome(stream.run_watched("select max(other) from events")) == ([[1]], [])


def test_a_weighted_count_with_events_missing_is_an_estimate(new_stream):
    measures = {"n": {"op": "count"}, "most": {"op": "max", "column": "v"}}
    stream = new_stream(max_events_per_second=20, rollups={"r": {"measures": measures}}).wake()
    stream.feed([{"v": 1}] * 1000)
    rollup = stream.rollup("r")
    assert rollup["accuracy"] == {"n": "estimated", "most": "lower_bound"}
    assert rollup["incomplete_reasons"] == ["sampled", "unwatched"]


def test_the_runs_time_zone_governs_the_sql(new_stream):
    stream = new_stream()
    sql = "select date_trunc('day', timestamptz '2026-02-03 20:00:00Z') as midnight"
    for zone, hour in [(None, (3, 0)), ("Asia/Tokyo", (3, 15))]:
        [row] = records(stream.run(sql, time_zone=zone))
        assert datetime.fromisoformat(row["midnight"]) == datetime(2026, 2, *hour, tzinfo=UTC)
