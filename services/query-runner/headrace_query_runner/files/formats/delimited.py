"""Splits CSV and TSV files into cells, detecting their delimiter, quoting and padding."""

import csv
import io
import itertools
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from headrace_query_runner.files.formats.decoding import read_as_utf8
from headrace_query_runner.files.inference.patterns import any_contains
from headrace_query_runner.files.layout.cells import VALUE_KINDS, cells_of, kind_of
from headrace_query_runner.files.layout.grid import Grid, table_in
from headrace_query_runner.files.layout.header import HEAD_ROWS
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.connections.files import CsvConnection
from headrace_shared.sandbox import UnreadableFile

# On a tie the earlier wins: commas turn up in numbers and in prose.
_DELIMITERS = "\t;|,"
_ONE_COLUMN = "\x1f"
"""The delimiter of a file that has none: ASCII's unit separator."""

_COST_OF_A_STRAY_ROW = 4
_COMMA_OUTSIDE_A_NUMBER = re.compile(rb"\D,|,\D")
_NUMBER_WITH_COMMAS = re.compile(r"-?(?:[\d. ]+,\d+|\d{1,3}(?:,\d{3})+(?:\.\d+)?)")
_HEAD_BYTES = 65_536
_EXCEL_HINT = re.compile(rb'"?sep=([!-~\t])"?[,;]*(?=[\r\n])', re.IGNORECASE)
_USUAL_MARKS = {",": ".", ";": ","}
_FIRST_BYTES = 256


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    quote: str
    skips_spaces: bool = False

    def reader(self, data: bytes, *, strict: bool) -> Any:
        return csv.reader(
            io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""),
            delimiter=self.delimiter,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.skips_spaces,
            strict=strict,
        )

    def head(self, data: bytes) -> list[list[str]]:
        rows = itertools.islice(self.reader(data, strict=False), HEAD_ROWS)
        return [row for row in rows if len(row) > 1 or "".join(row).strip()]


def read(path: Path, options: CsvConnection, notices: list[Notice]) -> pa.Table:
    grid = _grid(read_as_utf8(path, options.encoding, notices), options, notices)
    return table_in(grid, options, notices)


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
    dialect = _Dialect(delimiter or _detect_delimiter(data, quote, notices), quote)
    padded = _is_padded(data, dialect)
    skips = options.trim_spaces or (padded and options.trim_spaces is None)
    if skips or dialect.delimiter == " " or _has_spaces_before_quotes(data, dialect):
        dialect = replace(dialect, skips_spaces=True)
    if options.quote is None:
        cells = _cells_detecting_quotes(data, dialect, notices)
    else:
        cells = cells_of(_rows(data, dialect))
    return Grid(cells.columns, _USUAL_MARKS.get(dialect.delimiter), padded)


def _detect_delimiter(data: bytes, quote: str, notices: list[Notice]) -> str:
    scores = {each: _table_score(data, _Dialect(each, quote, True)) for each in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    if scores[best] > (0, 0):
        return best
    # A delimiter in the first row suggests a table, and not one column that contains it.
    for each in _DELIMITERS:
        if any(len(row) > 1 for row in _Dialect(each, quote).head(data)[:1]):
            text = f"The file was read as one column, but its first row holds {each!r}."
            notices.append(Notice(Code.TWO_LAYOUTS, f"{text} Set `delimiter`."))
    return _ONE_COLUMN


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def _is_padded(data: bytes, dialect: _Dialect) -> bool:
    """The header has spaces beside its delimiters, so those in the rows are layout too."""
    rows = dialect.head(data)
    width = _usual_width(rows)
    wide = (row for row in rows if len(row) >= min(width, 3))
    header = next((row for row in wide if len(row) == width or " " not in row[0].strip()), [])
    padded = [left[-1:] == " " or right[:1] == " " for left, right in itertools.pairwise(header)]
    return sum(padded) * 2 >= len(padded) > 0


def _has_spaces_before_quotes(data: bytes, dialect: _Dialect) -> bool:
    rows = dialect.head(data) if dialect.quote else []
    return any(re.match(f" +{dialect.quote}", cell) for row in rows for cell in row)


def _table_score(data: bytes, dialect: _Dialect) -> tuple[float, int]:
    """How much the first rows look like a table in this dialect. An absent delimiter scores 0."""
    rows = dialect.head(data)
    split = [index for index, row in enumerate(rows) if len(row) > 1]
    if not split or (split[0] and _are_single_values(data, dialect)):
        return 0, 0
    width = _usual_width(rows)
    even_rows = sum(len(row) == width for row in rows)
    unsplit = len(rows) - len(split)
    strays = split[-1] - split[0] + 1 - len(split)  # unsplit rows between split ones
    score = len(split) + even_rows - unsplit - _COST_OF_A_STRAY_ROW * strays
    if dialect.delimiter == "," and not _COMMA_OUTSIDE_A_NUMBER.search(data, 0, _HEAD_BYTES):
        width = 0  # they may all be decimal commas, as in 1,5;2,5, so they lose a tie
    return score / len(rows), width


def _are_single_values(data: bytes, dialect: _Dialect) -> bool:
    """Under a first line that is not split: is the delimiter only part of prose or of numbers?"""
    rows = _Dialect(dialect.delimiter, dialect.quote).head(data)
    split = [row for row in rows if len(row) > 1]
    if len(split) == 1:
        return dialect.delimiter != "\t"
    if all(_NUMBER_WITH_COMMAS.fullmatch(dialect.delimiter.join(row)) for row in split):
        return True
    is_prose = all(cell.startswith(" ") for row in split for cell in row[1:])
    return is_prose and not any(kind_of(cell.strip()) in VALUE_KINDS for cell in split[-1])


def _cells_detecting_quotes(data: bytes, dialect: _Dialect, notices: list[Notice]) -> pa.Table:
    as_text = Notice(
        Code.FILE_LAYOUT,
        "Quotes that enclose nothing were read as text. Set `quote` to confirm it.",
    )
    if escaped := _with_lone_quotes_escaped(data, dialect):
        notices.append(as_text)
        return cells_of(_rows(escaped, dialect))
    # Most programs that write tabs never quote, so there a stray quote is just text.
    may_be_unquoted = dialect.delimiter in ("\t", _ONE_COLUMN)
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
        and any(any_contains(each, swallowed) for each in cells.columns)
    ):
        text = (
            "A quoted value holds what may be several rows. Set `quote` to '\"' if it is one "
            'value, or to "" if quotes are ordinary text.'
        )
        notices.append(Notice(Code.TWO_LAYOUTS, text))
    return cells


def _with_lone_quotes_escaped(data: bytes, dialect: _Dialect) -> bytes | None:
    """Two cells that are each one quote, for "ditto" or inches, would enclose the rows between.

    Returns None unless, once they are escaped, each is in a full row and every row is one line.
    """
    edge = b"[^\r\n" + re.escape(dialect.delimiter).encode() + b"]"
    escaped, count = re.subn(b'"(?!%b)(?<!%b")' % (edge, edge), b'""""', data)
    if not count:
        return None
    width = _usual_width([row for row in dialect.head(escaped) if '"' not in row])
    reader = dialect.reader(escaped, strict=True)
    try:
        for number, row in enumerate(reader, start=1):
            if reader.line_num != number or ('"' in row and len(row) != width):
                return None
    except csv.Error:
        return None
    return escaped


def _rows(data: bytes, dialect: _Dialect) -> Iterator[list[str]]:
    # Without `strict`, an unclosed quote would swallow the rows after it.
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
