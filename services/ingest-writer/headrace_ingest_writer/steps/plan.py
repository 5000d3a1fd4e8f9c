"""A pipeline's checked steps, and the order in which messages go through them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from headrace_ingest_writer.errors import NeedsAction, TransientError
from headrace_ingest_writer.mapping.changes import OPERATION
from headrace_ingest_writer.mapping.decoded import DecodedMessages, MessageDetails
from headrace_ingest_writer.messages import SourceTypes
from headrace_ingest_writer.steps import fields, values
from headrace_ingest_writer.steps.derive import derive
from headrace_ingest_writer.steps.filters import left_out_by
from headrace_ingest_writer.steps.groups import StepRun
from headrace_ingest_writer.steps.rows import Row, read_rows
from headrace_shared.core.settings import MB
from headrace_shared.models.pipelines import KafkaInput, Pipeline
from headrace_shared.models.sources.steps import ColumnStep, Derive, Drop, Rename, Select
from headrace_shared.sandbox import QueryTimeout, Sandbox, SandboxError, WorkerLost
from headrace_shared.sql.analysis.expressions import RowExpression
from headrace_shared.steps.base import StepContext, offload
from headrace_shared.steps.pipeline_rules import check_pipeline_steps

ROWS_AT_A_TIME = 10_000
TIMEOUT_SECONDS = 10
MAX_STEP_BYTES = 64 * MB


class Plan:
    def __init__(self, pipeline: Pipeline) -> None:
        """Raises `Invalid`."""
        check_pipeline_steps(pipeline)
        self._steps, self._filters = pipeline.normalise, pipeline.filters
        self._from_kafka = isinstance(pipeline.input, KafkaInput)
        self._expressions = {
            step.expression: RowExpression(step.expression)
            for step in self._steps
            if isinstance(step, Derive)
        }
        self._operation = OPERATION
        """The name of a change event's `_op` once the steps have run."""
        for step in self._steps:
            if isinstance(step, Rename) and step.column == self._operation:
                self._operation = step.to

    async def apply(
        self, messages: DecodedMessages, types: SourceTypes, sandbox: Sandbox, *, mirrors: bool
    ) -> DecodedMessages:
        messages = await offload(len(messages.texts), messages.with_details)
        context = StepContext({}, sandbox, TIMEOUT_SECONDS, MAX_STEP_BYTES, types.time_zone)
        texts, details = list[bytes](), list[MessageDetails]()
        for first in range(0, len(messages.texts), ROWS_AT_A_TIME):
            part = slice(first, first + ROWS_AT_A_TIME)
            given = messages.texts[part], messages.details[part]
            rows = await offload(len(given[0]), read_rows, *given, types, self._from_kafka, mirrors)
            await self._normalise(rows, context)
            await self._filter(rows, context, mirrors)
            texts += await offload(len(rows), _texts, rows) if self._steps else given[0]
            details += [row.details for row in rows]
        return replace(messages, texts=texts, details=details)

    async def _normalise(self, rows: Sequence[Row], context: StepContext) -> None:
        for position, step in enumerate(self._steps):
            rows = [row for row in rows if row.goes_on]
            target = step.column if isinstance(step, Derive | ColumnStep) else None
            run = StepRun(f"normalise[{position}] ({step.op})", context, target)
            with _as_pipeline_errors(run):
                if isinstance(step, Derive):
                    await derive(run, rows, step, self._expressions[step.expression])
                elif isinstance(step, ColumnStep):
                    await values.change(run, rows, step)
                else:
                    assert isinstance(step, Rename | Select | Drop)
                    await offload(len(rows), fields.rearrange, run, rows, step)

    async def _filter(self, rows: Sequence[Row], context: StepContext, mirrors: bool) -> None:
        """In a mirror, filters on `_op` choose events, and then the others choose rows."""
        rules = [
            (mirrors and rule.condition.column != self._operation, position, rule)
            for position, rule in enumerate(self._filters)
        ]
        for chooses_rows, position, rule in sorted(rules, key=lambda each: each[:2]):
            rows = [r for r in rows if r.goes_on and not (chooses_rows and r.details.deletes)]
            run = StepRun(f"filters[{position}]", context)
            for row in await offload(len(rows), left_out_by, run, rows, rule):
                if chooses_rows and row.is_update:  # its earlier version may be in the table
                    row.details.deletes = True
                else:
                    row.details.is_filtered = True


def _texts(rows: Sequence[Row]) -> list[bytes]:
    return [row.text() for row in rows]


@contextmanager
def _as_pipeline_errors(run: StepRun) -> Iterator[None]:
    try:
        yield
    except QueryTimeout:
        detail = f"{run.name} did not finish in {TIMEOUT_SECONDS} seconds."
        raise TransientError("step_timeout", detail) from None
    except SandboxError as error:
        if not isinstance(error, WorkerLost):
            raise NeedsAction("step_invalid", f"{run.name}: {error.detail}") from None
        raise TransientError("step_interrupted", f"{run.name}: {error.detail}") from None
