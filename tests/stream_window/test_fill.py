"""`on_wake: fill`: a stream that wakes reads back its window's length."""

import time
from datetime import UTC, datetime

from tests.formats.decoding import record
from tests.support.servers.kafka_topics import Message
from tests.support.waiting import eventually

BY_KIND = {"group_by": ["kind"], "measures": {"n": {"op": "count"}}}


def ago(seconds):
    return int((time.time() - seconds) * 1000)


def aged(*ages_seconds, **fields):
    return [Message({"age": age, **fields}, timestamp_ms=ago(age)) for age in ages_seconds]


def test_a_window_is_full_at_once_and_has_each_event_once(new_stream, kafka):
    stream = new_stream(on_wake="fill", rollups={"by_kind": BY_KIND})
    kafka.produce(stream.topic, aged(7200, 3600, *[*range(1500, 0, -100)] * 3, kind="past"))

    status = stream.filled()
    assert (status["kept"], status["fill"]["events"], status["warnings"]) == (45, 45, [])
    assert status["window"]["covered_seconds"] == 1800
    stream.feed([{"age": 0, "kind": "live"}] * 5)
    run = stream.run(
        "select kind, count(*), count(distinct (_partition, _offset)),"
        " bool_and(_received_at = _timestamp) from events group by 1 order by 1"
    )
    assert run["rows"] == [["live", 5, 5, False], ["past", 45, 45, True]]
    assert (run["complete"], run["warnings"]) == (True, [])
    assert (run["window"]["events"], run["window"]["filled_events"]) == (50, 45)

    for sql in ("select count(*) from events", "select sum(n) from by_kind"):
        run = stream.run(sql, 390)
        assert (int(run["rows"][0][0]), run["complete"]) == (3 * 3 + 5, True)
    since = datetime.fromtimestamp(time.time() - 1600, UTC).isoformat()
    assert stream.rollup("totals", since=since)["complete"] and stream.total() == 50
    assert stream.rollup("totals")["incomplete_reasons"] == ["unwatched"]


def test_by_default_a_stream_starts_from_now(new_stream, kafka):
    stream = new_stream()
    kafka.produce(stream.topic, aged(10))
    status = stream.wake().feed([{"age": 0}])
    assert (status["kept"], status["fill"]) == (1, None)


def test_other_columns_fill_the_window_again(new_stream, kafka):
    stream = new_stream(on_wake="fill")
    kafka.produce(stream.topic, aged(300, 200))
    stream.filled()
    stream.feed(aged(0, price=1.5))

    def prices():
        assert stream.filled()["kept"] == 3
        run = stream.run("select price from events order by age")
        assert (run["complete"], stream.total()) == (True, 3)
        return [price for [price] in run["rows"]]

    proposal = stream.infer()
    assert (proposal["added"], prices()) == (["price"], [1.5, None, None])
    stream.edit(columns=[proposal["columns"][0], {"name": "price", "type": "decimal", "scale": 2}])
    assert prices() == ["1.50", None, None]


def test_waking_again_counts_nothing_twice_whatever_the_clocks_say(new_stream, apache_kafka):
    stream = new_stream(on=apache_kafka, on_wake="fill")
    topic, elsewhere = stream.topic, apache_kafka.create_topic()
    for produced in (8, 16, 24):
        apache_kafka.produce(topic, aged(600, 0, -2, -600))
        stream.edit(topic=topic)
        assert stream.filled()["received"] == produced - 4
        stream.feed(aged(300, 0, -2, -600))
        assert stream.rows("select count(*), count(distinct _offset) from events") == [
            [produced, produced]
        ]
        assert stream.total() == produced
        run = stream.run("select sum(events) from totals", 1200)
        assert (int(run["rows"][0][0]), run["complete"]) == (produced, True)
        assert max(step["seconds"] for step in stream.rollup("totals")["coverage"]) == 60
        assert "stamped in the future" in stream.status()["warnings"][0]
        stream.edit(topic=elsewhere)  # ends its reading of the topic, as going idle would
        assert stream.filled()["received"] == 0


