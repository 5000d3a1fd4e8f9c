"""A stream on a topic of its own, with short forms for what these tests do to it."""

import itertools
import os
import signal
import threading
import time
from contextlib import contextmanager
from datetime import datetime

from xxhash import xxh3_64_intdigest

from tests.support.api import succeeded
from tests.support.headrace import unique_name
from tests.support.waiting import eventually


class Stream:
    def __init__(self, api, kafka, *, partitions=1, connection=None, topic=None, **fields):
        self.api, self.kafka, self.name = api, kafka, unique_name()
        self.topic = topic or kafka.create_topic(partitions)
        api.save(f"connections/{self.name}", kafka.connection(**(connection or {})))
        self.body = {"connection": self.name, "topic": self.topic}
        self.edit(**fields)

    def edit(self, **fields):
        self.body |= fields
        return self.api.save(f"streams/{self.name}", self.body)

    def delete(self):
        self.api.delete(f"/v1/streams/{self.name}")

    def watch(self):
        return succeeded(self.api.post(f"/v1/streams/{self.name}/watch"))

    def wake(self):
        eventually(lambda: self.watch()["state"] == "consuming")
        return self

    def filled(self):
        """Wakes it, and gives the status once its fill is done."""
        eventually(lambda: (self.watch()["fill"] or {}).get("state") == "done")
        return self.status()

    def watched(self, seconds=1):
        """Awake for so long. Only what is produced afterwards can be in a complete answer."""
        eventually(lambda: self.watch()["window"]["covered_seconds"] >= seconds)
        return self

    def status(self):
        status = self.api.read(f"streams/{self.name}/status")
        fates = ("kept", "sampled_away", "malformed", "tombstones")
        if status["received"] != sum(status[fate] for fate in fates):
            raise RuntimeError(f"the counters do not add up: {status}")
        return status

    def once(self, **expected):
        """The status, when it has these values."""

        def reached():
            status = self.status()
            assert {name: status[name] for name in expected} == expected, status
            return status

        return eventually(reached)

    def feed(self, messages, **options):
        """Produces them, and gives the status once all have been received."""
        messages, before = list(messages), self.status()["received"]
        self.kafka.produce(self.topic, messages, **options)
        return self.once(received=before + len(messages))

    def source(self, sql, last_seconds=None, **fields):
        query = {"stream": self.name, "sql": sql}
        query |= {"last_seconds": last_seconds} if last_seconds else {}
        return {"connection": self.name, "query": query, **fields}

    def run(self, sql, last_seconds=None, **options):
        return self.api.run(self.source(sql, last_seconds), **options)

    def over_all_watched(self, ask):
        """`ask(last_seconds)`, again if the period slid past the first events meanwhile."""

        def attempt():
            seconds = self.status()["window"]["covered_seconds"]
            answer = ask(seconds)
            return self.status()["window"]["covered_seconds"] <= seconds + 1 and answer

        return eventually(attempt)

    def run_watched(self, sql):
        """Over the time since `watched()`."""
        return self.over_all_watched(lambda seconds: self.run(sql, seconds))

    def rows(self, sql):
        run = self.run(sql, limit=100_000)
        assert run["status"] == "succeeded", run["error"]
        return run["rows"]

    def schema(self):
        return self.api.read(f"streams/{self.name}/schema")

    def infer(self):
        return succeeded(self.api.post(f"/v1/streams/{self.name}/schema/infer"))

    def rollup(self, name, **query):
        return self.api.read(f"streams/{self.name}/rollups/{name}", **query)

    def in_one_step(self, name):
        """All of a rollup's minutes merged, even when the test runs across the hour."""
        steps = self.rollup("totals")["rows"]
        first, last = (int(datetime.fromisoformat(steps[n][0]).timestamp()) // 60 for n in (0, -1))
        length = next(each for each in itertools.count(60) if first // each == last // each)
        return self.rollup(name, step_minutes=length)

    @contextmanager
    def running_at(self, per_second, message_of):
        """Produces `message_of(n)` steadily. Gives the list of those that the broker holds."""
        sent, done = [], threading.Event()

        def produce():
            producer = self.kafka.producer({"max.in.flight": 1})
            while not done.wait(0.1):
                batch = [message_of(len(sent) + n) for n in range(per_second // 10)]
                for message in batch:
                    producer.produce(self.topic, message.value, message.key)
                assert producer.flush(60) == 0
                sent.extend(batch)

        thread = threading.Thread(target=produce)
        thread.start()
        try:
            yield sent
        finally:
            done.set()
            thread.join()

    def total(self):
        return sum(events for *_, events in self.rollup("totals")["rows"])


def records(reply):
    names = [column["name"] for column in reply["columns"]]
    return [dict(zip(names, row, strict=True)) for row in reply["rows"]]


def is_in(key, one_in):
    """Whether a sample of 1 in N has the key, by the rule that the manual gives."""
    return xxh3_64_intdigest(str(key).encode()) < 2**64 // one_in


@contextmanager
def frozen(pid, then_seconds=0):
    """Stops a process that the test started, for the block and then for so long."""
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
        time.sleep(then_seconds)
    finally:
        os.kill(pid, signal.SIGCONT)
