"""Caches the description of a pipeline's table, and the mapper that was checked against it."""

import asyncio
import math

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.mapping.mapper import Mapper
from headrace_ingest_writer.mapping.table import misfits
from headrace_ingest_writer.sinks.tidepool import Tidepool
from headrace_shared.models.connections.web import TidepoolConnection
from headrace_shared.models.internal.resolved import ResolvedConnection
from headrace_shared.models.pipelines import Pipeline

DESCRIPTION_SECONDS = 60


class Destination:
    def __init__(self, pipeline: Pipeline, connection: ResolvedConnection) -> None:
        assert isinstance(connection.settings, TidepoolConnection)
        self._pipeline = pipeline
        self._unreadable = connection.unreadable
        self.tidepool = Tidepool(connection.settings, pipeline.output.timeout_seconds)
        self._mapper: Mapper | None = None
        self._described_at = -math.inf
        self._lock = asyncio.Lock()

    async def mapper(self, max_age_seconds: float = DESCRIPTION_SECONDS) -> Mapper:
        """Returns the same object until the table changes. Raises `PipelineError`."""
        async with self._lock:
            clock = asyncio.get_running_loop().time
            if self._mapper is None or clock() - self._described_at >= max_age_seconds:
                self.invalidate()
                self._mapper = await self._load_mapper()
                self._described_at = clock()
            return self._mapper

    def invalidate(self) -> None:
        """Makes the next call of `mapper` describe the table again."""
        self._described_at = -math.inf

    async def _load_mapper(self) -> Mapper:
        if self._unreadable:
            raise NeedsAction(self._unreadable.code, self._unreadable.detail)
        output = self._pipeline.output
        table = await self.tidepool.describe(output.table)
        if self._mapper and self._mapper.table == table:
            return self._mapper
        if reasons := misfits(table, output.columns or [], replaces=self._pipeline.replaces_table):
            raise NeedsAction(
                "mapping_misfit",
                f"The mapping does not fit the table '{output.table}': {'; '.join(reasons)}.",
            )
        return Mapper(output, table, reads_changes=self._pipeline.reads_changes)
