"""What a rollup's `where` must pass when it is saved. A stored one opens without this."""

import asyncio

from headrace_shared.core.errors import FieldError
from headrace_shared.http.validation import invalid
from headrace_shared.models.sources.parameters import placeholder_names
from headrace_shared.models.streams.stream import Stream, rollup_inputs, rollup_refusal


async def check_rollups(stream: Stream) -> None:
    if any(each.where for rollup in stream.rollups.values() for each in rollup.measures.values()):
        await asyncio.to_thread(_check_conditions, stream)


def _check_conditions(stream: Stream) -> None:
    # Arrow takes long to load, and the catalog needs it for nothing else.
    from headrace_shared.rows.conditions import pattern_problem
    from headrace_shared.rows.rollups import rollup_problems

    def value_problem(op: str, value: object) -> str | None:
        if placeholder_names(value):
            return "A rollup has no parameters. Give `where` the value itself"
        return pattern_problem(str(value)) if op == "matches" else None

    bad_values = [
        FieldError(field=f"rollups.{name}.measures.{label}", message=problem)
        for name, rollup in stream.rollups.items()
        for label, measure in rollup.measures.items()
        if measure.where and (problem := value_problem(measure.where.op, measure.where.value))
    ]
    if bad_values:
        raise invalid(bad_values)
    if stream.columns is not None:
        inputs = rollup_inputs(stream.columns)
        for name, rollup in stream.rollups.items():
            for problem in rollup_problems(rollup, inputs):
                raise invalid([FieldError(field="body", message=rollup_refusal(name, problem))])
