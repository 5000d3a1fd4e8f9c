"""What `headrace restore` changes in the ingest writer's tables."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from headrace_ingest_writer.state.tables import pipelines, replicas


async def hold_pipelines(
    connection: AsyncConnection, defined_ids: Collection[str], taken_at: datetime
) -> None:
    """Also holds a pipeline that was saved just before the backup, and has no state in it."""
    stored = set(await connection.scalars(sa.select(pipelines.c.id)))
    if new := [{"id": id} for id in defined_ids if id not in stored]:
        await connection.execute(pipelines.insert(), new)
    # One that was still held in the backup is as old as the backup before that.
    restored_to = sa.func.coalesce(
        pipelines.c.restored_to, sa.literal(taken_at, pipelines.c.restored_to.type)
    )
    await connection.execute(
        pipelines.update().values(
            restored_to=restored_to, restored_number=pipelines.c.last_number, closed_by=None
        )
    )
    await connection.execute(replicas.delete())
