"""The load on the ingest writer. Each input brings the numbers from 0 up, each to land once."""

from collections import Counter

import asyncpg

from headrace_cli.demo.tidepool_stand_in import Column
from tests.chaos.load import Load, TryAgain

AT_A_TIME = 10


class Delivering(Load):
    table: str

    def __init__(self, deployment, tidepool, pipeline_input):
        super().__init__(deployment.url)
        self.acknowledged = 0
        self._tidepool = tidepool
        self._stored_before = 0
        tidepool.create_table(self.table, {"n": Column("int64", nullable=False)})
        self.api.save("connections/live", tidepool.connection())
        output = {"type": "tidepool", "connection": "live", "table": self.table}
        pipeline = {"input": pipeline_input, "buffer": {"seconds": 0.5}, "output": output}
        self.api.save(f"pipelines/{self.table}", pipeline)

    def bring(self, numbers):
        """After a failed attempt it is called again with the same numbers."""
        raise NotImplementedError

    def step(self):
        self.bring(range(self.acknowledged, self.acknowledged + AT_A_TIME))
        self.acknowledged += AT_A_TIME
        status = self.ask("GET", f"pipelines/{self.table}/status")
        before, self._stored_before = self._stored_before, self._tidepool.row_count(self.table)
        if before == self._stored_before:
            raise TryAgain(f"no new rows: {status}")

    def verify(self):
        stored = Counter(row["n"] for row in self._tidepool.rows(self.table))
        status = self.api.read(f"pipelines/{self.table}/status")
        assert [n for n, times in stored.items() if times > 1] == [], "delivered twice"
        assert [n for n in range(self.acknowledged) if n not in stored] == [], f"lost: {status}"
        assert (status["state"], status["rows_dead_lettered"]) == ("running", 0), status
        assert status["rows_written"] == len(stored), status


class Posting(Delivering):
    table = "posted"
    pause_seconds = 0.5

    def __init__(self, deployment, tidepool):
        super().__init__(deployment, tidepool, {"type": "http"})

    def bring(self, numbers):
        messages, key = [{"n": n} for n in numbers], {"Idempotency-Key": str(numbers[0])}
        self.ask("POST", f"pipelines/{self.table}/messages", json=messages, headers=key)


class Producing(Delivering):
    """The producer is idempotent and never gives up, so the topic has each number once."""

    table = "produced"
    pause_seconds = 0.5

    def __init__(self, deployment, tidepool, kafka):
        self.topic = kafka.create_topic(partitions=4)
        settings = {"enable.idempotence": True, "reconnect.backoff.max.ms": 500}
        self._producer = kafka.producer(settings | {"message.timeout.ms": 0})
        deployment.admin.save("connections/bus", kafka.connection())
        given = {"type": "kafka", "connection": "bus", "topic": self.topic}
        super().__init__(deployment, tidepool, given)

    def bring(self, numbers):
        for n in numbers:
            self._producer.produce(self.topic, f'{{"n": {n}, "ten": {n // AT_A_TIME}}}', str(n))
        self._producer.poll(0)


class Inserting(Delivering):
    table = "inserted"
    pause_seconds = 1

    def __init__(self, deployment, tidepool):
        self._database = deployment.postgres.create_database("create table orders (n int unique)")
        deployment.admin.save("connections/shop", self._database.connection())
        source = {
            "connection": "shop",
            "query": "select n from orders where n > {{ after }} order by n",
            "parameters": {"after": {"type": "integer", "default": -1}},
        }
        polling = {"every_seconds": 1, "cursor": {"column": "n", "parameter": "after"}}
        given = {"type": "source", "source": source, "mode": "incremental", **polling}
        super().__init__(deployment, tidepool, given)

    def bring(self, numbers):
        insert = "insert into orders select unnest($1::int[]) on conflict do nothing"
        try:
            self._database.execute(insert, list(numbers))
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise TryAgain(repr(error)) from None
