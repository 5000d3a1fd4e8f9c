"""The SQL in which the engines differ, by connection type."""

from headrace_query_runner.checks.checksums.engines.base import Engine
from headrace_query_runner.checks.checksums.engines.duckdb import Duckdb
from headrace_query_runner.checks.checksums.engines.mysql import Mysql
from headrace_query_runner.checks.checksums.engines.postgres import Postgres

ENGINES: dict[str, Engine] = {
    "postgres": Postgres(),
    "timescaledb": Postgres(),
    "mysql": Mysql(),
    "mariadb": Mysql(),
    "duckdb": Duckdb(),
}
