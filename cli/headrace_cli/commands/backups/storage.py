"""The services that have tables, and the place where they keep them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import asyncpg
import sqlalchemy as sa

from headrace_catalog.settings import UNUSED_KEY, CatalogSettings
from headrace_catalog.store import tables as catalog
from headrace_cli.commands.backups.errors import Refused
from headrace_ingest_writer.state import tables as ingest_writer
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_query_runner.state import tables as query_runner
from headrace_shared.core.services import Service
from headrace_shared.core.settings import Settings
from headrace_shared.state.database import migrate, version_table_of
from headrace_stream_window.storage import tables as stream_window

# Headrace's own transactions are short, and a role may have limits that suit them.
NO_TIMEOUTS = (
    "select set_config(name, '0', true) from pg_settings where name in "
    "('statement_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout')"
)


@dataclass(frozen=True)
class Stateful:
    service: Service
    migrations: Path
    sqlite_pragmas: Sequence[str] = ()

    def revision(self, connection: sa.Connection) -> str | None:
        """None if the service has never started on this database."""
        name = version_table_of(self.service)
        if not sa.inspect(connection).has_table(name):
            return None
        query = sa.select(sa.column("version_num", sa.Text)).select_from(sa.table(name))
        return connection.scalar(query)

    def table_names(self, revision: str, settings: Settings) -> list[str]:
        """Those that its migrations make, since a PostgreSQL database may have others' too."""
        engine = sa.create_engine("sqlite://", poolclass=sa.NullPool)
        with engine.connect() as scratch:
            migrate(scratch, self.service, self.migrations, settings, revision)
            names = sa.inspect(scratch).get_table_names()
        prefix, versions = self.service.replace("-", "_"), version_table_of(self.service)
        return [name for name in names if name.startswith(prefix) and name != versions]


STATEFUL = (
    Stateful("catalog", catalog.MIGRATIONS),
    Stateful("query-runner", query_runner.MIGRATIONS),
    Stateful("stream-window", stream_window.MIGRATIONS),
    Stateful("ingest-writer", ingest_writer.MIGRATIONS, ingest_writer.SQLITE_PRAGMAS),
)


def settings_for(data_dir: Path, secret_key: str = UNUSED_KEY) -> CatalogSettings:
    return CatalogSettings(
        data_dir=data_dir, secret_key=secret_key, admin_token=UNUSED_KEY, service_key=UNUSED_KEY
    )


def files_dir_for(data_dir: Path) -> Path:
    return QueryRunnerSettings(data_dir=data_dir, service_key=UNUSED_KEY).files_dir


def described(settings: Settings) -> str:
    if settings.database_url:
        return "the PostgreSQL database of HEADRACE_DATABASE_URL"
    return f"the data folder {settings.data_dir}"


@contextmanager
def explaining_errors(settings: Settings) -> Iterator[None]:
    try:
        yield
    except sa.exc.DBAPIError as error:
        raise Refused(f"Cannot use {described(settings)}: {error.orig}") from error
    except (asyncpg.PostgresError, ConnectionError, TimeoutError) as error:
        raise Refused(f"Cannot use {described(settings)}: {error or 'it timed out'}") from error
    except (asyncpg.InterfaceError, sa.exc.DisconnectionError) as error:
        cause = type(error).__name__  # its text may quote a part of the URL
        raise Refused(f"Cannot use {described(settings)} ({cause}).") from error
