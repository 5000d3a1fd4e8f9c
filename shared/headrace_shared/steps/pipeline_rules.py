"""What a pipeline's steps must pass, beyond what their model can check."""

from collections.abc import Iterator, Sequence

from headrace_shared.core.errors import Invalid
from headrace_shared.models.pipelines import NO_PARAMETERS, KafkaInput, Pipeline
from headrace_shared.models.sources.steps import Derive, Drop, Rename, Select, Step
from headrace_shared.sql.analysis.expressions import RowExpression
from headrace_shared.steps.filters import operands_of
from headrace_shared.steps.normalise import columns_named
from headrace_shared.steps.sql import bound

_KAFKA_FIELDS = ("_key", "_headers", "_timestamp", "_partition", "_offset")


def check_pipeline_steps(pipeline: Pipeline) -> None:
    """Raises `Invalid` for a step that is wrong for every message. Call it in a thread."""
    lasting = _KAFKA_FIELDS if isinstance(pipeline.input, KafkaInput) else ()
    for field, name, earlier, in_sql in _fields_read(pipeline):
        is_lasting = name.partition(".")[0] in lasting
        if not is_lasting and (step := _removed_by(name, earlier, ignore_case=in_sql)):
            # It would read as null in every message, where a source would fail.
            raise Invalid.at(field, f"'{name}' is gone by then, as {step} removes it.")


def is_within(path: str, outer: str) -> bool:
    """Whether the dotted path is `outer`, or leads through it."""
    return f"{path}.".startswith(f"{outer}.")


def overlap(one: str, other: str) -> bool:
    return is_within(one, other) or is_within(other, one)


def _fields_read(pipeline: Pipeline) -> Iterator[tuple[str, str, Sequence[Step], bool]]:
    """Checks each expression and pattern on the way."""
    steps = pipeline.normalise
    for position, step in enumerate(steps):
        field, names = f"normalise[{position}]", columns_named(step)
        if isinstance(step, Derive):
            field += ".expression"
            names = sorted(_checked(step.expression, field).fields())
        yield from ((field, name, steps[:position], isinstance(step, Derive)) for name in names)
    for position, rule in enumerate(pipeline.filters):
        field = f"filters[{position}].{'keep' if rule.keep else 'exclude'}"
        try:
            operands_of(rule.condition, {})
        except Invalid as error:
            raise Invalid.at(f"{field}.value", error.errors[0].message) from None
        yield f"{field}.column", rule.condition.column, steps, False


def _checked(text: str, field: str) -> RowExpression:
    try:
        bound(text, {})
    except Invalid:
        raise Invalid.at(field, f"{NO_PARAMETERS}.") from None
    expression = RowExpression(text)
    if problem := expression.problem():
        raise Invalid.at(field, f"{problem}.")
    return expression


def _removed_by(name: str, earlier: Sequence[Step], *, ignore_case: bool) -> str | None:
    """The step after which no message has the field."""
    # SQL takes `total` for `Total`, so a step that keeps either spelling keeps the field.
    spelled = str.lower if ignore_case else str
    for position, step in reversed(list(enumerate(earlier))):
        written = step.to if isinstance(step, Rename) else None
        written = step.column if isinstance(step, Derive) else written
        if written and overlap(spelled(name), spelled(written)):
            return None
        if isinstance(step, Select):
            is_gone = not any(overlap(spelled(name), spelled(each)) for each in step.columns)
        else:
            removes = isinstance(step, Drop | Rename)
            is_gone = removes and any(is_within(name, each) for each in columns_named(step))
        if is_gone:
            return f"normalise[{position}] ({step.op})"
    return None
