"""A service's own state: a SQLite file in the data folder, or its tables in PostgreSQL."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import asyncpg
import sqlalchemy as sa
import structlog
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from headrace_shared.core.errors import Unavailable
from headrace_shared.core.services import Service
from headrace_shared.core.settings import Settings
from headrace_shared.state.data_folder import (
    UNFINISHED_RESTORE,
    sqlite_file,
    unfinished_restore_message,
)
from headrace_shared.state.purging import finish_purge

MIGRATION_LOCK = 0x68656164  # any number that all replicas agree on
CONNECT_SECONDS = 5
PROBE_WITHIN_SECONDS = 2
# A small write can fit on a disk that has just refused a large one.
UNWRITABLE_AFTER_FAILURE_SECONDS = 3
# PostgreSQL's codes for a read-only server, exhausted resources, and failed I/O.
UNWRITABLE_STATES = ("25006", "53", "58")

_ASYNCPG_ERRORS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)

log = structlog.get_logger()


class UtcDateTime(sa.TypeDecorator[datetime]):
    """An instant. SQLite would store its clock time and forget the zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC)


class DatabaseUnavailable(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "Headrace cannot use its own database right now. Try again shortly.",
            code="database_unavailable",
        )


class Database:
    """`read` and `write` raise `Unavailable` while the database cannot be reached."""

    def __init__(self, engine: AsyncEngine, version_table: str) -> None:
        self._engine = engine
        self._version_table = version_table
        self._unwritable_until = self._probed_at = 0.0
        self._probe_lock = asyncio.Lock()
        self.is_shared = engine.dialect.name == "postgresql"
        """Whether other replicas may be using the same tables."""
        # SQLite allows one writer and makes the others poll. A lock is faster and fair.
        self._write_lock = nullcontext() if self.is_shared else asyncio.Lock()

    @asynccontextmanager
    async def read(self) -> AsyncIterator[AsyncConnection]:
        """A transaction that reads one consistent snapshot."""
        async with self._connect() as connection:
            if self.is_shared:
                await connection.execution_options(isolation_level="REPEATABLE READ")
            else:
                await connection.exec_driver_sql("begin")
            yield connection

    @asynccontextmanager
    async def write(self) -> AsyncIterator[AsyncConnection]:
        """Commits durably when the block ends without an error. Never nest two."""
        try:
            async with self._write_lock, self._connect() as connection:
                if not self.is_shared:
                    await connection.exec_driver_sql("begin immediate")
                yield connection
                await connection.commit()
        except DatabaseUnavailable:
            self._unwritable_until = time.monotonic() + UNWRITABLE_AFTER_FAILURE_SECONDS
            raise

    async def require_writable(self) -> None:
        """Commits a write that changes nothing. Concurrent callers share one, to limit the load."""
        asked_at = time.monotonic()
        # SQLite skips an update that leaves a row as it is.
        touch = f"update {self._version_table} set version_num = version_num"
        try:
            async with asyncio.timeout(PROBE_WITHIN_SECONDS), self._probe_lock:
                if time.monotonic() < self._unwritable_until:
                    raise DatabaseUnavailable
                if self._probed_at <= asked_at:
                    async with self.write() as connection:
                        await connection.exec_driver_sql(
                            touch if self.is_shared else "pragma user_version = 0"
                        )
                    self._probed_at = time.monotonic()
        except TimeoutError:
            raise DatabaseUnavailable from None

    def insert(self, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
        """An insert that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
        return postgresql.insert(table) if self.is_shared else sqlite.insert(table)

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[AsyncConnection]:
        try:
            connection = await self._engine.connect()
        except (OSError, sa.exc.SQLAlchemyError, *_ASYNCPG_ERRORS) as error:
            raise _unavailable(error) from error
        try:
            yield connection
        except sa.exc.DBAPIError as error:
            state = getattr(error.orig, "sqlstate", None) or ""
            if _is_a_lost_connection(error) or state.startswith(UNWRITABLE_STATES):
                raise _unavailable(error) from error
            raise
        finally:
            await asyncio.shield(_close(connection))


def _is_a_lost_connection(error: sa.exc.DBAPIError) -> bool:
    # asyncpg raises an internal error if the server closed the session between two statements.
    was_closed = isinstance(error.orig and error.orig.__cause__, asyncpg.InternalClientError)
    return was_closed or error.connection_invalidated or isinstance(error, sa.exc.OperationalError)


async def _close(connection: AsyncConnection) -> None:
    """A failed rollback is harmless: the server ends the transaction of a lost connection."""
    with suppress(sa.exc.DBAPIError):
        await connection.close()


@asynccontextmanager
async def open_database(
    service: Service, settings: Settings, migrations: Path, sqlite_pragmas: Sequence[str] = ()
) -> AsyncIterator[Database]:
    """Applies the Alembic revisions in the folder `migrations` first.

    All services may share one PostgreSQL database, so a table's name says whose it is.
    """
    if (settings.data_dir / UNFINISHED_RESTORE).exists():
        raise RuntimeError(unfinished_restore_message(settings.data_dir))
    engine = engine_for(service, settings, sqlite_pragmas)
    database = Database(engine, version_table_of(service))
    try:
        async with database.write() as connection:
            if database.is_shared:  # replicas may start together
                await connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            await connection.run_sync(migrate, service, migrations, settings)
        if not database.is_shared:
            await finish_purge(engine)
        yield database
    finally:
        await engine.dispose()


def engine_for(service: Service, settings: Settings, sqlite_pragmas: Sequence[str]) -> AsyncEngine:
    if settings.database_url:
        return _postgres_engine(settings.database_url.get_secret_value(), settings.lease_seconds)
    return _sqlite_engine(sqlite_file(settings.data_dir, service), sqlite_pragmas)


def version_table_of(service: Service) -> str:
    return f"{service.replace('-', '_')}_migration"


def _postgres_engine(url: str, lease_seconds: float) -> AsyncEngine:
    async def connect() -> Any:  # asyncpg reads libpq's URL options, such as sslmode
        connection = await asyncpg.connect(url.replace("+asyncpg", "", 1), timeout=CONNECT_SECONDS)
        # A frozen replica must not keep its locks for longer than its leases.
        await connection.execute(f"set idle_in_transaction_session_timeout = '{lease_seconds}s'")
        return connection

    return create_async_engine(
        "postgresql+asyncpg://", async_creator=connect, pool_pre_ping=True, hide_parameters=True
    )


def _sqlite_engine(path: Path, pragmas: Sequence[str]) -> AsyncEngine:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    url = sa.URL.create("sqlite+aiosqlite", database=str(path))
    engine = create_async_engine(url, connect_args={"timeout": 30}, hide_parameters=True)

    @sa.event.listens_for(engine.sync_engine, "connect")
    def prepare(connection: sqlite3.Connection, _record: object) -> None:
        connection.isolation_level = None  # `Database` begins transactions itself
        for pragma in (*pragmas, "journal_mode = wal", "synchronous = full", "foreign_keys = on"):
            connection.execute(f"pragma {pragma}")

    return engine


def migrate(
    connection: sa.Connection,
    service: Service,
    migrations: Path,
    settings: Settings,
    revision: str = "head",
) -> None:
    config = _alembic_config(migrations)
    config.attributes.update(connection=connection, version_table=version_table_of(service))
    config.attributes["settings"] = settings  # for a migration that needs the secret key
    command.upgrade(config, revision)


def known_revisions(migrations: Path) -> set[str]:
    scripts = ScriptDirectory.from_config(_alembic_config(migrations))
    return {script.revision for script in scripts.walk_revisions()}


def _alembic_config(migrations: Path) -> Config:
    config = Config()
    config.set_main_option("script_location", "headrace_shared.state:migrations")
    config.set_main_option("path_separator", "newline")
    config.set_main_option("version_locations", str(migrations).replace("%", "%%"))
    return config


def _unavailable(error: Exception) -> Unavailable:
    log.warning("database_unavailable", cause=repr(getattr(error, "orig", error)))
    return DatabaseUnavailable()
