"""From a topic to the Tidepool stand-in, whose own CPU time counts for nobody."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from benchmarks import events
from benchmarks.bench import Bench, contender
from benchmarks.contest import Contender, Round, compete
from benchmarks.feeding import filled_topic
from benchmarks.figures import Figure, rate, ratio
from benchmarks.watch import Watch
from headrace_cli.demo.tidepool_stand_in import TidepoolStandIn
from tests.support.headrace import Headrace, unique_name
from tests.support.waiting import eventually

MESSAGES = 500_000
TIMEOUT_SECONDS = 1200
TABLE = "orders"
ORDERED_AT = datetime(2026, 1, 1, tzinfo=UTC)
COLUMNS = {
    "id": "int64",
    "customer": "string",
    "country": "string",
    "amount": "decimal(10,2)",
    "ordered_at": "timestamptz",
}
MAPPING = [
    {"name": "id", "type": "bigint"},
    {"name": "customer", "type": "text", "field": "user"},
    {"name": "country", "type": "text"},
    {"name": "amount", "type": "decimal"},
    {"name": "ordered_at", "type": "timestamp", "field": "at"},
]


class Delivery(ABC):
    """Headrace and a script, each writing one topic to a table that judges the result."""

    connection: dict[str, object]
    expected: dict[str, object]

    def __init__(self, bench: Bench, count: int) -> None:
        self._bench, self._count = bench, count
        self._topic = filled_topic(bench.kafka, count)

    def compete(self, script: str, at_least: float, **to: str) -> Iterator[Figure]:
        """`to` tells the script where to write."""
        everyone = [
            self.through(self._bench.headrace()),
            self._script("the script", script, rare_gc=False, **to),
            self._script("the script, GC thresholds raised", script, rare_gc=True, **to),
        ]
        compete(self._bench.rounds, *everyone)
        ours, plain, tuned = (rate(each, self._count) for each in everyone)
        yield from (ours, plain, tuned, ratio(ours, plain, at_least=at_least), ratio(ours, tuned))

    def through(self, headrace: Headrace) -> Contender:
        api = headrace.admin
        api.save("connections/bus", self._bench.kafka.connection())
        api.save("connections/out", self.connection)
        given = {"type": "kafka", "connection": "bus", "topic": self._topic}
        output = {
            "type": self.connection["type"],
            "connection": "out",
            "table": TABLE,
            "columns": MAPPING,
        }

        def work(watch: Watch) -> None:
            path = f"pipelines/{unique_name()}"
            with watch:
                api.save(path, {"input": given, "output": output})
                eventually(self._has_all_rows, TIMEOUT_SECONDS)
            api.delete(f"/v1/{path}").raise_for_status()

        return self._judged_by_the_table(contender(headrace, work, self.expected))

    def _script(self, name: str, function: str, **arguments: object) -> Contender:
        arguments |= {"brokers": self._bench.kafka.bootstrap_servers, "topic": self._topic}
        script = self._bench.peer(name, function, self.expected, count=self._count, **arguments)
        return self._judged_by_the_table(script)

    def _judged_by_the_table(self, writer: Contender) -> Contender:
        return replace(writer, play=partial(self._into_a_new_table, writer.play))

    @abstractmethod
    def _has_all_rows(self) -> bool: ...

    @abstractmethod
    def _into_a_new_table(self, play: Callable[[], Round]) -> Round: ...


class ToTidepool(Delivery):
    def __init__(self, bench: Bench, count: int) -> None:
        super().__init__(bench, count)
        self.tidepool = bench.stack.enter_context(TidepoolStandIn(record_requests=False))
        self.connection = self.tidepool.connection()
        self.expected = {"ids": count, "right_rows": count, "totals": events.totals(count)}

    def _has_all_rows(self) -> bool:
        return self.tidepool.row_count(TABLE) >= self._count

    def _into_a_new_table(self, play: Callable[[], Round]) -> Round:
        self.tidepool.create_table(TABLE, COLUMNS)
        played, rows = play(), self.tidepool.rows(TABLE)
        self.tidepool.drop_table(TABLE)
        answer = {
            "ids": len({row["id"] for row in rows}),
            "right_rows": sum(map(_has_its_customer_and_time, rows)),
            "totals": events.added_up((row["country"], 1, float(row["amount"])) for row in rows),
        }
        return played._replace(answer=answer)


def _has_its_customer_and_time(row: dict) -> bool:
    return (row["customer"], row["ordered_at"]) == (events.key(row["id"]).decode(), ORDERED_AT)


def delivery(bench: Bench) -> Iterator[Figure]:
    """Kafka to the Tidepool stand-in, mapped and exactly-once. The script guarantees nothing."""
    orders = ToTidepool(bench, bench.scaled(MESSAGES))
    url = f"{orders.tidepool.url}/v1/tables/{TABLE}/rows"
    return orders.compete("kafka.script", at_least=2.5, url=url)
