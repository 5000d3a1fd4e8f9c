"""Removes plaintext secrets that remain in a database's files after a migration encrypts them."""

import sqlalchemy as sa
import structlog
from alembic import op
from sqlalchemy.ext.asyncio import AsyncEngine

# This table exists from the migration's commit until the purge ends, so a crash cannot skip it.
_PENDING = "purge_pending"

log = structlog.get_logger()


def purge_old_rows(table: str, column: str, column_type: str) -> None:
    """Call it last in the migration."""
    if op.get_bind().dialect.name == "postgresql":
        # This rewrites the table without old rows, which VACUUM FULL would keep for any other
        # service that is waiting to start. It also drops the column's sampled values.
        rewritten = f"({column}::text || '')::{column_type}"
        op.execute(f"alter table {table} alter {column} type {column_type} using {rewritten}")
    else:
        op.execute(f"create table if not exists {_PENDING} (unused integer)")


async def finish_purge(engine: AsyncEngine) -> None:
    """SQLite cannot vacuum in a transaction. If this fails, the next start tries again."""
    async with engine.connect() as connection:
        execute = connection.exec_driver_sql
        if not (await execute("select 1 from sqlite_master where name = ?", (_PENDING,))).all():
            return
        try:
            await execute("vacuum")
            is_busy, *_ = (await execute("pragma wal_checkpoint(truncate)")).one()
            if is_busy:
                log.warning("purge_postponed", cause="another process is reading the database")
            else:
                await execute(f"drop table if exists {_PENDING}")
        except sa.exc.OperationalError as error:  # as on a disk with no room for a second copy
            log.warning("purge_postponed", cause=repr(error.orig))
