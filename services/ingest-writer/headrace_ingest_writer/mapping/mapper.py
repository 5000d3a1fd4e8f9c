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

from headrace_ingest_writer.mapping import changes
from headrace_ingest_writer.mapping.decoded import MessageDetails
from headrace_ingest_writer.mapping.fields import Cells, Fields
from headrace_ingest_writer.mapping.headers import HEADERS, header_cell, reads_headers
from headrace_ingest_writer.mapping.values import Converter, converter_for
from headrace_shared.clients.tidepool import Table, TableColumn
from headrace_shared.kafka.decoding import NULL, explain, json_texts
from headrace_shared.kafka.formats import framing
from headrace_shared.kafka.formats.messages import NEEDS_REGISTRY
from headrace_shared.models.pipelines import ColumnMapping, OnMissing, TidepoolOutput

CHUNK = 512  # fits the CPU cache, and limits how many messages an unusual value slows down
HEADERS_NOT_KEPT = "the mapping reads the message's headers, and only its value was kept"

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
    """NDJSON, with a line for each message that is in neither `problems` nor `skipped`."""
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
    header_mapping: ColumnMapping | None = None
    """Its mapping, if that reads Kafka's headers."""


class Mapper:
    """The caller must first check the output against the table with `misfits`."""

    def __init__(
        self, output: TidepoolOutput, table: Table, *, reads_changes: bool = False
    ) -> None:
        self.table = table
        self._columns = list(_plan_columns(output, table))
        self.columns = [column.target for column in self._columns]
        self._paths = {column.path for column in self._columns}
        self._reads_headers = any(column.header_mapping for column in self._columns)
        self._why_no_deletes = changes.why_no_deletes(table, self._paths) if reads_changes else None
        found = {path for path in self._paths if path is not None}
        found |= {changes.OPERATION} if reads_changes else set()
        found |= {HEADERS} if self._reads_headers else set()
        refuses_others = output.on_extra_fields == "error" and None not in self._paths
        self._fields = Fields(found, refuse_others=refuses_others)
        names = {f"column_{number}": column.name for number, column in enumerate(self.columns)}
        self._row = msgspec.defstruct("Row", list(names), rename=names, gc=False)

    def map(self, messages: Sequence[bytes], details: Sequence[MessageDetails] = ()) -> Mapped:
        bodies, problems, skipped = [], {}, set[int]()
        for first in range(0, len(messages), CHUNK):
            chunk = self._map_chunk(messages[first : first + CHUNK], details[first : first + CHUNK])
            bodies.append(chunk.body)
            for row, found in chunk.problems.items():
                problems[first + row] = [replace(problem, row=first + row) for problem in found]
            skipped.update(first + row for row in chunk.skipped)
        return Mapped(b"".join(bodies), problems, skipped)

    def _map_chunk(self, messages: Sequence[bytes], details: Sequence[MessageDetails]) -> Mapped:
        texts = json_texts(messages)
        fields, errors = self._fields.find(texts)
        problems = defaultdict[int, list[RowProblem]](list)
        skipped: set[int] = set()
        values = []
        for column in self._columns:
            cells = list(map(Raw, texts)) if column.path is None else fields[column.path]
            if details and column.header_mapping:
                cells = _with_headers(column.header_mapping, cells, fields[HEADERS], details)
            read, reasons = column.converter.convert_column(cells)
            values.append(read)
            if column.when_missing == "skip_row":
                skipped.update(_missing(cells))
            elif column.when_missing == "error":
                reason = f"the field '{column.path}' is missing or null"
                reasons |= dict.fromkeys(_missing(cells), reason)
            for row, reason in reasons.items():
                problems[row].append(RowProblem(reason, row, column.target.name))
        unreadable = {row: _why_unreadable(messages[row], error) for row, error in errors.items()}
        # These come before `skip_row`, since their fields only seem to be missing.
        for row, reason in (unreadable | self._unwritable(fields, details)).items():
            problems[row] = [RowProblem(reason, row)]
            skipped.discard(row)
        rows = list(map(self._row, *values)) if values else [self._row()] * len(messages)
        if left_out := skipped | problems.keys():
            rows = [row for position, row in enumerate(rows) if position not in left_out]
        refused = {row: problems[row] for row in sorted(problems.keys() - skipped)}
        return Mapped(_encode_lines(rows), refused, skipped)

    def _unwritable(
        self, fields: dict[str, Cells], details: Sequence[MessageDetails]
    ) -> dict[int, str]:
        reasons = {}
        for row, each in enumerate(details):
            if each.problem:
                reasons[row] = each.problem
            elif each.unchanged and (why := changes.why_unwritable(each.unchanged, self._paths)):
                reasons[row] = why
            elif each.headers is None and self._reads_headers and fields[HEADERS][row] is NULL:
                reasons[row] = HEADERS_NOT_KEPT
        if self._why_no_deletes:
            deletes = changes.deletes(fields[changes.OPERATION])
            reasons |= dict.fromkeys(deletes, self._why_no_deletes)
        return reasons


def _why_unreadable(message: bytes, error: Exception) -> str:
    """A plain JSON topic bypasses the decoder, which would say this."""
    return NEEDS_REGISTRY if framing.prefix_id(message) else explain(message, error)


def _with_headers(
    mapping: ColumnMapping, cells: Cells, own: Cells, details: Sequence[MessageDetails]
) -> Cells:
    """A message's own field wins over its headers, even when it holds null."""
    return [
        header_cell(mapping, each.headers or ()) if cell is NULL and own_headers is NULL else cell
        for cell, own_headers, each in zip(cells, own, details, strict=True)
    ]


def _plan_columns(output: TidepoolOutput, table: Table) -> Iterator[_Column]:
    columns = {column.name: column for column in table.columns if not column.filled}
    for mapping in output.columns or []:
        column = columns[mapping.name]
        path = None if mapping.message else mapping.path
        converter = converter_for(column, mapping.type)
        header_mapping = mapping if reads_headers(mapping) else None
        yield _Column(column, path, mapping.when_missing, converter, header_mapping)
    if not output.columns:
        for name, column in columns.items():
            when_missing: OnMissing = "null" if column.nullable else "error"
            yield _Column(column, name, when_missing, converter_for(column, None))


def _missing(cells: Cells) -> list[int]:
    return [row for row, cell in enumerate(cells) if cell == NULL] if NULL in cells else []
