"""Moving a paused pipeline to another place in its topic."""

from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from headrace_cli.demo.tidepool_stand_in import Answer
from headrace_ingest_writer.inputs.kafka import restores
from headrace_ingest_writer.inputs.kafka.positions import Gap, LogRanges, PartitionPosition
from headrace_ingest_writer.inputs.kafka.seeks import Seek, kafka_time_ms
from tests.ingest_writer.pipelines import numbered
from tests.support.api import refused, succeeded
from tests.support.command import in_process
from tests.support.servers.kafka_topics import Message

RECENTLY = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)
LOG = LogRanges("topic", {0: range(10, 100)}, {})


def seek(pipeline, to, **options):
    return pipeline.ask("seek", {"to": to, **options})


def counts(reply):
    result = succeeded(reply)
    return result["repeated"], result["passed_over"]


def minute(n):
    return RECENTLY + timedelta(minutes=n)


def at(offset, **fields):
    return PartitionPosition(offset, "topic", **fields)


def plan(old, offset, *, target="start", before=None, commits=None):
    return Seek(target, {0: offset}, LOG, {0: before or old}, commits or {}, False).plan({0: old})


@pytest.mark.slow
def test_a_pipeline_rereads_from_a_time_and_skips_to_the_end(pipeline, kafka):
    topic = kafka.create_topic(2)
    stamped = [Message({"n": n}, None, n % 2, kafka_time_ms(minute(n))) for n in range(10)]
    kafka.produce(topic, stamped)
    pipeline.from_topic(kafka, topic).save().reaches(rows_written=10)
    assert refused(seek(pipeline, "start"), 409)["code"] == "not_paused"
    assert counts(seek(pipeline, "1969-12-31T23:59:59.999Z", dry_run=True)) == (10, 0)
    assert counts(seek(pipeline, "9999-01-01T00:00:00+01:00", dry_run=True)) == (0, 0)
    pipeline.save(paused=True)

    assert succeeded(seek(pipeline, minute(7).isoformat())) == {
        "repeated": 3,
        "passed_over": 0,
        "partitions": [{"partition": 0, "from": 5, "to": 4}, {"partition": 1, "from": 5, "to": 3}],
    }
    pipeline.reaches(lag=3, gaps_skipped=0)
    pipeline.save(paused=False).reaches(state="running", rows_written=13, lag=0, error=None)
    assert sorted(pipeline.numbers()[10:]) == [7, 8, 9]

    pipeline.save(paused=True).reaches(state="paused")
    kafka.produce(topic, numbered(10, 14), partition=0)
    tried = in_process(pipeline.api, "seek", pipeline.name, "end", "--dry-run")
    done = in_process(pipeline.api, "seek", pipeline.name, "end")

    assert tried.stdout == done.stdout == "0\t5\t9\n1\t5\t5\n"
    assert "0 repeated · 4 passed over. Nothing was changed" in tried.stderr
    pipeline.reaches(lag=0, gaps_skipped=1, rows_passed_over=4)
    entries = pipeline.api.read("audit", kind="pipelines", name=pipeline.name)["items"]
    seeks = [each["fields"] for each in entries if each["action"] == "seek"]
    assert seeks == [["end"], [minute(7).isoformat()]]


@pytest.mark.slow
def test_a_seek_overrides_start_and_follows_the_batches_in_the_outbox(pipeline, kafka, tidepool):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(5))
    pipeline.from_topic(kafka, topic, start="latest").save(paused=True)
    assert succeeded(seek(pipeline, "start")) == {
        "repeated": 0,
        "passed_over": 0,
        "partitions": [{"partition": 0, "from": None, "to": 0}],
    }
    tidepool.misbehave(Answer(503, retry_after_seconds=600))
    pipeline.save(paused=False).reaches(state="retrying", outbox_rows=5)
    pipeline.save(paused=True)

    assert counts(seek(pipeline, "start")) == (5, 0)

    pipeline.save(paused=False).reaches(state="running", rows_written=10, lag=0, error=None)
    assert pipeline.numbers() == [*range(5), *range(5)]


@pytest.mark.slow
def test_a_seek_leaves_a_gap_and_a_replaced_topic_behind(pipeline, kafka):
    topic = kafka.create_topic(2)
    kafka.produce(topic, numbered(10), partition=0)
    pipeline.from_topic(kafka, topic).save(paused=True)
    succeeded(seek(pipeline, "start"))
    kafka.delete_records(topic, before_offset=7)
    pipeline.save(paused=False).reaches(code="offsets_removed", partitions_held=[0])
    pipeline.save(paused=True)

    assert counts(seek(pipeline, "start")) == (0, 7)
    pipeline.reaches(partitions_held=[], lag=3, gaps_skipped=1, rows_passed_over=7)

    kafka.delete_topic(topic)
    kafka.create_topic(1, name=topic)
    kafka.produce(topic, numbered(20, 22))

    assert counts(seek(pipeline, "start")) == (None, None)
    pipeline.save(paused=False).reaches(state="running", rows_written=2, gaps_of_unknown_size=1)
    assert pipeline.numbers() == [20, 21]


def test_a_seek_needs_a_topic_and_an_unambiguous_target(pipeline):
    pipeline.save(paused=True)

    assert refused(seek(pipeline, "start"), 409)["code"] == "not_kafka"
    for target in ("middle", "2026-03-01T06:00:00", "2026-02-30T06:00:00Z", 1772344800, "17"):
        [error] = refused(seek(pipeline, target), 422)["errors"]
        assert error["field"] == "to"
        assert "a time with its offset" in error["message"]


def test_no_earlier_commit_makes_a_seek_look_like_a_restore():
    commits = {0: at(50, generation=4)}

    moved = plan(at(50, generation=3), 10, commits=commits).changes

    assert restores.detect_restore(moved, commits, has_batches=True) == {}


def test_a_reader_that_got_further_meanwhile_is_not_moved_back_from_the_end():
    result = plan(at(120), 100, target="end", before=at(90)).result

    assert (result.repeated, result.passed_over, result.partitions[0].to) == (0, 0, 120)


@pytest.mark.parametrize("old", [at(120), at(50, gap=Gap("log_truncated", "", 40, None))])
def test_nothing_is_counted_in_a_truncated_log(old):
    planned = plan(old, 10)

    assert (planned.result.repeated, planned.result.passed_over) == (None, None)
    assert planned.changes == {0: at(10, generation=1)}


def test_messages_stay_in_doubt_unless_the_seek_asks_for_repeats():
    old = at(50, in_doubt_until=60)

    assert plan(old, 55).changes == {0: replace(old, offset=55, generation=1)}
    assert plan(old, 40).changes == {0: at(40, generation=1)}
    assert plan(old, 40).result.repeated == 20


def test_a_time_between_two_milliseconds_leaves_out_the_earlier():
    assert kafka_time_ms(datetime(1970, 1, 1, microsecond=1001, tzinfo=UTC)) == 2
