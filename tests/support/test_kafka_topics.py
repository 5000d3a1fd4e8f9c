import time

from aiokafka import AIOKafkaConsumer, TopicPartition


async def test_messages_produced_together_are_fetched_together(embedded_broker):
    """The mock returns one record batch for each fetch, and tests count the rows of a batch."""

    def with_a_pause():
        yield 0
        time.sleep(0.1)  # as on a busy machine
        yield from range(1, 5)

    partition = TopicPartition(embedded_broker.create_topic(), 0)
    embedded_broker.produce(partition.topic, with_a_pause())
    async with AIOKafkaConsumer(
        bootstrap_servers=embedded_broker.bootstrap_servers, auto_offset_reset="earliest"
    ) as consumer:
        consumer.assign([partition])
        fetched = await consumer.getmany(timeout_ms=60_000)

    assert len(fetched[partition]) == 5
