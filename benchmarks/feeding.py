"""Puts the events on a topic."""

import math
import time
from collections.abc import Callable

from benchmarks import events
from tests.support.servers.kafka import Kafka

CHUNK = 1000
FLUSH_SECONDS = 120

Value = Callable[[int], bytes]


class Feed:
    """Each call goes on from the event where the last one ended."""

    def __init__(self, kafka: Kafka, topic: str, value: Value = events.value) -> None:
        self.sent = 0
        self._value = value
        self._topic = topic
        self._producer = kafka.producer({"linger.ms": 20, "queue.buffering.max.messages": 0})

    def send(self, count: int, per_second: float = math.inf) -> None:
        produce, first, started = self._producer.produce, self.sent, time.monotonic()
        while self.sent < first + count:
            time.sleep(max(started + (self.sent - first) / per_second - time.monotonic(), 0))
            end = min(self.sent + int(min(CHUNK, per_second / 20 + 1)), first + count)
            for n in range(self.sent, end):
                produce(self._topic, self._value(n), events.key(n))
            self.sent = end
            self._producer.poll(0)
        if unsent := self._producer.flush(FLUSH_SECONDS):
            raise RuntimeError(f"Kafka did not take {unsent} events")


def filled_topic(kafka: Kafka, count: int, value: Value = events.value) -> str:
    topic = kafka.create_topic()
    Feed(kafka, topic, value).send(count)
    return topic
