"""Opens a workbook, and chooses the sheet to read."""

import struct
import zipfile
import zlib
from pathlib import Path
from xml.etree.ElementTree import ParseError

import olefile
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from headrace_query_runner.files.formats.workbooks import ods, xls, xlsb, xlsx
from headrace_query_runner.files.formats.workbooks.archive import related_parts
from headrace_query_runner.files.formats.workbooks.sheet_cells import grid_of
from headrace_query_runner.files.formats.workbooks.structure import Structure
from headrace_query_runner.files.layout.grid import Grid, table_in
from headrace_query_runner.files.layout.header import HEAD_ROWS, find_header
from headrace_shared.core.notices import Code, Notice
from headrace_shared.models.connections.files import ExcelConnection
from headrace_shared.sandbox import UnreadableFile

# Sheets compress about ten to one. Far more than that is a zip bomb.
_MAX_UNPACKED_PER_BYTE = 20
# What a damaged file raises: OSError from olefile, the rest from a truncated or missing part.
_DAMAGE = (
    *(CalamineError, zipfile.BadZipFile, zlib.error, ParseError),
    *(OSError, struct.error, LookupError, ValueError),
)


def read(path: Path, options: ExcelConnection, limit_bytes: int, notices: list[Notice]) -> pa.Table:
    return table_in(_grid(path, options, limit_bytes, notices), options, notices)


def _grid(path: Path, options: ExcelConnection, limit_bytes: int, notices: list[Notice]) -> Grid:
    try:
        _check_size_and_password(path, limit_bytes * _MAX_UNPACKED_PER_BYTE)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _choose_sheet(workbook, options.sheet, notices)
            index = workbook.sheet_names.index(sheet.name)
        structure = _structure_of(path, sheet.name, index)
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


def _check_size_and_password(path: Path, limit_bytes: int) -> None:
    if _is_compound_file(path):
        _check_size(path.stat().st_size, limit_bytes)
        with olefile.OleFileIO(path) as file:
            has_password = xls.has_password(file)
    else:
        with zipfile.ZipFile(path) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()), limit_bytes)
            has_password = ods.MANIFEST in archive.namelist() and ods.has_password(archive)
    if has_password:
        raise UnreadableFile("The workbook has a password. Save a copy without one.")


def _check_size(unpacked_bytes: int, limit_bytes: int) -> None:
    if unpacked_bytes > limit_bytes:
        raise UnreadableFile(
            f"The workbook unpacks to {unpacked_bytes >> 20:,} MB, over the {limit_bytes >> 20:,} "
            "MB allowed. Save the sheet as CSV, or raise HEADRACE_MAX_WORKBOOK_MB."
        )


def _structure_of(path: Path, sheet_name: str, sheet_index: int) -> Structure:
    if _is_compound_file(path):
        with olefile.OleFileIO(path) as file:
            return xls.structure_of(file, sheet_index)
    with zipfile.ZipFile(path) as archive:
        if ods.MANIFEST in archive.namelist():
            return ods.structure_of(archive, sheet_name)
        part = next(iter(related_parts(archive, "", "officeDocument").values()), "xl/workbook.xml")
        module = xlsb if part.endswith(".bin") else xlsx
        structure: Structure = module.structure_of(archive, part, sheet_name)
        return structure


def _is_compound_file(path: Path) -> bool:
    """Judged by content, because an .xls is often a renamed .xlsx."""
    with path.open("rb") as file:
        return bool(file.read(len(olefile.MAGIC)) == olefile.MAGIC)


def _choose_sheet(
    workbook: CalamineWorkbook, name: str | None, notices: list[Notice]
) -> CalamineSheet:
    sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    listed = ", ".join(f"'{each}'" for each in visible)
    if name is not None:
        for each in sheets:
            if each.name.strip().casefold() == name.strip().casefold():
                return workbook.get_sheet_by_name(each.name)
        raise UnreadableFile(f"The workbook has no sheet '{name}'. Set `sheet` to one of {listed}.")
    filled = (sheet for sheet in map(workbook.get_sheet_by_name, visible) if sheet.height)
    if (chosen := next(filled, None)) is None:
        raise UnreadableFile(
            "No visible sheet of the workbook has data. Set `sheet` to a hidden one."
        )
    code, ambiguity = None, ""
    for sheet in filled:
        code = Code.FILE_LAYOUT
        if _is_table(sheet) and not _is_table(chosen):
            chosen = sheet
        elif _names(sheet) == _names(chosen):
            # A query on the wrong sheet fails on its column names, unless the sheets share them.
            code, ambiguity = Code.TWO_LAYOUTS, f", but '{sheet.name}' has the same columns"
            break
    if code:
        text = (
            f"Only the sheet '{chosen.name}' was read{ambiguity}. Set `sheet` to one of {listed}."
        )
        notices.append(Notice(code, text))
    return chosen


def _is_table(sheet: CalamineSheet) -> bool:
    """A cover sheet or a read-me is mostly one column."""
    return sheet.height > 1 and sheet.width > 1


def _names(sheet: CalamineSheet) -> set[str]:
    head = (
        [str(cell).strip().casefold() for cell in row] for row in sheet.to_python(nrows=HEAD_ROWS)
    )
    rows = [row for row in head if any(row)]
    if not rows:
        return {""}
    index, has_names = find_header(rows)
    return set(filter(None, rows[index])) if has_names else set()
