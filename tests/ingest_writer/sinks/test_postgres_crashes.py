"""Every message is in PostgreSQL once, however the writer and the database end."""

import random
import time

import pytest

from tests.ingest_writer.pipelines import N, Pipeline
from tests.ingest_writer.warehouse import warehouse_in
from tests.support.servers.kafka_topics import Message
from tests.support.servers.postgres import Postgres
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

MESSAGES, KILLS, PARTITIONS, REFUSED_EVERY = 200_000, 10, 4, 4999
# A commit that did not wait for the log would be lost in nearly every crash.
CARELESS = {"synchronous_commit": "off", "wal_writer_delay": "10s", "wal_writer_flush_after": "1GB"}


def test_200_000_messages_arrive_once_through_kills_and_lost_commit_replies(headrace, kafka, name):
    chance, faults, topic = random.Random(21), random.Random(1), kafka.create_topic(PARTITIONS)
    victims = chance.sample(["writer", "database"] * (KILLS // 2), KILLS)
    with (
        Postgres(settings=CARELESS) as server,
        warehouse_in(server) as warehouse,
        Pipeline(headrace.admin, warehouse, name) as pipeline,
    ):
        warehouse.execute("""set synchronous_commit = on;
            alter table orders add check (n >= 0), add arrival serial""")
        warehouse.relay.drops_reply = lambda: faults.random() < 0.1
        pipeline.from_topic(kafka, topic)
        pipeline.save({"columns": [N]}, buffer={"seconds": 0.05, "max_messages": 1000})

        def has_reached(count):
            return warehouse.execute("select count(*) from orders")[0][0] >= count

        share = MESSAGES // KILLS
        for victim, first in zip(victims, range(0, MESSAGES, share), strict=True):
            kafka.produce(topic, list(messages(range(first, first + share))))
            reached = first + chance.randrange(1, share // 2)
            eventually(lambda reached=reached: has_reached(reached), 180)
            time.sleep(chance.uniform(0, 0.05))  # so that the kill falls anywhere within a batch
            if victim == "writer":
                headrace.kill("ingest-writer")
            else:
                server.kill()
                server.start()

        refused = len(range(0, MESSAGES, REFUSED_EVERY))
        pipeline.reaches(rows_written=MESSAGES, lag=0, rows_dead_lettered=refused, timeout=180)
        arrived = [n for (n,) in warehouse.execute("select n from orders order by arrival")]
    for partition in range(PARTITIONS):
        in_partition = [n for n in arrived if n % PARTITIONS == partition]
        assert in_partition == list(range(partition, MESSAGES, PARTITIONS))
    assert warehouse.relay.replies_dropped >= 5


def messages(numbers):
    for n in numbers:
        yield Message(f'{{"n":{n}}}', partition=n % PARTITIONS)
        if n % REFUSED_EVERY == 0:
            yield Message('{"n":-1}', partition=n % PARTITIONS)
