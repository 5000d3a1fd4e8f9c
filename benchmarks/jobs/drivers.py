"""The drivers that read their protocol themselves, against each library's own cursor."""

from collections.abc import Iterator

from benchmarks import sales
from benchmarks.bench import Bench
from benchmarks.contest import compete
from benchmarks.figures import Figure, ratio
from tests.support.servers.mariadb import MariaDB
from tests.support.servers.trino import Trino

ROWS = 500_000


def postgres_rows(bench: Bench) -> Iterator[Figure]:
    """The PostgreSQL driver's CPU time per row, and that of asyncpg's cursor."""
    database = bench.postgres.create_database(sales.setup_sql(bench.scaled(ROWS)))
    sql = "select id, store, sku, price, sold_at at time zone 'UTC' as sold_at, paid::int"
    peers = {"asyncpg": ("asyncpg_cursor", {})}
    yield from _compare(bench, database.connection(), f"{sql} from sales", peers)


def mysql_rows(bench: Bench) -> Iterator[Figure]:
    """The MySQL driver's CPU time per row, and that of aiomysql's cursor."""
    database = bench.stack.enter_context(MariaDB()).create_database()
    sql = f"""
        select seq as id, seq % 200 as store, concat('SKU-', seq * 7919 % 50000) as sku,
            cast(seq * 31 % 100000 / 100 as decimal(12, 2)) as price,
            from_unixtime({sales.FIRST_SECOND} + seq) as sold_at, seq % 3 > 0 as paid
        from seq_0_to_{bench.scaled(ROWS) - 1}"""
    yield from _compare(bench, database.connection(), sql, _both_ways("aiomysql"))


def trino_rows(bench: Bench) -> Iterator[Figure]:
    """The Trino driver's CPU time per row, and that of the `trino` package's cursor."""
    connection = bench.stack.enter_context(Trino()).connection()
    sql = f"""
        select n as id, n % 200 as store, 'SKU-' || cast(n * 7919 % 50000 as varchar) as sku,
            cast(n * 31 % 100000 * 0.01 as decimal(12, 2)) as price,
            date_add('second', {sales.FIRST_SECOND} + n, timestamp '1970-01-01') as sold_at,
            if(n % 3 > 0, 1, 0) as paid
        from table(sequence(0, {bench.scaled(ROWS) - 1})) as numbers(n)"""
    yield from _compare(bench, connection, sql, _both_ways("trino"))


def _both_ways(library: str) -> dict[str, tuple[str, dict]]:
    return {
        f"{library}, as text": (f"{library}_cursor", {"converts": False}),
        f"{library}, as Python values": (f"{library}_cursor", {"converts": True}),
    }


def _compare(
    bench: Bench, connection: dict, sql: str, peers: dict[str, tuple[str, dict]]
) -> Iterator[Figure]:
    rows = bench.scaled(ROWS)
    digest = sales.digest(sales.table(rows))
    everyone = [
        bench.peer(name, f"drivers.{function}", digest, connection=connection, sql=sql, **options)
        for name, (function, options) in ({"Headrace": ("headrace", {})} | peers).items()
    ]
    compete(bench.rounds, *everyone)
    ours, *others = (Figure(x.name, 1e6 * x.cpu_seconds / rows, "µs/row") for x in everyone)
    yield from (ours, *others, *(ratio(other, ours) for other in others))
