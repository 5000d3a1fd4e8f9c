"""A Kafka-protocol broker inside this process: librdkafka's mock cluster.

Clients can produce, fetch and join groups. It has no admin API, creates a topic on first use, and
keeps only the last few MB of each partition.
"""

import logging
from collections.abc import Iterable
from typing import Self

PARTITIONS_PER_TOPIC = 4  # fixed by librdkafka
TIMEOUT_SECONDS = 30


class MissingDemoExtra(ImportError):
    """The packages that only the demo needs are not installed."""


class EmbeddedBroker:
    """A context manager. Inside it, the broker listens on loopback at `bootstrap_servers`."""

    bootstrap_servers: str

    def __enter__(self) -> Self:
        try:
            from confluent_kafka import Producer
        except ImportError as error:
            raise MissingDemoExtra(
                "The demo's broker needs confluent-kafka. "
                'In a clone of Headrace, run: pip install ".[demo]"'
            ) from error
        self._failures: list[object] = []
        self._producer = Producer(
            {
                "test.mock.num.brokers": 1,
                "log_level": 3,  # errors only
                "logger": logging.getLogger(__name__),
                "on_delivery": self._on_delivery,
                "queue.buffering.max.messages": 0,  # no limit
            }
        )
        (broker,) = self._producer.list_topics(timeout=TIMEOUT_SECONDS).brokers.values()
        self.bootstrap_servers = f"{broker.host}:{broker.port}"
        return self

    def __exit__(self, *details: object) -> None:
        self._producer.close()  # the cluster lives inside its first client

    def create_topic(self, topic: str) -> None:
        self._producer.list_topics(topic, timeout=TIMEOUT_SECONDS)

    def produce(self, topic: str, messages: Iterable[tuple[bytes | None, bytes | None]]) -> None:
        """Send (key, value) pairs, blocking until the broker holds them all."""
        self._failures.clear()
        for key, value in messages:
            self._producer.produce(topic, value, key)
        unsent = self._producer.flush(TIMEOUT_SECONDS)
        if unsent or self._failures:
            reason = self._failures[0] if self._failures else "it did not answer"
            raise ConnectionError(f"The embedded broker did not accept every message: {reason}")

    def _on_delivery(self, error: object, _message: object) -> None:
        if error is not None:
            self._failures.append(error)
