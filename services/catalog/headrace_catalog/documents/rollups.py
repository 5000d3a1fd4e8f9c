"""The checks on a rollup's `where` that need Arrow. They run when a stream is saved."""

import asyncio

from headrace_shared.core.errors import FieldError
from headrace_shared.http.validation import invalid
from headrace_shared.models.streams.stream import Stream, rollup_inputs, rollup_refusal


async def check_rollups(stream: Stream) -> None:
    if any(each.where for rollup in stream.rollups.values() for each in rollup.measures.values()):
        await asyncio.to_thread(_check_conditions, stream)


def _check_conditions(stream: Stream) -> None:
    # Arrow takes long to load, and the catalog needs it for nothing else.
    from headrace_shared.rows.conditions import pattern_problem
    from headrace_shared.rows.rollups import rollup_problems

    bad_patterns = [
        FieldError(field=f"rollups.{name}.measures.{label}", message=problem)
        for name, rollup in stream.rollups.items()
        for label, measure in rollup.measures.items()
        if measure.where and measure.where.op == "matches"
        if (problem := pattern_problem(str(measure.where.value)))
    ]
    if bad_patterns:
        raise invalid(bad_patterns)
    if stream.columns is not None:
        inputs = rollup_inputs(stream.columns)
        for name, rollup in stream.rollups.items():
            for problem in rollup_problems(rollup, inputs):
                raise invalid([FieldError(field="body", message=rollup_refusal(name, problem))])
