"""The test servers keep the promises that other tests rely on."""

import asyncpg
import pymysql
import pytest
import redis
from aiokafka import AIOKafkaConsumer, TopicPartition

from tests.support.servers.kafka_topics import Message
from tests.support.servers.mock_kafka import MockKafka

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("server", ["postgres", "mariadb", "pgbouncer"])
def test_each_database_is_fresh(request, server):
    server = request.getfixturevalue(server)
    setup = "create table sales (qty int); insert into sales values ({})"
    databases = [server.create_database(setup.format(qty)) for qty in (1, 2)]
    assert [each.execute("select qty from sales") for each in databases] == [[(1,)], [(2,)]]


@pytest.mark.parametrize("server", ["postgres", "pgbouncer"])
async def test_postgres_needs_its_password(request, server):
    database = request.getfixturevalue(server).create_database()
    with pytest.raises(asyncpg.PostgresError, match="authentication failed"):
        await asyncpg.connect(database.url, password="wrong")
    connection = await asyncpg.connect(database.url)
    assert await connection.fetchval("select current_database()") == database.name
    await connection.close()


def test_mariadb_needs_a_password_on_each_of_its_addresses(mariadb):
    for host in mariadb.addresses:
        address = {"host": host, "port": mariadb.port}
        pymysql.connect(**address, user=mariadb.user, password=mariadb.password).close()
        for user in (mariadb.user, "root"):
            with pytest.raises(pymysql.OperationalError, match="Access denied"):
                pymysql.connect(**address, user=user)


def test_redis_answers(redis_server):
    with redis.Redis.from_url(redis_server.url) as client:
        assert client.ping()


async def read(kafka, topic, count):
    async with AIOKafkaConsumer(
        bootstrap_servers=kafka.bootstrap_servers,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
    ) as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        records = [await consumer.getone() for _ in range(count)]
    return [(record.key, record.value) for record in records]


async def test_kafka_and_its_mock_hold_keys_and_null_values(kafka):
    with MockKafka() as mock:
        for cluster in (kafka, mock):
            topic = cluster.create_topic()
            cluster.produce(topic, [{"n": 1}, Message(None, key="gone")], compression="zstd")
            assert await read(cluster, topic, 2) == [(None, b'{"n": 1}'), (b"gone", None)]
            assert topic in cluster.topics()


async def test_kafka_grows_and_forgets(kafka):
    topic = kafka.create_topic(2)
    kafka.add_partitions(topic, total=3)
    kafka.produce(topic, range(150_000), partition=0)
    kafka.delete_records(topic, before_offset=149_999)
    assert kafka.end_offsets(topic) == [150_000, 0, 0]
    assert await read(kafka, topic, 1) == [(None, b"149999")]


async def test_kafka_has_transactions(kafka):
    topic = kafka.create_topic(settings={"cleanup.policy": "delete"})
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions()
    for value, end in [("no", producer.abort_transaction), ("yes", producer.commit_transaction)]:
        producer.begin_transaction()
        producer.produce(topic, value)
        producer.flush()
        end()
    assert await read(kafka, topic, 1) == [(None, b"yes")]
