"""From a topic to PostgreSQL, whose own CPU time counts for nobody."""

import time
from collections.abc import Callable, Iterator

from benchmarks import events
from benchmarks.bench import Bench
from benchmarks.contest import Round
from benchmarks.figures import Figure
from benchmarks.jobs.delivery import ORDERED_AT, TABLE, Delivery

MESSAGES = 1_000_000
POLL_SECONDS = 0.5
COLUMNS = "id bigint, customer text, country text, amount numeric(10,2), ordered_at timestamptz"
RIGHT_ROWS = f"""
    select count(distinct id), count(*) from {TABLE} where ordered_at = $1
    and customer = 'user-' || lpad((id * 7919 % {events.USERS})::text, 6, '0')"""
TOTALS = f"select country, count(*), sum(amount)::float8 from {TABLE} group by country"


class ToPostgres(Delivery):
    def __init__(self, bench: Bench, count: int) -> None:
        super().__init__(bench, count)
        self.database = bench.postgres.create_database(f"create table {TABLE} ({COLUMNS})")
        self.connection = self.database.connection(writable=True)
        self.expected = {"right_rows": [(count, count)], "totals": events.totals(count)}

    def _has_all_rows(self) -> bool:
        """Asking Headrace would count as its work, and scanning often would slow it."""
        time.sleep(POLL_SECONDS)
        return bool(self.database.execute(f"select from {TABLE} offset {self._count - 1} limit 1"))

    def _into_a_new_table(self, play: Callable[[], Round]) -> Round:
        self.database.execute(f"truncate {TABLE}")
        played = play()
        answer = {
            "right_rows": self.database.execute(RIGHT_ROWS, ORDERED_AT),
            "totals": events.added_up(self.database.execute(TOTALS)),
        }
        return played._replace(answer=answer)


def postgres_delivery(bench: Bench) -> Iterator[Figure]:
    """Kafka to PostgreSQL, mapped and exactly-once. The script guarantees nothing."""
    orders = ToPostgres(bench, bench.scaled(MESSAGES))
    return orders.compete("kafka.copy_script", at_least=1, url=orders.database.url, table=TABLE)
