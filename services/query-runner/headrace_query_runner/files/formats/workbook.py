"""Excel and OpenDocument workbooks."""

import struct
import zipfile
import zlib
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from headrace_query_runner.files.formats.workbooks import formats
from headrace_query_runner.files.formats.workbooks.sheet_cells import grid_of
from headrace_query_runner.files.formats.workbooks.sheets import choose_sheet
from headrace_query_runner.files.layout.grid import Grid, table_in
from headrace_shared.core.notices import Notice
from headrace_shared.models.connections.files import ExcelConnection
from headrace_shared.sandbox import UnreadableFile

# Sheets pack about ten to one. Far more than that is a bomb.
_MOST_UNPACKED_PER_BYTE = 20
# olefile raises OSError, and a record or a part that is cut short or missing raises the rest.
_DAMAGE = (
    *(CalamineError, zipfile.BadZipFile, zlib.error, ParseError),
    *(OSError, struct.error, LookupError, ValueError),
)


def read(path: Path, options: ExcelConnection, limit_bytes: int) -> tuple[pa.Table, list[Notice]]:
    notices: list[Notice] = []
    return table_in(_grid(path, options, limit_bytes, notices), options, notices), notices


def _grid(path: Path, options: ExcelConnection, limit_bytes: int, notices: list[Notice]) -> Grid:
    try:
        _check_unpacked_size(path, limit_bytes * _MOST_UNPACKED_PER_BYTE)
        if formats.has_password(path):
            raise UnreadableFile("The workbook has a password. Save a copy without one.")
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheet = choose_sheet(workbook, options.sheet, notices)
            index = workbook.sheet_names.index(sheet.name)
        structure = formats.structure_of(path, sheet.name, index)
    except (PermissionError, FileNotFoundError):
        raise
    except _DAMAGE as error:
        if "Cell limit exceeded" in str(error):
            raise UnreadableFile(
                "A sheet spans too many cells to be read. Remove any stray cell far outside the "
                "table."
            ) from None
        raise UnreadableFile(
            f"The file is not a whole xlsx, xlsb, xls or ods workbook ({error}). Save it again, "
            "or use the type `csv` if it is text."
        ) from None
    return grid_of(sheet, structure, options)


def _check_unpacked_size(path: Path, limit_bytes: int) -> None:
    if (unpacked := formats.unpacked_bytes(path)) > limit_bytes:
        raise UnreadableFile(
            f"The workbook unpacks to {unpacked >> 20:,} MB, over the {limit_bytes >> 20:,} MB "
            "allowed. Save the sheet as CSV, or raise HEADRACE_MAX_WORKBOOK_MB."
        )
