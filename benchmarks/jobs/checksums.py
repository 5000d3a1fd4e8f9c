"""Two tables of five columns, each with a primary key, that differ in a hundred rows."""

from collections.abc import Iterator

from benchmarks.asking import complete_run
from benchmarks.bench import Bench, contender
from benchmarks.contest import Contender, compete
from benchmarks.figures import Figure, duration, ratio
from benchmarks.usage import MB
from benchmarks.watch import Watch
from tests.support.headrace import Headrace
from tests.support.servers.database import SqlServer
from tests.support.servers.mariadb import MariaDB

ROWS, DIFFERENCES = 3_000_000, 100
COLUMNS = "id bigint primary key, store int, sku varchar(20), price decimal(12, 2), sold_at {}"
MARIADB_SETTINGS = {"innodb-buffer-pool-size": "512M", "innodb-log-file-size": "256M"}


class Tables:
    """The first is on PostgreSQL. Of the differing rows, the second lacks half."""

    def __init__(self, bench: Bench, second: SqlServer, rows: int) -> None:
        self._bench, self._rows = bench, rows
        servers = {"tills": bench.postgres, "ledger": second}
        self._databases = {
            name: server.create_database(_setup_sql(server, rows))
            for name, server in servers.items()
        }
        self._differing = [n * (rows // DIFFERENCES) + n for n in range(DIFFERENCES)]
        changed, lacking = (str(tuple(self._differing[start::2])) for start in (0, 1))
        self._databases["ledger"].execute(
            f"update sales set price = price + 0.01 where id in {changed}; "
            f"delete from sales where id in {lacking}"
        )
        for database in self._databases.values():
            is_postgres = database.server is bench.postgres
            database.execute("vacuum analyze sales" if is_postgres else "analyze table sales")
        self.share_fetched = 0.0

    def drop(self) -> None:
        for database in self._databases.values():
            database.execute("drop table sales")

    def through(self, headrace: Headrace, method: str | None = None) -> Contender:
        api, sources, name = headrace.admin, {}, method or "sales"
        for side, database in self._databases.items():
            api.save(f"connections/{side}", database.connection())
            sources[side] = {"connection": side, "query": "select * from sales"}
        compare = {"keys": ["id"], "values": "all", "method": method}
        api.save(f"checks/{name}", {"sources": sources, "compare": compare})

        def work(watch: Watch) -> list[object]:
            with watch:
                run = complete_run(api, check=name)
            if method is None:
                self.share_fetched = run["comparison"]["rows_fetched"] / (2 * self._rows)
            return [run["comparison"]["matched"], sorted(row[0] for row in run["rows"])]

        return contender(headrace, work, [self._rows - DIFFERENCES, self._differing])

    def reladiff(self) -> Contender:
        urls = [database.url for database in self._databases.values()]
        return self._bench.peer("reladiff", "rela_diff.ids", self._differing, extra=True, urls=urls)


def checksums(bench: Bench) -> Iterator[Figure]:
    """Comparing 3,000,000 rows between two PostgreSQL databases."""
    return _beside_reladiff(bench, bench.postgres, at_least=5)


def checksums_across(bench: Bench) -> Iterator[Figure]:
    """Comparing 3,000,000 rows between PostgreSQL and MariaDB."""
    mariadb = bench.stack.enter_context(MariaDB(settings=MARIADB_SETTINGS))
    return _beside_reladiff(bench, mariadb, at_least=2)


def _beside_reladiff(bench: Bench, second: SqlServer, at_least: float) -> Iterator[Figure]:
    tables = Tables(bench, second, bench.scaled(ROWS))
    every_row = tables.through(bench.headrace(), "rows")
    every_row.name = "Headrace, fetching every row"
    contenders = [tables.through(bench.headrace()), tables.reladiff(), every_row]
    compete(bench.rounds, *contenders)
    ours, reladiff, _ = figures = list(map(duration, contenders))
    yield from (*figures, ratio(reladiff, ours, at_least=at_least))
    yield Figure("rows fetched", 100 * tables.share_fetched, "%", at_most=2)


def checksums_memory(bench: Bench) -> Iterator[Figure]:
    """The peak memory and the time of checksums, at their usual size and at ten times the rows."""
    peaks, times = [], []
    for rows in (bench.scaled(ROWS), bench.scaled(10 * ROWS)):
        tables = Tables(bench, bench.postgres, rows)
        with Headrace() as headrace:
            ours = tables.through(headrace)
            # Starts the sandbox's worker, which the samples may miss if it starts at the very end.
            step = {"connection": "tills", "query": "select 1", "summarise": "from data"}
            complete_run(headrace.admin, source=step)
            compete(bench.rounds, ours)
        tables.drop()
        peaks.append(Figure(f"peak, {rows:,} rows", ours.peak_bytes / MB, "MB"))
        times.append(Figure(f"time, {rows:,} rows", 1000 * ours.seconds, "ms"))
    yield from (*peaks, ratio(*peaks[::-1], at_most=1.1), *times, ratio(*times[::-1]))


def _setup_sql(server: SqlServer, rows: int) -> str:
    values = "n, n % 200, concat('SKU-', n * 7919 % 50000), n * 31 % 100000 / 100.0"
    if isinstance(server, MariaDB):
        return f"""
            create table sales ({COLUMNS.format("datetime(6)")});
            insert into sales select {values}, timestamp '2026-01-01 00:00:00' + interval n second
            from (select seq as n from seq_0_to_{rows - 1}) as numbers"""
    return f"""
        create unlogged table sales ({COLUMNS.format("timestamp")});
        insert into sales select {values}, timestamp '2026-01-01' + n * interval '1 second'
        from generate_series(0, {rows - 1}::bigint) as n"""
