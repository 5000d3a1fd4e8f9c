"""A stream: a window and rollups over a Kafka topic."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from headrace_shared.models.base import Document, Name, explained
from headrace_shared.models.streams.columns import (
    BUILT_IN_COLUMNS,
    StreamColumn,
    by_reference,
    checked_columns,
    leaves,
)
from headrace_shared.models.streams.encoding import Encoding
from headrace_shared.models.streams.rollups import Rollup

MAX_COLUMNS = 2000
MAX_ROLLUPS = 20

SampleBy = Literal["auto", "key", "position"]
Topic = Annotated[
    str,
    Field(pattern=r"^[A-Za-z0-9._-]{1,249}$"),
    explained("A topic's name is up to 249 letters, digits, '.', '_' and '-'"),
]
_Columns = Annotated[
    list[StreamColumn], Field(max_length=MAX_COLUMNS), AfterValidator(checked_columns)
]
_BUILT_IN = [StreamColumn(name=name, type=kind) for name, kind in BUILT_IN_COLUMNS.items()]


def with_built_in(columns: Sequence[StreamColumn]) -> list[StreamColumn]:
    """The columns of the table `events`."""
    own = {column.name.lower() for column in columns}
    return [*columns, *(each for each in _BUILT_IN if each.name not in own)]


def rollup_inputs(columns: Sequence[StreamColumn]) -> dict[str, StreamColumn]:
    """The columns a rollup can use: not `_weight` and `_whole`, which depend on the period."""
    built_in = with_built_in(columns)[len(columns) :]
    stored = [each for each in built_in if each.name not in ("_weight", "_whole")]
    return by_reference([*columns, *stored])


def rollup_refusal(name: str, problem: str) -> str:
    return f"In the rollup '{name}', {problem}. Change the rollup or `columns`"


class Stream(Encoding, Document):
    connection: Name
    """A Kafka connection. A user who can see the connection can see the stream."""
    topic: Topic
    """The Kafka topic."""
    row_budget: int = Field(5_000_000, gt=0, le=10**12)
    """The most rows that the window holds."""
    max_events_per_second: int = Field(20_000, gt=0, le=10**9)
    """Messages are sampled above this rate, or above `row_budget` / 300 a second if lower."""
    sample_by: SampleBy = "auto"
    """`key` keeps all events of some keys, and `position` some events of all keys. `auto` is `key`,
    plus some events of each key that is too busy to leave out of a total."""
    pinned: bool = False
    """Consume all the time. Otherwise the stream sleeps when nobody has used it for a while."""
    on_wake: Literal["now", "fill"] = "now"
    """`now` starts with an empty window. `fill` also reads back the window's length."""
    columns: _Columns | None = None
    """Fixes the schema. By default, columns are inferred from the first events."""
    rollups: dict[Name, Rollup] = Field({}, max_length=MAX_ROLLUPS)
    """Per-minute aggregates, kept for 24 hours. SQL reads each as a table of the same name."""

    @model_validator(mode="after")
    def _rollups_can_be_computed(self) -> Self:
        for taken in self.rollups.keys() & {"events", "totals"}:
            raise ValueError(f"Every stream has a table '{taken}'. Give the rollup another name")
        if self.columns is None:
            return self
        if sum(1 for _ in leaves(self.columns)) > MAX_COLUMNS:
            raise ValueError(f"`columns` may hold {MAX_COLUMNS:,} columns and members at most")
        inputs = rollup_inputs(self.columns)
        for name, rollup in self.rollups.items():
            for problem in rollup.column_problems(inputs):
                raise ValueError(rollup_refusal(name, problem))
        return self
