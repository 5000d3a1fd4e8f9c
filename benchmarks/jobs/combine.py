"""One answer for a fleet: the ten products with the highest average price."""

from collections.abc import Iterator

import numpy as np

from benchmarks.asking import complete_run
from benchmarks.bench import Bench, contender
from benchmarks.contest import Contender, compete
from benchmarks.figures import Figure, duration, ratio
from benchmarks.usage import MB
from benchmarks.watch import Watch
from tests.support.headrace import Headrace
from tests.support.servers.database import Database

SHOPS, ROWS_EACH, PRODUCTS = 20, 100_000, 500
COLUMNS = "shop int, sku text, price numeric(12, 2)"
TOP_TEN = "select sku, avg(price) as mean from {} group by sku order by mean desc, sku limit 10"
PARTIALS = "select sku, sum(price), count(price) from sales group by sku"
TUNED = {"fetch_size": "10000", "async_capable": "true"}


class Shops:
    def __init__(self, bench: Bench, rows_each: int) -> None:
        self._bench = bench
        self._databases = [
            bench.postgres.create_database(_setup_sql(shop, rows_each)) for shop in range(SHOPS)
        ]
        for database in self._databases:
            database.execute("vacuum analyze sales")
        self._answer = _top_ten(SHOPS * rows_each)

    def through(self, headrace: Headrace, **fields: object) -> Contender:
        api, hosts = headrace.admin, [each.member(each.name) for each in self._databases]
        api.save("connections/shops", self._databases[0].connection())
        source = {"connection": "shops", "collection": {"hosts": hosts}, **fields}
        name = "combined" if "combine" in fields else "every-row"
        api.save(f"library/sources/{name}", source)

        def work(watch: Watch) -> list[str]:
            with watch:
                rows = complete_run(api, source=f"library/{name}")["rows"]
            return [f"{sku} {float(mean):.9f}" for sku, mean in rows]

        return contender(headrace, work, self._answer)

    def combined(self, headrace: Headrace) -> Contender:
        return self.through(headrace, combine=True, query=TOP_TEN.format("sales"))

    def gather(self) -> Contender:
        arguments = {"urls": [each.url for each in self._databases], "sql": PARTIALS}
        return self._bench.peer("bare gather", "postgres.top_ten", self._answer, **arguments)

    def foreign_tables(self, name: str, options: dict[str, str]) -> Contender:
        partitions = (_partition_sql(n, each, options) for n, each in enumerate(self._databases))
        head_office = self._bench.postgres.create_database(
            f"create extension postgres_fdw; create table sales ({COLUMNS}) "
            f"partition by list (shop); {' '.join(partitions)}"
        )
        arguments = {"url": head_office.url, "sql": TOP_TEN.format("sales")}
        return self._bench.peer(name, "postgres.averages", self._answer, **arguments)


def combine(bench: Bench) -> Iterator[Figure]:
    """A grouped average with a top ten, over 20 PostgreSQL databases of 100,000 rows."""
    shops, headrace = Shops(bench, bench.scaled(ROWS_EACH)), bench.headrace()
    every_row = shops.through(
        headrace, query="select * from sales", summarise=TOP_TEN.format("data"), max_rows=10**9
    )
    every_row.name = "Headrace, fetching every row"
    contenders = [
        shops.combined(headrace),
        shops.gather(),
        shops.foreign_tables("postgres_fdw", {}),
        shops.foreign_tables("postgres_fdw, tuned", TUNED),
        every_row,
    ]
    compete(bench.rounds, *contenders)
    ours, gather, default, tuned, _ = figures = list(map(duration, contenders))
    yield from figures
    yield from (ratio(ours, gather, at_most=1.25), ratio(default, ours, at_least=5))
    yield ratio(tuned, ours)


def combine_memory(bench: Bench) -> Iterator[Figure]:
    """The peak memory and the time of `combine`, at its usual size and at ten times the rows."""
    peaks, times = [], []
    for rows_each in (bench.scaled(ROWS_EACH), bench.scaled(10 * ROWS_EACH)):
        with Headrace() as headrace:
            compete(bench.rounds, ours := Shops(bench, rows_each).combined(headrace))
        peaks.append(Figure(f"peak, {SHOPS * rows_each:,} rows", ours.peak_bytes / MB, "MB"))
        times.append(Figure(f"time, {SHOPS * rows_each:,} rows", 1000 * ours.seconds, "ms"))
    yield from (*peaks, ratio(*peaks[::-1], at_most=1.05), *times, ratio(*times[::-1], at_most=10))


def _setup_sql(shop: int, rows: int) -> str:
    return f"""
        create table sales ({COLUMNS});
        insert into sales select {shop}, 'SKU-' || n * 7919 % {PRODUCTS}, n * n % 100003 / 100.0
        from generate_series({shop * rows}::bigint, {(shop + 1) * rows - 1}) as n"""


def _top_ten(rows: int) -> list[str]:
    """What `_setup_sql` leads to, without a database."""
    n = np.arange(rows)
    products = n * 7919 % PRODUCTS
    means = np.bincount(products, n * n % 100_003) / np.bincount(products) / 100
    ranked = sorted((-mean, f"SKU-{product}") for product, mean in enumerate(means))
    return [f"{sku} {-mean:.9f}" for mean, sku in ranked[:10]]


def _partition_sql(shop: int, database: Database, options: dict[str, str]) -> str:
    server = database.server
    settings = {"host": server.host, "port": server.port, "dbname": database.name, **options}
    listed = ", ".join(f"{name} '{value}'" for name, value in settings.items())
    return f"""
        create server shop{shop} foreign data wrapper postgres_fdw options ({listed});
        create user mapping for public server shop{shop}
            options (user '{server.user}', password '{server.password}');
        create foreign table sales{shop} partition of sales for values in ({shop})
            server shop{shop} options (table_name 'sales');"""
