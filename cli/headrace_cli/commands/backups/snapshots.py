"""A read transaction on each service's tables, all of which see the same instant."""

import sqlite3
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing, contextmanager
from pathlib import Path

from sqlalchemy.ext.asyncio import AsyncConnection

from headrace_cli.commands.backups.errors import Refused
from headrace_cli.commands.backups.storage import NO_TIMEOUTS, STATEFUL
from headrace_shared.core.services import Service
from headrace_shared.core.settings import Settings
from headrace_shared.state.data_folder import sqlite_file
from headrace_shared.state.database import engine_for

LOCK_WITHIN_SECONDS = 0.2
KEEP_TRYING_SECONDS = 60

Connections = dict[Service, AsyncConnection]


@asynccontextmanager
async def connected(settings: Settings) -> AsyncIterator[Connections]:
    """On PostgreSQL the services share one connection, and so one transaction."""
    connections: Connections = {}
    async with AsyncExitStack() as stack:
        for each in STATEFUL:
            if not (settings.database_url and connections):
                engine = engine_for(each.service, settings, each.sqlite_pragmas)
                stack.push_async_callback(engine.dispose)
                try:
                    connection = await stack.enter_async_context(engine.connect())
                except ValueError:  # its text may quote a part of the password
                    raise Refused("HEADRACE_DATABASE_URL is not a valid URL.") from None
            connections[each.service] = connection
        yield connections


async def begin_snapshot(connections: Connections, settings: Settings) -> None:
    if settings.database_url:
        shared = connections["catalog"]
        await shared.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
        await shared.exec_driver_sql(NO_TIMEOUTS)
        return
    with _writes_paused(settings.data_dir):
        for connection in connections.values():
            await connection.exec_driver_sql("begin")
            await connection.exec_driver_sql("select count(*) from sqlite_master")  # fixes its view


@contextmanager
def _writes_paused(data_dir: Path) -> Iterator[None]:
    """Takes every file's write lock. Rather than keep the others waiting for one, it starts over.

    The catalog is last, because another service may call it in the middle of a write.
    """
    deadline = time.monotonic() + KEEP_TRYING_SECONDS
    while True:
        with ExitStack() as locks:
            files = (sqlite_file(data_dir, each.service) for each in reversed(STATEFUL))
            if (busy := next((file for file in files if not _lock(file, locks)), None)) is None:
                yield
                return
        if time.monotonic() > deadline:
            raise Refused(f"{busy} has been locked for {KEEP_TRYING_SECONDS} seconds.")
        time.sleep(LOCK_WITHIN_SECONDS)


def _lock(file: Path, locks: ExitStack) -> bool:
    connection = sqlite3.connect(file, timeout=LOCK_WITHIN_SECONDS, isolation_level=None)
    try:
        locks.enter_context(closing(connection)).execute("begin immediate")
    except sqlite3.Error as error:
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            return False
        raise Refused(f"Cannot use {file}: {error}.") from error
    return True
