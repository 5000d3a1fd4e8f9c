"""A check: sources that run together, how to judge their rows, and when."""

from datetime import UTC, datetime
from typing import Self

from pydantic import Field, model_validator

from headrace_shared.models.base import (
    Document,
    Name,
    SecretsSet,
    is_none,
)
from headrace_shared.models.checks.compare import Compare
from headrace_shared.models.checks.schedule import Schedule
from headrace_shared.models.sources.parameters import Values, placeholder_names
from headrace_shared.models.sources.source import Source, SourceOrCopy
from headrace_shared.models.sources.steps import MAX_TEXT_LENGTH

MAX_SOURCES = 20


class Check(Document):
    sources: dict[Name, SourceOrCopy] = Field(min_length=1, max_length=MAX_SOURCES)
    compare: Compare | None = None
    expect: str | None = Field(None, min_length=1, max_length=MAX_TEXT_LENGTH, exclude_if=is_none)
    """For a check with one source: a DuckDB SQL condition that every row must meet."""
    min_rows: int | None = Field(None, ge=0, le=10**12, exclude_if=is_none)
    """With `expect`: the fewest rows that pass. By default 1, so that no rows is not a pass."""
    keep_differences_days: float | None = Field(None, gt=0, le=36_500, exclude_if=is_none)
    """Stores each run's differing rows for this long, so that they survive a restart."""
    schedule: Schedule | None = None
    secrets_set: SecretsSet = []
    """The secrets that have a value. A `PUT` keeps a secret that it omits, and null clears one."""

    @property
    def has_verdict(self) -> bool:
        return self.compare is not None or self.expect is not None

    @property
    def fewest_rows(self) -> int:
        return 1 if self.min_rows is None else self.min_rows

    @model_validator(mode="after")
    def _has_a_valid_expect(self) -> Self:
        if self.expect is None:
            if self.min_rows is not None:
                raise ValueError(
                    "`min_rows` needs `expect`. To test only the number of rows, expect 'true'"
                )
            return self
        if self.compare:
            raise ValueError("Give `expect` for one source or `compare` for several, not both")
        source, *others = self.sources.values()
        if others:
            raise ValueError(
                "`expect` needs exactly one source. To test several, join them as its `inputs`"
            )
        if isinstance(source, Source):  # else, after the copy is resolved
            names = sorted(placeholder_names(self.expect) - source.parameters.keys())
            if unknown := [name for name in names if not name.startswith("vars.")]:
                raise ValueError(
                    f"`expect` uses '{unknown[0]}'. Declare it in the source's `parameters`"
                )
        return self

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.compare and len(self.sources) < 2:
            raise ValueError("`compare` needs two or more sources. Add a source, or remove it")
        if self.schedule and self.schedule.webhook and not self.has_verdict:
            raise ValueError(
                "`schedule.webhook` reports a verdict, which needs `compare` or `expect`. Add "
                "one, or set the webhook to null"
            )
        sources = {name: each for name, each in self.sources.items() if isinstance(each, Source)}
        if self.schedule and len(sources) == len(self.sources):  # else, after copies are resolved
            _require_values_for(sources, self.schedule.values)
        return self


def _require_values_for(sources: dict[str, Source], values: Values) -> None:
    """Checked on saving, because nobody can correct the values when the schedule fires."""
    declared = {name for source in sources.values() for name, _ in source.run_parameters()}
    unknown = sorted(values.keys() - declared)
    if unknown and all(source.is_written_out() for source in sources.values()):
        raise ValueError(f"`schedule.values` has '{unknown[0]}', which no source declares")
    for label, source in sources.items():
        for name, parameter in source.run_parameters():
            if name not in values and not parameter.has_default:
                raise ValueError(f"`schedule.values` needs '{name}', for the source '{label}'")
            try:
                parameter.accept(values.get(name, parameter.default), datetime.now(UTC))
            except ValueError as error:
                raise ValueError(f"In `schedule.values.{name}`: {error}") from None
