"""Every message is in the table once, however the writer ends."""

import random
import time

import pytest

from headrace_cli.demo.tidepool_stand_in import Answer, DropReply, KeyInFlight, Stall
from tests.ingest_writer.pipelines import TABLE, N, bodies_by_key, numbered
from tests.support.servers.kafka_topics import Message
from tests.support.waiting import eventually

WRITER = "ingest-writer"
MESSAGES, KILLS, PARTITIONS = 200_000, 20, 4


@pytest.mark.slow
def test_200_000_messages_arrive_once_through_faults_and_20_kills(
    headrace, pipeline, kafka, tidepool
):
    chance, topic = random.Random(5), kafka.create_topic(PARTITIONS)
    brief = [DropReply(), Answer(503), KeyInFlight(), Stall(0.1)]
    tidepool.misbehave_at_random(*brief * 3, Stall(1.2), probability=0.15, seed=5)
    pipeline.from_topic(kafka, topic).save(
        {"columns": [N], "timeout_seconds": 1}, buffer={"seconds": 0.05, "max_messages": 500}
    )

    share = MESSAGES // KILLS
    for kill, first in enumerate(range(0, MESSAGES, share)):
        numbers = range(first, first + share)
        kafka.produce(topic, [Message(f'{{"n":{n}}}', partition=n % PARTITIONS) for n in numbers])
        reached = first + chance.randrange(1, share // 2)
        eventually(lambda reached=reached: tidepool.row_count(TABLE) >= reached, 180)
        if kill % 5 == 2:
            tidepool.stop()
        time.sleep(chance.uniform(0, 0.05))  # so that the kill falls anywhere within a batch
        headrace.kill(WRITER)
        tidepool.start()

    pipeline.reaches(rows_written=MESSAGES, lag=0, rows_dead_lettered=0, timeout=180)
    arrived = pipeline.numbers()
    assert len(arrived) == MESSAGES
    for partition in range(PARTITIONS):
        in_partition = [n for n in arrived if n % PARTITIONS == partition]
        assert in_partition == list(range(partition, MESSAGES, PARTITIONS))
    assert {len(bodies) for bodies in bodies_by_key(tidepool).values()} == {1}
    assert {write.fault for write in tidepool.writes} >= {*brief, Stall(1.2)}


def test_a_batch_whose_reply_was_lost_keeps_its_key_and_bytes_through_a_crash(
    headrace, pipeline, tidepool
):
    tidepool.misbehave(DropReply(), times=1000)
    pipeline.save().post(numbered(3))
    eventually(lambda: pipeline.numbers() == [0, 1, 2])
    pipeline.save(paused=True).reaches(state="paused")
    held = pipeline.ask("messages", numbered(3, 5), headers={"Idempotency-Key": "once"})

    headrace.kill(WRITER)
    tidepool.behave()
    again = pipeline.ask("messages", numbered(3, 5), headers={"Idempotency-Key": "once"})
    pipeline.save({"columns": [N]}, paused=False).reaches(rows_written=5, lag=0)

    assert held.json() == again.json() == {"accepted": 2}
    assert pipeline.numbers() == list(range(5))
    lost, later = bodies_by_key(tidepool).values()
    assert lost == {b'{"n":0,"note":null}\n{"n":1,"note":null}\n{"n":2,"note":null}\n'}
    assert later == {b'{"n":3}\n{"n":4}\n'}


@pytest.mark.slow
def test_a_request_that_outlives_its_writer_is_waited_for(headrace, pipeline, tidepool):
    tidepool.misbehave(Stall())
    pipeline.save().post(numbered(3))
    eventually(lambda: tidepool.writes)

    headrace.kill(WRITER)
    eventually(lambda: tidepool.writes[-1].status == 409)
    tidepool.behave()

    pipeline.reaches(rows_written=3, batches_written=1, lag=0, rows_dead_lettered=0)
    assert pipeline.numbers() == [0, 1, 2]
