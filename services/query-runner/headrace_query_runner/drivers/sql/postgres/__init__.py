"""PostgreSQL. asyncpg logs in and cancels; queries go over its socket in one round trip each."""

from headrace_query_runner.drivers.sql.postgres.driver import PostgresDriver
from headrace_query_runner.drivers.sql.postgres.variants import (
    CockroachdbDriver,
    GreenplumDriver,
    RedshiftDriver,
    TimescaledbDriver,
    YugabytedbDriver,
)

__all__ = [
    "CockroachdbDriver",
    "GreenplumDriver",
    "PostgresDriver",
    "RedshiftDriver",
    "TimescaledbDriver",
    "YugabytedbDriver",
]
