"""How a result describes itself, whichever service made it."""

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
    """What a stream's window holds, or the part of it that a query asked for."""

    seconds: int
    """The query's `last_seconds`, or else the length that the row budget buys."""
    covered_seconds: int
    """How much of that length has been watched."""
    rows: int
    events: int
    """The true count, before sampling."""
    sample_one_in: int
    sampled_by: Literal["key", "position", "mixed"] | None
    caption: str
