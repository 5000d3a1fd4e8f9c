"""What a mapping makes of messages, before a sink encodes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from headrace_ingest_writer.mapping.table import Table, TableColumn

OMITTED = msgspec.UNSET
"""In place of a value that a row does not send. A new row gets the default; an old one keeps it."""

Action = Literal["write", "update", "move", "delete"]
"""`update` needs its row to exist. `move` takes its omitted values from the row that the delete
just before it removed. A `delete` omits all but the key."""


class RowProblem(msgspec.Struct, frozen=True):
    """Why a row cannot be written. Tidepool's own refusals have this shape too."""

    message: str
    row: int | None = None
    column: str | None = None

    def __str__(self) -> str:
        row = [] if self.row is None else [f"row {self.row}"]
        column = [] if self.column is None else [f"column {self.column}"]
        return f"{', '.join(row + column)}: {self.message}" if row or column else self.message


@dataclass(frozen=True)
class MappedRows:
    table: Table
    columns: Sequence[TableColumn]
    values: Sequence[list[Any]]
    """A list for each column. Each value is `OMITTED`, or can be encoded as a JSON scalar."""
    count: int
    actions: Mapping[int, Action]
    """By row. Any other row is a `write`."""


@dataclass(frozen=True)
class Mapped:
    """Messages are identified by their index in the input."""

    rows: MappedRows
    """One for each message that is not `left_out`, in order."""
    problems: dict[int, list[RowProblem]]
    skipped: set[int]
    filtered: set[int]

    @property
    def left_out(self) -> set[int]:
        return self.problems.keys() | self.skipped | self.filtered
