"""Runs a pipeline's steps. The SQL parser is slow to load, so that waits for the first step."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.mapping.decoded import DecodedMessages
from headrace_ingest_writer.messages import SourceTypes
from headrace_shared.core.errors import Invalid
from headrace_shared.models.pipelines import Pipeline, SourceInput
from headrace_shared.sandbox import Sandbox

if TYPE_CHECKING:
    from headrace_ingest_writer.steps.plan import Plan


class Steps:
    def __init__(
        self,
        pipeline: Pipeline,
        sandbox: Sandbox,
        stored_types: Callable[[], Awaitable[SourceTypes | None]] | None = None,
    ) -> None:
        """`stored_types` gives those of a source's last run, for rows that are replayed."""
        self._pipeline = pipeline
        self._sandbox = sandbox
        self._stored_types = stored_types
        self._plan: Plan | None = None

    async def check(self) -> None:
        """Raises `Invalid` for a step that is wrong for every message."""
        if self._pipeline.has_steps and not self._plan:
            self._plan = await asyncio.to_thread(_plan_of, self._pipeline)

    async def apply(self, messages: DecodedMessages, *, mirrors: bool) -> DecodedMessages:
        """The same messages in the same order, each as if it had come alone.

        With `mirrors`, they are change events for a table that must end equal to its filtered
        source. Raises `PipelineError` for a failure that is no message's fault.
        """
        if not (self._pipeline.has_steps and messages.texts):
            return messages
        try:
            await self.check()
        except Invalid as error:
            raise NeedsAction("step_invalid", error.detail) from None
        assert self._plan
        types = await self._types_of(messages)
        return await self._plan.apply(messages, types, self._sandbox, mirrors=mirrors)

    async def _types_of(self, messages: DecodedMessages) -> SourceTypes:
        given, types = self._pipeline.input, messages.source_types
        if not isinstance(given, SourceInput):
            return SourceTypes()
        if not types and self._stored_types:
            types = await self._stored_types()
        return types or SourceTypes(time_zone=given.time_zone)


def _plan_of(pipeline: Pipeline) -> "Plan":
    from headrace_ingest_writer.steps.plan import Plan

    return Plan(pipeline)
