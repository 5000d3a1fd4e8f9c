"""What tests do to a Kafka cluster: make topics, fill them and look at them."""

import json
import logging
import struct
import uuid
from typing import NamedTuple

from confluent_kafka import KafkaException, Producer, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from tests.support.waiting import eventually

TIMEOUT_SECONDS = 60


class Message(NamedTuple):
    """A value and a key are bytes, text, None for null, or anything else to be sent as JSON."""

    value: object
    key: object = None
    partition: int | None = None
    timestamp_ms: int = 0


class KafkaTopics:
    bootstrap_servers: str

    def connection(self, **changes):
        """The body of a Headrace connection to this cluster."""
        return {"type": "kafka", "bootstrap_servers": self.bootstrap_servers, **changes}

    def producer(self, settings=None):
        """A confluent_kafka Producer, for what `produce` does not do, such as transactions."""
        return Producer(self._client_settings() | (settings or {}))

    def admin(self):
        return AdminClient(self._client_settings())

    def produce(self, topic, messages, *, partition=None, compression="none", settings=None):
        """Send values, or `Message`s, in order, and return once the broker holds them all.

        A partition's messages share a record batch until it is full, however busy the machine is.
        """
        failures = []
        producer = self.producer(
            {
                "compression.type": compression,
                "max.in.flight": 1,  # keeps the order through a retry
                "message.max.bytes": 64 * 2**20,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: error and failures.append(error),
                "queue.buffering.max.messages": 0,  # no limit
                "linger.ms": 1000 * TIMEOUT_SECONDS,  # until `flush`
                "sticky.partitioning.linger.ms": 10,  # its default follows `linger.ms`
                **(settings or {}),
            }
        )
        # Otherwise messages reach their partitions one by one, while `flush` is already sending.
        producer.list_topics(topic, TIMEOUT_SECONDS)
        for item in messages:
            message = item if isinstance(item, Message) else Message(item)
            chosen = partition if message.partition is None else message.partition
            producer.produce(
                topic,
                _encode(message.value),
                _encode(message.key),
                partition=-1 if chosen is None else chosen,
                timestamp=message.timestamp_ms,
            )
        unsent = producer.flush(TIMEOUT_SECONDS)
        if unsent or failures:
            raise RuntimeError(f"{unsent + len(failures)} messages were not sent: {failures[:3]}")

    def create_topic(self, partitions=1, *, name=None, settings=None, brokers=None):
        """Make a topic, and return its name, which is unique unless given.

        `brokers` has for each partition the ids of its replicas, the leader first.
        """
        name = name or unique_topic_name()
        admin = self.admin()
        placed = {"replica_assignment": brokers} if brokers else {}
        topic = NewTopic(name, partitions, config=settings or {}, **placed)
        admin.create_topics([topic])[name].result(TIMEOUT_SECONDS)
        self._wait_for_partitions(name, partitions)
        return name

    def add_partitions(self, topic, *, total):
        admin = self.admin()
        admin.create_partitions([NewPartitions(topic, total)])[topic].result(TIMEOUT_SECONDS)
        self._wait_for_partitions(topic, total)

    def delete_topic(self, topic):
        admin = self.admin()
        admin.delete_topics([topic])[topic].result(TIMEOUT_SECONDS)
        eventually(lambda: topic not in self.topics())

    def delete_records(self, topic, *, before_offset, partition=0):
        """Remove a partition's oldest messages, as retention does."""
        admin = self.admin()
        for deletion in admin.delete_records(
            [TopicPartition(topic, partition, before_offset)]
        ).values():
            deletion.result(TIMEOUT_SECONDS)

    def topics(self):
        """The number of partitions of each topic, by name."""
        topics = self.admin().list_topics(timeout=TIMEOUT_SECONDS).topics
        return {name: len(topic.partitions) for name, topic in topics.items()}

    def topic_id(self, topic):
        """In hexadecimal."""
        admin = self.admin()
        found = admin.describe_topics(TopicCollection([topic]))[topic].result(TIMEOUT_SECONDS)
        halves = (
            found.topic_id.get_most_significant_bits(),
            found.topic_id.get_least_significant_bits(),
        )
        return struct.pack(">qq", *halves).hex()

    def end_offsets(self, topic):
        """The next offset of each partition, in order."""
        admin = self.admin()
        partitions = [TopicPartition(topic, number) for number in range(self.topics()[topic])]
        answers = admin.list_offsets({partition: OffsetSpec.latest() for partition in partitions})
        return [answers[partition].result(TIMEOUT_SECONDS).offset for partition in partitions]

    def has_broker(self):
        try:
            return bool(self.admin().list_topics(timeout=2).brokers)
        except KafkaException:
            return False

    def _wait_for_partitions(self, topic, count):
        def all_have_leaders():
            try:
                return len(self.end_offsets(topic)) == count
            except (KeyError, KafkaException):
                return False

        eventually(all_have_leaders)

    def _client_settings(self):
        return {"bootstrap.servers": self.bootstrap_servers, "logger": logging.getLogger(__name__)}


def unique_topic_name():
    return f"test-{uuid.uuid4().hex[:12]}"


def _encode(value):
    return value if isinstance(value, bytes | str | None) else json.dumps(value)
