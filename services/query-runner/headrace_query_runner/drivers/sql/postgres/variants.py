"""Products that speak PostgreSQL's protocol, and what each of them lacks."""

import re
from dataclasses import replace
from decimal import Decimal

from headrace_query_runner.drivers.base import DriverMetadata, HostError, RowSink
from headrace_query_runner.drivers.sql.postgres.conventions import ZONE_SQL
from headrace_query_runner.drivers.sql.postgres.driver import PostgresDriver
from headrace_query_runner.drivers.sql.postgres.messages import execution
from headrace_query_runner.drivers.sql.postgres.session import PostgresSession, tables_query
from headrace_shared.rows import DECIMAL_DIGITS
from headrace_shared.sql.binding.dialects import Slot, postgres_marker
from headrace_shared.sql.binding.statements import Statement
from headrace_shared.sql.binding.systems import REDSHIFT

_ONLY_A_CANCEL = (
    "Headrace cancels a query at its timeout and sets no `statement_timeout`, so set one on the "
    "database user in case Headrace dies."
)


def _begin_with(*settings: str, access: str = "read only") -> bytes:
    statements = [f"begin {access}", *(f"set local {setting}" for setting in settings)]
    return b"".join(map(execution, statements))


class _TimescaledbSession(PostgresSession):
    tables_sql = tables_query(own_schemas="_timescaledb_")


class TimescaledbDriver(PostgresDriver):
    metadata = DriverMetadata(
        "TimescaleDB",
        "databases",
        "protocol",
        runs_on="postgres",
        limits=("The schema lists hypertables, and not their chunks.",),
    )
    session_class = _TimescaledbSession


class _GreenplumSession(PostgresSession):
    tables_sql = tables_query(own_schemas="gp_toolkit$")


class GreenplumDriver(PostgresDriver):
    metadata = DriverMetadata(
        "Greenplum",
        "warehouses",
        "protocol",
        runs_on="postgres",
        limits=("It needs Greenplum 6 or later.",),
    )
    default_user = "gpadmin"
    session_class = _GreenplumSession


class _YugabytedbSession(PostgresSession):
    rollback = execution("rollback")  # before 2025.1, even releasing advisory locks is an error


class YugabytedbDriver(PostgresDriver):
    metadata = DriverMetadata(
        "YugabyteDB",
        "databases",
        "protocol",
        runs_on="postgres",
        limits=("An advisory lock that a query takes is held until its connection closes.",),
    )
    default_user = "yugabyte"
    session_class = _YugabytedbSession


class _CockroachdbSession(PostgresSession):
    rollback = execution("rollback")  # it has no advisory locks to release
    tables_sql = tables_query(own_schemas="crdb_internal$")
    conventions_sql = ZONE_SQL  # it has no money type
    has_extensions = False

    def begin(self, timeout_seconds: float) -> bytes:
        return _begin_with(
            "datestyle = 'iso'",
            "intervalstyle = 'iso_8601'",
            "extra_float_digits = 3",
            "bytea_output = 'hex'",
        )


class CockroachdbDriver(PostgresDriver):
    metadata = DriverMetadata(
        "CockroachDB",
        "databases",
        "protocol",
        runs_on="postgres",
        limits=("It needs CockroachDB 22.1 or later.", _ONLY_A_CANCEL),
    )
    default_user = "root"
    session_class = _CockroachdbSession


_REDSHIFT_SETTINGS = ("datestyle = 'ISO, MDY'", "extra_float_digits = 2")
_WORD_THAT_WRITES = re.compile(
    r"(?<![a-z_])(?:insert|update|delete|merge|into|create)\b", re.IGNORECASE
)


class _RedshiftSession(PostgresSession):
    """It descends from PostgreSQL 8.0, which has neither advisory locks nor `intervalstyle`."""

    rollback = execution("rollback")
    tables_sql = tables_query(is_readable="has_table_privilege(c.oid, 'select')")
    conventions_sql = ZONE_SQL
    has_extensions = False

    def begin(self, timeout_seconds: float) -> bytes:
        return _begin_with(*_REDSHIFT_SETTINGS)

    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        """To read some views it writes to its own catalog, which `begin read only` refuses."""
        wanted_before = sink.rows_wanted
        try:
            await super().fetch(statement, sink, timeout_seconds)
        except HostError as error:
            if (
                "transaction is read-only" not in error.detail
                or sink.rows_wanted != wanted_before
                or _WORD_THAT_WRITES.search(REDSHIFT.syntax.outline(str(statement.query)))
            ):
                raise
            await self.reset()
            begin = _begin_with(*_REDSHIFT_SETTINGS, access="read write")
            await self.fetch_after(begin, statement, sink)


def _redshift_marker(slot: Slot) -> str:
    """There a bare `decimal` has no places, and a bare `text` may hold only 256 bytes."""
    value = slot.value.value
    if isinstance(value, Decimal):
        places = max(-int(value.as_tuple().exponent), 0)
        return f"(${slot.position}::decimal({DECIMAL_DIGITS}, {places}))"
    if slot.value.type == "text" and not slot.is_compared:
        return f"(${slot.position}::varchar(65535))"
    return postgres_marker(slot)


class RedshiftDriver(PostgresDriver):
    metadata = DriverMetadata(
        "Amazon Redshift",
        "warehouses",
        "protocol",
        runs_on="postgres",
        limits=(
            "It logs in with a user and a password, not with IAM.",
            "It has no arrays, so a query binds at most 32,767 values, a list's items included.",
            "Intervals, `super` and `varbyte` arrive as the server's own text.",
            "It refuses some views in a read-only transaction. A query with no write keyword "
            "then runs again in an ordinary one, which is rolled back.",
            "The schema leaves out external tables and late-binding views.",
            _ONLY_A_CANCEL,
        ),
    )
    dialect = replace(
        REDSHIFT,
        marker=_redshift_marker,
        binds_arrays=False,
        no_rows="select {typed_null} where 1 = 0",
    )
    default_user = "awsuser"
    max_values = 32_767
    session_class = _RedshiftSession