def test_deleted_records_are_not_covered(new_stream, apache_kafka):
    stream = new_stream(on=apache_kafka, partitions=2, on_wake="fill")
    apache_kafka.produce(stream.topic, aged(900, 800, 700, 100), partition=0)
    apache_kafka.produce(stream.topic, aged(1000, 200), partition=1)
    apache_kafka.delete_records(stream.topic, before_offset=2)

    assert "deleted or compacted" in stream.filled()["warnings"][0]
    run = stream.run("select age from events order by 1")
    assert run["rows"] == [[100], [200], [700], [1000]]
    assert run["incomplete_reasons"] == ["unwatched"]
    assert 698 <= run["window"]["covered_seconds"] < 800
    run = stream.run("select age from events order by 1", 600)
    assert (run["rows"], run["complete"], run["warnings"]) == ([[100], [200]], True, [])


def test_only_committed_transactions_are_filled_and_an_open_one_arrives_live(
    new_stream, apache_kafka, name
):
    stream = new_stream(on=apache_kafka, on_wake="fill")
    producer = apache_kafka.producer({"transactional.id": name})
    producer.init_transactions(60)
    for n, end in enumerate([producer.commit_transaction, producer.abort_transaction, None]):
        producer.begin_transaction()
        producer.produce(stream.topic, b'{"n": %d}' % n, timestamp=ago(60))
        assert producer.flush(60) == 0
        if end:
            end(60)

    assert stream.filled()["kept"] == 1
    producer.commit_transaction(60)
    stream.once(kept=2)
    run = stream.run("select n, _received_at = _timestamp from events order by n")
    assert (run["rows"], run["complete"]) == ([[0, True], [2, False]], True)


def test_a_busy_past_is_sampled_and_ends_at_the_budget(new_stream, apache_kafka):
    stream = new_stream(
        on=apache_kafka, partitions=3, on_wake="fill", row_budget=6000, sample_by="position"
    )
    end_ms = ago(0)
    past = (Message(b'{"n": 1}', None, n % 3, end_ms - 10 * n) for n in range(90_000, 0, -1))
    apache_kafka.produce(stream.topic, past, compression="lz4")

    status = stream.filled()
    assert status["window"]["rows"] <= 6000 and status["window"]["sample_one_in"] == 8
    assert 300 <= status["fill"]["seconds"] < 900
    run = stream.run("select sum(_weight) from events")
    assert run["incomplete_reasons"] == ["sampled"]
    assert abs(int(run["rows"][0][0]) / run["window"]["events"] - 1) < 0.02


def test_a_fill_waits_for_the_registry_and_live_events_do_not(new_stream, kafka, mock_registry):
    mock_registry.is_down = True
    stream = new_stream(on_wake="fill", connection=mock_registry.settings)
    stopping = new_stream(topic=stream.topic, on_wake="fill", connection=mock_registry.settings)
    versions = [record(n="long"), record(n="long", more="long")]
    past = [mock_registry.framed(each, {"n": n, "more": 0}) for n, each in enumerate(versions)]
    kafka.produce(stream.topic, [Message(each, timestamp_ms=ago(100)) for each in past])
    for each in (stream.wake(), stopping.wake()):
        eventually(lambda each=each: "has paused" in str(each.status()["warnings"]))

    assert stream.feed([{"n": 2}])["fill"]["state"] == "filling"
    run = stream.run("select n from events")
    assert (run["rows"], run["incomplete_reasons"]) == ([[2]], ["unwatched"])
    assert "has paused" in run["warnings"][-1]
    stopping.edit(on_wake="now")
    eventually(lambda: stopping.status()["fill"]["state"] == "stopped")

    mock_registry.is_down = False
    assert stream.filled()["skipped"] == 0
    run = stream.run("select n from events order by n")
    assert (run["rows"], run["complete"], stream.total()) == ([[0], [1], [2]], True, 3)
