"""A pipeline's sink, and the mapper that was checked against its table."""

import asyncio
import math

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.mapping.mapper import Mapper
from headrace_ingest_writer.mapping.table import Table, misfits
from headrace_ingest_writer.sinks.registry import sink_for
from headrace_shared.models.internal.resolved import ResolvedConnection
from headrace_shared.models.pipelines import Pipeline


class Destination:
    def __init__(self, pipeline: Pipeline, connection: ResolvedConnection) -> None:
        self._pipeline = pipeline
        self._unusable = connection.unusable
        self.sink = sink_for(pipeline.output, connection.settings)
        self._mapper: Mapper | None = None
        self._described_at = -math.inf
        self._lock = asyncio.Lock()

    async def mapper(self, max_age_seconds: float = math.inf) -> Mapper:
        """Returns the same object until the table changes. Raises `PipelineError`."""
        max_age_seconds = min(max_age_seconds, self.sink.description_seconds)
        async with self._lock:
            clock = asyncio.get_running_loop().time
            if self._mapper is None or clock() - self._described_at >= max_age_seconds:
                self.invalidate()
                table = await self.describe()
                if self._mapper is None or self._mapper.table != table:
                    self._mapper = mapper_for(self._pipeline, table)
                self._described_at = clock()
            return self._mapper

    async def describe(self) -> Table:
        """Raises `PipelineError`."""
        if self._unusable:
            raise NeedsAction(self._unusable.code, self._unusable.detail)
        return await self.sink.describe()

    def invalidate(self) -> None:
        """Makes the next call of `mapper` describe the table again."""
        self._described_at = -math.inf


def misfits_of(pipeline: Pipeline, table: Table) -> list[str]:
    replaces, reads_changes = pipeline.replaces_table, pipeline.reads_changes
    return misfits(
        table, pipeline.output.columns or [], replaces=replaces, reads_changes=reads_changes
    )


def mapper_for(pipeline: Pipeline, table: Table) -> Mapper:
    """Raises `NeedsAction` if the mapping does not fit the table."""
    output = pipeline.output
    if reasons := misfits_of(pipeline, table):
        raise NeedsAction(
            "mapping_misfit",
            f"The mapping does not fit the table '{output.table}': {'; '.join(reasons)}.",
        )
    return Mapper(output, table, reads_changes=pipeline.reads_changes, steps=pipeline.normalise)
