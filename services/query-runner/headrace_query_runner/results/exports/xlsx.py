"""Rows as a workbook, with a second sheet when they are not the whole answer.

The usual writers stream through temporary files and take a Python call for each cell. A sheet
with inline strings needs neither.
"""

import zipfile
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.results.exports.caveats import Caveats
from headrace_query_runner.results.exports.streaming import DrainableFile, batches
from headrace_query_runner.results.exports.xlsx_cells import cells
from headrace_query_runner.results.exports.xlsx_package import MAIN, XML, package_parts, sheet_path
from headrace_shared.core.errors import Invalid
from headrace_shared.rows import as_text, type_name
from headrace_shared.rows.strings import bytes_of, concatenate

MAX_ROWS = 1_048_576 - 1  # the header takes one
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767  # in UTF-16 units

_MOST_MARKUP_BYTES_A_CELL = 100
_MOST_ESCAPED_BYTES_A_BYTE = 7
_SHEET_END = b"</sheetData></worksheet>"


def xlsx_chunks(table: pa.Table, caveats: Caveats) -> Iterator[bytes]:
    if table.num_rows > MAX_ROWS:
        raise _too_large(f"{MAX_ROWS:,} rows, and there are {table.num_rows:,}. Set `limit`")
    if table.num_columns > MAX_COLUMNS:
        raise _too_large(f"{MAX_COLUMNS:,} columns, and there are {table.num_columns:,}. Drop some")
    for name, column in zip(table.column_names, table.columns, strict=True):
        if _has_too_long_a_cell(column):
            raise _too_large(
                f"{MAX_CELL_LENGTH:,} characters in a cell, and column '{name}' has more. Drop it"
            )
    return _workbook(table, caveats)


def _too_large(limit_and_advice: str) -> Invalid:
    return Invalid.at(
        "format",
        f"A sheet holds {limit_and_advice}, or use csv or parquet.",
        code="too_large_for_xlsx",
    )


def _has_too_long_a_cell(column: pa.ChunkedArray) -> bool:
    if type_name(column.type) not in ("text", "json", "binary"):
        return False
    for chunk in column.chunks:
        text = as_text(chunk)
        long = text.filter(pc.greater(pc.binary_length(text), MAX_CELL_LENGTH))
        pairs = pc.count_substring_regex(long, r"[\x{10000}-\x{10FFFF}]")
        if pc.greater(pc.add(pc.utf8_length(long), pairs), MAX_CELL_LENGTH).true_count:
            return True
    return False


def _workbook(table: pa.Table, caveats: Caveats) -> Iterator[bytes]:
    sheet_names = ["rows"]
    if not caveats.complete or caveats.rows_omitted:
        sheet_names.append("notes" if caveats.complete else "incomplete")
    # The zip's kind is fixed before the sheet's size is known, and fewer readers take Zip64.
    most_bytes = (
        table.nbytes * _MOST_ESCAPED_BYTES_A_BYTE
        + table.num_rows * table.num_columns * _MOST_MARKUP_BYTES_A_CELL
    )
    file = DrainableFile()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, part in package_parts(sheet_names).items():
            archive.writestr(name, XML + part)
        if len(sheet_names) > 1:
            archive.writestr(sheet_path(2), _caveats_sheet(caveats))
        is_huge = most_bytes > zipfile.ZIP64_LIMIT
        with archive.open(sheet_path(1), "w", force_zip64=is_huge) as sheet:
            sheet.write(_sheet_start(table).encode())
            sheet.write(_rows([pa.array([name]) for name in table.column_names]))
            for batch in batches(table):
                sheet.write(_rows(batch.columns))
                yield file.take()
            sheet.write(_SHEET_END)
    yield file.take()


def _sheet_start(table: pa.Table) -> str:
    """The header stays in view, and columns are wide enough that a timestamp is not ####."""
    return (
        f'{XML}<worksheet {MAIN}><sheetViews><sheetView workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'
        f'</sheetView></sheetViews><cols><col min="1" max="{max(table.num_columns, 1)}" '
        'width="21" customWidth="1"/></cols><sheetData>'
    )


def _caveats_sheet(caveats: Caveats) -> bytes:
    lines = [("complete", "true" if caveats.complete else "false")]
    lines += [("reason", reason) for reason in caveats.incomplete_reasons]
    lines += [("rows omitted", str(caveats.rows_omitted))] if caveats.rows_omitted else []
    # A character takes two UTF-16 units at most.
    lines += [("warning", warning[: MAX_CELL_LENGTH // 2]) for warning in caveats.warnings]
    start = (
        f'{XML}<worksheet {MAIN}><sheetPr><tabColor rgb="FFC00000"/></sheetPr>'
        '<cols><col min="1" max="2" width="21" customWidth="1"/></cols><sheetData>'
    )
    return start.encode() + _rows(list(map(pa.array, zip(*lines, strict=True)))) + _SHEET_END


def _rows(columns: list[pa.Array]) -> bytes:
    return bytes(bytes_of(concatenate("<row>", *map(cells, columns), "</row>"))) if columns else b""
