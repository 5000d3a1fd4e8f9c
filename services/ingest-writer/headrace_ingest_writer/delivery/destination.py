"""A pipeline's table as last described, and the mapping that was checked against it."""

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
        self._turn = asyncio.Lock()

    async def mapper(self, max_age_seconds: float = DESCRIPTION_SECONDS) -> Mapper:
        """The same one for as long as the table is the same. Raises a `PipelineError`."""
        async with self._turn:
            clock = asyncio.get_running_loop().time
            if self._mapper is None or clock() - self._described_at >= max_age_seconds:
                self.distrust()
                self._mapper = await self._checked()
                self._described_at = clock()
            return self._mapper

    def distrust(self) -> None:
        """Tables change live, so a refusal may mean that the description is out of date."""
        self._described_at = -math.inf

    async def _checked(self) -> Mapper:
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
        return Mapper(output, table)
