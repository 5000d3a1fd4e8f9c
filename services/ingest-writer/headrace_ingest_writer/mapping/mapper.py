"""Applies a pipeline's mapping to a list of messages.

It works a column at a time, so that the loops run inside msgspec. A value stays JSON text until
its column converts it, so a decimal keeps its digits.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from headrace_ingest_writer.mapping.fields import Cells, Fields
from headrace_ingest_writer.mapping.values import Converter, converter_for
from headrace_shared.clients.tidepool import Table, TableColumn
from headrace_shared.kafka.decoding import NULL, explain, json_texts
from headrace_shared.models.pipelines import OnMissing, TidepoolOutput

CHUNK = 512  # fits the CPU cache, and limits how many messages an unusual value slows down

_encode_lines = msgspec.json.Encoder().encode_lines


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
class Mapped:
    body: bytes
    """NDJSON, with a line for each of `messages`."""
    messages: Sequence[bytes]
    problems: dict[int, list[RowProblem]]
    """By the message's index in the input, as is `skipped`."""
    skipped: set[int]


@dataclass(frozen=True)
class _Column:
    target: TableColumn
    path: str | None
    """None for the whole message."""
    when_missing: OnMissing
    converter: Converter


class Mapper:
    """The caller must first check the output against the table with `misfits`."""

    def __init__(self, output: TidepoolOutput, table: Table) -> None:
        self.table = table
        self._columns = list(_plan_columns(output, table))
        self.columns = [column.target for column in self._columns]
        paths = {column.path for column in self._columns}
        self._fields = Fields(
            {path for path in paths if path is not None},
            refuse_others=output.on_extra_fields == "error" and None not in paths,
        )
        names = {f"column_{number}": column.name for number, column in enumerate(self.columns)}
        self._row = msgspec.defstruct("Row", list(names), rename=names, gc=False)

    def map(self, messages: Sequence[bytes]) -> Mapped:
        bodies, kept, problems, skipped = [], list[bytes](), {}, set[int]()
        for first in range(0, len(messages), CHUNK):
            chunk = self._map_chunk(messages[first : first + CHUNK])
            bodies.append(chunk.body)
            kept += chunk.messages
            for row, found in chunk.problems.items():
                problems[first + row] = [replace(problem, row=first + row) for problem in found]
            skipped.update(first + row for row in chunk.skipped)
        return Mapped(b"".join(bodies), kept, problems, skipped)

    def _map_chunk(self, messages: Sequence[bytes]) -> Mapped:
        texts = json_texts(messages)
        fields, errors = self._fields.find(texts)
        problems = defaultdict[int, list[RowProblem]](list)
        skipped: set[int] = set()
        values = []
        for column in self._columns:
            cells = list(map(Raw, texts)) if column.path is None else fields[column.path]
            read, reasons = column.converter.convert_column(cells)
            values.append(read)
            if column.when_missing == "skip_row":
                skipped.update(_missing(cells))
            elif column.when_missing == "error":
                reason = f"the field '{column.path}' is missing or null"
                reasons |= dict.fromkeys(_missing(cells), reason)
            for row, reason in reasons.items():
                problems[row].append(RowProblem(reason, row, column.target.name))
        for row, error in errors.items():
            problems[row] = [RowProblem(explain(messages[row], error), row)]
            skipped.discard(row)
        rows = list(map(self._row, *values)) if values else [self._row()] * len(messages)
        if left_out := skipped | problems.keys():
            rows = [row for position, row in enumerate(rows) if position not in left_out]
            messages = [each for position, each in enumerate(messages) if position not in left_out]
        refused = {row: problems[row] for row in sorted(problems.keys() - skipped)}
        return Mapped(_encode_lines(rows), messages, refused, skipped)


def _plan_columns(output: TidepoolOutput, table: Table) -> Iterator[_Column]:
    columns = {column.name: column for column in table.columns if not column.filled}
    for mapping in output.columns or []:
        column = columns[mapping.name]
        path = None if mapping.message else mapping.path
        yield _Column(column, path, mapping.when_missing, converter_for(column, mapping.type))
    if not output.columns:
        for name, column in columns.items():
            when_missing: OnMissing = "null" if column.nullable else "error"
            yield _Column(column, name, when_missing, converter_for(column, None))


def _missing(cells: Cells) -> list[int]:
    return [row for row, cell in enumerate(cells) if cell == NULL] if NULL in cells else []
