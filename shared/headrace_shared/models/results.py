"""The parts of a result that the query runner and the stream window share."""

from typing import Literal

from headrace_shared.models.base import Model

ColumnType = Literal[
    "text",
    "integer",
    "float",
    "decimal",
    "boolean",
    "date",
    "time",
    "timestamp",
    "timestamptz",
    "binary",
    "json",
]


class Column(Model):
    name: str
    type: ColumnType


class TableSchema(Model):
    name: str
    columns: list[Column]


class Failure(Model):
    code: str
    detail: str


class Window(Model):
    """Describes a stream's window, or the part of it that a query asked for."""

    seconds: int
    """The query's `last_seconds`, or else the history that fits in `row_budget` at this rate."""
    covered_seconds: int
    """For how much of that period the stream was consuming."""
    rows: int
    events: int
    """The number of events before sampling."""
    sample_one_in: int
    sampled_by: Literal["key", "position", "mixed"] | None
    caption: str
