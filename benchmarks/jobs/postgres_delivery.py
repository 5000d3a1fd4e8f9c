"""From a topic to PostgreSQL, whose own CPU time counts for nobody."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from benchmarks import events
from benchmarks.bench import Bench, contender
from benchmarks.contest import Contender, Round, compete
from benchmarks.feeding import filled_topic
from benchmarks.figures import Figure, rate, ratio
from benchmarks.jobs.delivery import MAPPING, ORDERED_AT, TABLE, TIMEOUT_SECONDS
from benchmarks.watch import Watch
from tests.support.headrace import Headrace, unique_name
from tests.support.waiting import eventually

MESSAGES = 1_000_000
POLL_SECONDS = 0.5
COLUMNS = "id bigint, customer text, country text, amount numeric(10,2), ordered_at timestamptz"
RIGHT_ROWS = f"""
    select count(distinct id), count(*) from {TABLE} where ordered_at = $1
    and customer = 'user-' || lpad((id * 7919 % {events.USERS})::text, 6, '0')"""
TOTALS = f"select country, count(*), sum(amount)::float8 from {TABLE} group by country"


class Delivery:
    def __init__(self, bench: Bench, count: int) -> None:
        self._bench, self._count = bench, count
        self._topic = filled_topic(bench.kafka, count)
        self._database = bench.postgres.create_database(f"create table {TABLE} ({COLUMNS})")
        self._expected = {"right_rows": [(count, count)], "totals": events.totals(count)}

    def through(self, headrace: Headrace) -> Contender:
        api = headrace.admin
        api.save("connections/bus", self._bench.kafka.connection())
        api.save("connections/warehouse", self._database.connection(writable=True))
        output = {"type": "postgres", "connection": "warehouse", "table": TABLE, "columns": MAPPING}
        given = {"type": "kafka", "connection": "bus", "topic": self._topic}

        def is_done() -> bool:
            """Asking Headrace would count as its work, and scanning often would slow it."""
            time.sleep(POLL_SECONDS)
            last = f"select from {TABLE} offset {self._count - 1} limit 1"
            return bool(self._database.execute(last))

        def work(watch: Watch) -> None:
            path = f"pipelines/{unique_name()}"
            with watch:
                api.save(path, {"input": given, "output": output})
                eventually(is_done, TIMEOUT_SECONDS)
            api.delete(f"/v1/{path}").raise_for_status()

        return self._judged_by_the_table(contender(headrace, work, self._expected))

    def script(self, name: str, *, rare_gc: bool) -> Contender:
        script = self._bench.peer(
            name,
            "kafka.copy_script",
            self._expected,
            brokers=self._bench.kafka.bootstrap_servers,
            topic=self._topic,
            count=self._count,
            url=self._database.url,
            table=TABLE,
            rare_gc=rare_gc,
        )
        return self._judged_by_the_table(script)

    def _judged_by_the_table(self, writer: Contender) -> Contender:
        return replace(writer, play=lambda: self._into_an_empty_table(writer.play))

    def _into_an_empty_table(self, play: Callable[[], Round]) -> Round:
        self._database.execute(f"truncate {TABLE}")
        played = play()
        answer = {
            "right_rows": self._database.execute(RIGHT_ROWS, ORDERED_AT),
            "totals": events.added_up(self._database.execute(TOTALS)),
        }
        return played._replace(answer=answer)


def postgres_delivery(bench: Bench) -> Iterator[Figure]:
    """Kafka to PostgreSQL, mapped and exactly-once. The script guarantees nothing."""
    count = bench.scaled(MESSAGES)
    orders = Delivery(bench, count)
    everyone = [
        orders.through(bench.headrace()),
        orders.script("the script", rare_gc=False),
        orders.script("the script, GC thresholds raised", rare_gc=True),
    ]
    compete(bench.rounds, *everyone)
    ours, script, tuned = (rate(each, count) for each in everyone)
    yield from (ours, script, tuned, ratio(ours, script, at_least=1), ratio(ours, tuned))
