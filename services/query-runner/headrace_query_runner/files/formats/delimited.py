"""CSV and TSV files."""

import csv
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from headrace_query_runner.files.formats.decoding import read_as_utf8
from headrace_query_runner.files.formats.dialect import (
    DELIMITERS,
    ONE_COLUMN,
    Dialect,
    find_delimiter,
    has_spaces_before_quotes,
    is_padded,
    usual_width,
)
from headrace_query_runner.files.inference.patterns import any_holds
from headrace_query_runner.files.layout.cells import cells_of
from headrace_query_runner.files.layout.grid import Grid, table_in
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.connections.files import CsvConnection
from headrace_shared.sandbox import UnreadableFile

_EXCEL_HINT = re.compile(rb'"?sep=([!-~\t])"?[,;]*(?=[\r\n])', re.IGNORECASE)
_USUAL_MARKS = {",": ".", ";": ","}
_FIRST_BYTES = 256


def read(path: Path, options: CsvConnection) -> tuple[pa.Table, list[Notice]]:
    notices: list[Notice] = []
    grid = _grid(read_as_utf8(path, options.encoding, notices), options, notices)
    return table_in(grid, options, notices), notices


def _grid(data: bytes, options: CsvConnection, notices: list[Notice]) -> Grid:
    if b"\0" in data[:_FIRST_BYTES]:
        raise UnreadableFile(
            "The file is not CSV. Use the type `excel` for a workbook, unpack an archive, or set "
            "`encoding` for UTF-16 with no byte-order mark."
        )
    csv.field_size_limit(sys.maxsize)
    delimiter, quote = options.delimiter, '"' if options.quote is None else options.quote
    if hint := _EXCEL_HINT.match(data):
        data, delimiter = data[hint.end() :], delimiter or hint[1].decode()
    dialect = Dialect(delimiter or _found_delimiter(data, quote, notices), quote)
    padded = is_padded(data, dialect)
    skips = options.trim_spaces or (padded and options.trim_spaces is None)
    if skips or dialect.delimiter == " " or has_spaces_before_quotes(data, dialect):
        dialect = replace(dialect, skips_spaces=True)
    if options.quote is None:
        cells = _cells_with_found_quotes(data, dialect, notices)
    else:
        cells = cells_of(_rows(data, dialect))
    return Grid(cells, _USUAL_MARKS.get(dialect.delimiter), padded)


def _found_delimiter(data: bytes, quote: str, notices: list[Notice]) -> str:
    found = find_delimiter(data, quote)
    if found != ONE_COLUMN:
        return found
    # Only the first row tells a table from a column whose values hold a delimiter.
    for each in DELIMITERS:
        if any(len(row) > 1 for row in Dialect(each, quote).head(data)[:1]):
            text = f"The file was read as one column, but its first row holds {each!r}."
            notices.append(Notice(Code.TWO_LAYOUTS, f"{text} Set `delimiter`."))
    return found


def _cells_with_found_quotes(data: bytes, dialect: Dialect, notices: list[Notice]) -> pa.Table:
    as_text = Notice(
        Code.FILE_LAYOUT,
        "Quotes that enclose nothing were read as text. Set `quote` to confirm it.",
    )
    if escaped := _with_lone_quotes_escaped(data, dialect):
        notices.append(as_text)
        return cells_of(_rows(escaped, dialect))
    # Most programs that write tabs never quote, so there a stray quote is just text.
    may_be_unquoted = dialect.delimiter in ("\t", ONE_COLUMN)
    try:
        cells = cells_of(_rows(data, dialect))
    except UnreadableFile:
        if not may_be_unquoted:
            raise
        notices.append(as_text)
        return cells_of(_rows(data, replace(dialect, quote="")))
    swallowed = r"(?s)\t.*[\r\n]|[\r\n].*\t" if dialect.delimiter == "\t" else r"^[\r\n]"
    if (
        may_be_unquoted
        and b'"' in data
        and any(any_holds(each, swallowed) for each in cells.columns)
    ):
        text = (
            "A quoted value holds what may be several rows. Set `quote` to '\"' if it is one "
            'value, or to "" if quotes are ordinary text.'
        )
        notices.append(Notice(Code.TWO_LAYOUTS, text))
    return cells


def _with_lone_quotes_escaped(data: bytes, dialect: Dialect) -> bytes | None:
    """Two cells that are each one quote, for "ditto" or inches, would enclose the rows between.

    None unless, with such quotes as text, each is in a full row and every row is one line.
    """
    edge = b"[^\r\n" + re.escape(dialect.delimiter).encode() + b"]"
    escaped, count = re.subn(b'"(?!%b)(?<!%b")' % (edge, edge), b'""""', data)
    if not count:
        return None
    width = usual_width([row for row in dialect.head(escaped) if '"' not in row])
    reader = dialect.reader(escaped, strict=True)
    try:
        for number, row in enumerate(reader, start=1):
            if reader.line_num != number or ('"' in row and len(row) != width):
                return None
    except csv.Error:
        return None
    return escaped


def _rows(data: bytes, dialect: Dialect) -> Iterator[list[str]]:
    # Not strict, an unclosed quote would swallow the rows after it.
    reader, last_good_line = dialect.reader(data, strict=True), 0
    try:
        for row in reader:
            last_good_line = reader.line_num
            yield row
    except csv.Error:
        raise UnreadableFile(
            f"A quote in line {last_good_line + 1} is never closed, or has text after it. Inside a "
            'quoted value, write a quote twice. If quotes are ordinary text, set `quote` to "".'
        ) from None
