"""An older copy of the data folder, and consumer groups that only look like one."""

import shutil
import sqlite3
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, TopicPartition

from headrace_cli.demo.tidepool_stand_in import Answer, TidepoolStandIn
from tests.ingest_writer.pipelines import Pipeline, numbered
from tests.ingest_writer.test_holds import hold
from tests.support.api import refused, succeeded
from tests.support.headrace import Headrace, unique_name
from tests.support.ports import free_port
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

UNAVAILABLE = Answer(503, retry_after_seconds=600)


def resolve(pipeline, position):
    return pipeline.ask("resolve-restore", {"position": position})


def numbers_in_doubt(pipeline):
    letters = pipeline.dead_letters()
    assert all(letter["in_doubt"] for letter in letters)
    return [int(text[6:-1]) for letter in letters for text in letter["messages"]]


def commit_with_no_mark(kafka, pipeline, offset):
    admin, topic = kafka.admin(), pipeline.body["input"]["topic"]
    groups = [each.group_id for each in admin.list_consumer_groups().result(60).valid]
    (group,) = [each for each in groups if each.startswith(f"headrace.{pipeline.name}.")]

    def commit():
        offsets = ConsumerGroupTopicPartitions(group, [TopicPartition(topic, 0, offset)])
        try:
            reply = admin.alter_consumer_group_offsets([offsets])[group].result(60)
        except KafkaException:  # the member has yet to leave
            return False
        return reply.topic_partitions[0].error is None

    eventually(commit)


def test_an_older_copy_holds_until_an_admin_chooses_where_to_go_on(kafka, tmp_path):
    with Headrace() as headrace, ExitStack() as stack:

        def started(name):
            tidepool = stack.enter_context(TidepoolStandIn(free_port()))
            pipeline, topic = Pipeline(headrace.admin, tidepool, name), kafka.create_topic()
            kafka.produce(topic, numbered(10))
            pipeline.from_topic(kafka, topic).save().reaches(rows_written=10)
            return pipeline

        def produce(pipeline, *bounds):
            kafka.produce(pipeline.body["input"]["topic"], numbered(*bounds))

        def strand(pipeline, *bounds):
            pipeline.destination.misbehave(UNAVAILABLE)
            produce(pipeline, *bounds)
            pipeline.reaches(state="retrying")

        plain, resent, old_outbox, lost_outbox, idle = map(started, "abcde")
        strand(old_outbox, 10, 15)
        headrace.stop()
        shutil.copytree(headrace.data_dir, tmp_path / "copy")

        headrace.start()
        old_outbox.reaches(rows_written=15, state="running")
        for each in plain, resent, lost_outbox:
            produce(each, 10, 1010)
            each.reaches(rows_written=1010)
        strand(lost_outbox, 1010, 1015)
        headrace.stop()
        shutil.rmtree(headrace.data_dir)
        shutil.copytree(tmp_path / "copy", headrace.data_dir)
        old_outbox.destination.forget_keys()
        produce(plain, 1010, 1020)
        produce(lost_outbox, 1015, 1020)

        headrace.start()
        for each in plain, resent, old_outbox, lost_outbox:
            each.reaches(state="failed", code="restored", rows_written=10, timeout=30)
        idle.reaches(state="running", error=None)
        assert refused(resolve(idle, "saved"), 409)["code"] == "not_restored"
        assert refused(plain.ask("skip-gap"), 409)["code"] == "restored"
        assert refused(plain.ask("seek", {"to": "end", "dry_run": True}), 409)["code"] == "restored"

        assert succeeded(resolve(plain, "consumer_group")) == {"rows_in_doubt": 0}
        assert succeeded(resolve(resent, "saved")) == {"rows_in_doubt": 0}
        for each in old_outbox, lost_outbox:
            assert succeeded(resolve(each, "consumer_group")) == {"rows_in_doubt": 5}
        for each in plain, resent, old_outbox, lost_outbox:
            each.reaches(state="running", lag=0)
        assert plain.numbers() == list(range(1020))
        assert resent.numbers() == [*range(1010), *range(10, 1010)]
        assert old_outbox.numbers() == list(range(15))
        assert numbers_in_doubt(old_outbox) == list(range(10, 15))
        assert lost_outbox.numbers() == [*range(1010), *range(1015, 1020)]
        assert numbers_in_doubt(lost_outbox) == list(range(1010, 1015))
        entries = headrace.admin.read("audit", kind="pipelines")["items"]
        chosen = {each["name"]: each["fields"] for each in entries if each["action"] != "create"}
        assert chosen == {name: ["saved" if name == "b" else "consumer_group"] for name in "abcd"}


def test_a_group_that_somebody_has_reset_moves_nothing(pipeline, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(10))
    pipeline.from_topic(kafka, topic).save().reaches(rows_written=10)
    pipeline.save(paused=True).reaches(state="paused")
    kafka.produce(topic, numbered(10, 20))

    commit_with_no_mark(kafka, pipeline, 20)

    pipeline.save(paused=False).reaches(state="running", rows_written=20, error=None)
    assert pipeline.numbers() == list(range(20))


def test_a_held_pipeline_does_not_trust_a_group_that_was_reset(headrace, pipeline, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(10))
    pipeline.from_topic(kafka, topic).save().reaches(rows_written=10)
    hold(headrace, pipeline)
    kafka.produce(topic, numbered(10, 20))
    commit_with_no_mark(kafka, pipeline, 20)

    assert refused(resolve(pipeline, "consumer_group"), 409)["code"] == "group_lost"
    assert succeeded(resolve(pipeline, "set_aside")) == {"rows_in_doubt": 10}

    kafka.produce(topic, numbered(20, 25))
    pipeline.reaches(state="running", rows_written=15)
    assert pipeline.numbers() == [*range(10), *range(20, 25)]
    assert numbers_in_doubt(pipeline) == list(range(10, 20))


def test_a_copy_from_before_there_were_marks_is_held_by_the_groups_offset(kafka, tidepool):
    """Release 0.1.0 stored no epochs and committed no marks."""
    with Headrace() as headrace:
        pipeline, topic = Pipeline(headrace.admin, tidepool, unique_name()), kafka.create_topic()
        kafka.produce(topic, numbered(10))
        pipeline.from_topic(kafka, topic).save().reaches(rows_written=10)
        pipeline.save(paused=True).reaches(state="paused")
        kafka.produce(topic, numbered(10, 30))
        commit_with_no_mark(kafka, pipeline, 20)
        with closing(sqlite3.connect(headrace.data_dir / "ingest-writer.db", 60)) as state, state:
            state.execute(
                "update ingest_writer_lanes set position = json_remove(position, '$.epoch')"
            )

        pipeline.save(paused=False).reaches(code="restored", rows_written=10, timeout=30)

        assert succeeded(resolve(pipeline, "consumer_group")) == {"rows_in_doubt": 0}
        pipeline.reaches(state="running", lag=0)
        assert pipeline.numbers() == [*range(10), *range(20, 30)]
