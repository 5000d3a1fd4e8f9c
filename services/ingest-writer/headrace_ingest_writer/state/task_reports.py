"""The status of each replica's tasks, so that any replica can give a pipeline's whole status."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from headrace_ingest_writer.models import TaskStatus
from headrace_ingest_writer.state.tables import replicas as reports
from headrace_shared.core.background import repeat
from headrace_shared.state.database import Database
from headrace_shared.state.replicas import Replicas

RETENTION = timedelta(hours=1)

TasksByPipeline = Mapping[str, Sequence[TaskStatus]]


class TaskReports:
    def __init__(self, database: Database, replicas: Replicas) -> None:
        self._database = database
        self._replicas = replicas

    async def keep_publishing(self, own_tasks: Callable[[], TasksByPipeline]) -> None:
        if self._replicas.are_several:
            every_seconds = self._replicas.leases.poll_every_seconds
            await repeat(lambda: self._publish(own_tasks()), every_seconds, "task_report_failed")

    async def of_other_replicas(self, pipeline_id: str) -> list[TaskStatus]:
        """Leaves out the last report of a replica that has stopped or died."""
        if not (urls := await self._replicas.other_urls()):
            return []
        query = sa.select(reports.c.tasks[pipeline_id]).where(reports.c.url.in_(urls))
        async with self._database.read() as connection:
            found = await connection.scalars(query)
            return [TaskStatus.model_validate(task) for tasks in found for task in tasks or []]

    async def _publish(self, tasks: TasksByPipeline) -> None:
        now = datetime.now(UTC)
        dumped = {id: [task.model_dump() for task in each] for id, each in tasks.items()}
        report = {"reported_at": now, "tasks": dumped}
        save = self._database.insert(reports).values(url=self._replicas.own_url, **report)
        async with self._database.write() as connection:
            await connection.execute(
                save.on_conflict_do_update(index_elements=["url"], set_=report)
            )
            await connection.execute(
                reports.delete().where(reports.c.reported_at < now - RETENTION)
            )
