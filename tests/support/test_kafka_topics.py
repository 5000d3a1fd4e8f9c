import time

from aiokafka import AIOKafkaConsumer, TopicPartition

from tests.support.servers.mock_kafka import MockKafka


async def test_messages_produced_together_are_fetched_together():
    """The mock returns one record batch for each fetch, and tests count the rows of a batch."""

    def with_a_pause():
        yield 0
        time.sleep(0.1)  # as on a busy machine
        yield from range(1, 5)

    with MockKafka() as mock:
        partition = TopicPartition(mock.create_topic(), 0)
        mock.produce(partition.topic, with_a_pause())
        async with AIOKafkaConsumer(
            bootstrap_servers=mock.bootstrap_servers, auto_offset_reset="earliest"
        ) as consumer:
            consumer.assign([partition])
            fetched = await consumer.getmany(timeout_ms=60_000)

    assert len(fetched[partition]) == 5
