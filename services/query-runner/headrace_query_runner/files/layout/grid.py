"""The table within a grid of cells: its names, its rows of data, and its typed columns."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.files.inference.column import Origin
from headrace_query_runner.files.inference.reader import (
    ColumnReader,
    check_declared_columns,
    with_null_for,
)
from headrace_query_runner.files.layout.body import data_rows
from headrace_query_runner.files.layout.cells import Row, Rows, is_filled
from headrace_query_runner.files.layout.header import split_at_header
from headrace_shared.core.notices import Code, Notice, warn_about
from headrace_shared.models.connections.files import CsvConnection, GridConnection
from headrace_shared.rows import distinct_names
from headrace_shared.sandbox import UnreadableFile


@dataclass(frozen=True)
class CellWarning:
    """A warning for a column, given if any of its data cells are affected."""

    code: Code
    text: str
    """Continues a sentence that starts with the column's name, and contains `{cells}`."""
    makes_null: bool = False


@dataclass(frozen=True)
class Grid:
    """A file's cells, and what its format says about them."""

    columns: list[pa.ChunkedArray]
    usual_mark: str | None = None
    """The decimal mark that is usual with its delimiter."""
    is_padded: bool = False
    """Spaces around its cells are layout, and not text."""
    origins: Sequence[Origin] = ()
    totals_rows: Collection[int] = ()
    warnings: Mapping[int, Mapping[CellWarning, list[int]]] = field(default_factory=dict)
    """By a column's position, the numbers of the rows that each warning is about."""


@dataclass(frozen=True)
class _Untrimmed:
    """A column as it was before its spaces were trimmed to infer its type."""

    cells: pa.ChunkedArray
    has_text: pa.ChunkedArray

    def restore(self, text: pa.ChunkedArray) -> pa.ChunkedArray:
        is_null = pc.or_(pc.and_(text.is_null(), self.has_text), pc.equal(self.cells, ""))
        return pc.if_else(is_null, None, self.cells) if pc.any(is_null).as_py() else self.cells


def table_in(grid: Grid, options: GridConnection, notices: list[Notice]) -> pa.Table:
    """Empties `grid.columns`, and frees each column's text once it has a type, to save memory."""
    header, body = _header_and_data(grid, options, notices)
    kept = [position for position, name in enumerate(header) if name or body.has_values(position)]
    names = distinct_names(_column_name(header[position] or "") for position in kept)
    check_declared_columns(options, names)
    trims = grid.is_padded if options.trim_spaces is None else options.trim_spaces
    untrimmed = {} if trims else _untrimmed(grid, body, kept)
    texts, numbers = {position: body.cells.column(position) for position in kept}, body.numbers
    grid.columns.clear()
    del body

    reader = ColumnReader(options, notices, usual_mark=grid.usual_mark)
    examined = {
        position: reader.examine(
            name,
            _column_cells(grid, texts.pop(position), numbers, position, name, notices),
            grid.origins[position] if grid.origins else Origin.UNTYPED,
        )
        for name, position in zip(names, kept, strict=True)
    }
    columns = {}
    for name, position in zip(names, kept, strict=True):
        values, written = reader.read(examined.pop(position)), untrimmed.pop(position, None)
        if written and values.type == pa.string():
            if options.trim_spaces is None:
                warning = "has text with spaces around it. Set `trim_spaces` to keep or remove them"
                warn_about(name, notices)(Code.FILE_LAYOUT, warning)
            values = written.restore(values)
        columns[name] = values
    return pa.table(columns)


def _header_and_data(
    grid: Grid, options: GridConnection, notices: list[Notice]
) -> tuple[Row, Rows]:
    body = Rows.of(grid.columns)
    if len(body) == 0:
        raise UnreadableFile("The file is empty: it has no values. Export it again.")
    header, body = split_at_header(body, options.header_row, notices)
    uncalculated = {
        number
        for warnings in grid.warnings.values()
        for warning, numbers in warnings.items()
        if warning.code is Code.VALUES_LOST
        for number in numbers
    }
    body = data_rows(header, body, grid.totals_rows, uncalculated, options, notices)
    if isinstance(options, CsvConnection):
        _check_row_lengths(header, body, options, notices)
    return header, body


def _column_name(cell: str) -> str:
    """As someone would type it: on one line, and with é as one character."""
    return unicodedata.normalize("NFC", " ".join(cell.split()))


def _column_cells(
    grid: Grid,
    text: pa.ChunkedArray,
    numbers: pa.Array,
    position: int,
    name: str,
    notices: list[Notice],
) -> pa.ChunkedArray:
    """A column's cells, with null for those that have no value. Adds their warnings."""
    cells = with_null_for([""], text)
    for warning, row_numbers in grid.warnings.get(position, {}).items():
        applies = pc.is_in(numbers, pa.array(row_numbers))
        if applies.true_count:
            which = f"{applies.true_count:,} cell(s), first in row {numbers.filter(applies)[0]}"
            warn_about(name, notices)(warning.code, warning.text.format(cells=which))
            cells = pc.if_else(applies, None, cells) if warning.makes_null else cells
    return cells


def _untrimmed(grid: Grid, body: Rows, positions: list[int]) -> dict[int, _Untrimmed]:
    """Only the columns that have spaces around a cell."""
    columns = {}
    for position in positions:
        written, trimmed = body.part_of(grid.columns[position]), body.cells.column(position)
        if not written.equals(trimmed):
            columns[position] = _Untrimmed(written, is_filled(trimmed))
    return columns


def _check_row_lengths(
    header: Row, body: Rows, options: CsvConnection, notices: list[Notice]
) -> None:
    width = sum(name is not None for name in header)
    for cells in body.cells.columns[width:]:
        if (index := pc.index(is_filled(cells), True).as_py()) >= 0:
            raise UnreadableFile(
                f"Row {body.number(index)} has more values than the header's {width}, so they "
                "may be in the wrong columns. Put quotes around a value that holds the delimiter, "
                "or set `delimiter` or `header_row`."
            )
    named = [position for position, name in enumerate(header) if name]
    last = body.cells.column(max(named or filter(body.has_values, range(len(header))), default=0))
    if last.null_count and not options.allow_short_rows:
        first = body.number(pc.index(last.is_null(), True).as_py())
        text = (
            f"{last.null_count:,} row(s) have fewer values than the others, first row {first}. "
            "They are kept, with null for the rest. Set `allow_short_rows` if that is right, or "
            "`footer_rows` if they are notes at the end."
        )
        notices.append(Notice(Code.ROWS_MALFORMED, text))
