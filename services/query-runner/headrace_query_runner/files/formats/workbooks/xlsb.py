"""Excel's binary workbook, as [MS-XLSB] specifies it."""

from collections.abc import Iterator
from struct import unpack_from
from zipfile import ZipFile

from headrace_query_runner.files.formats.workbooks.archive import related_parts
from headrace_query_runner.files.formats.workbooks.structure import Area, Structure

_ROW, _CELL_ERROR = 0, 3
_FORMULA_TEXT, _FORMULA_NUMBER, _FORMULA_BOOLEAN, _FORMULA_ERROR = 8, 9, 10, 11
_SHEET, _CALCULATION, _MERGED, _TABLE = 156, 157, 176, 343
_RESULT_BYTES = {_FORMULA_TEXT: 4, _FORMULA_NUMBER: 8}  # the text's length, or the number
_VALUE_AT = 8  # after the cell's column and style


def structure_of(archive: ZipFile, workbook_part: str, sheet_name: str) -> Structure:
    structure, sheet_ids = Structure(), {}
    for kind, record in _records(archive.read(workbook_part)):
        if kind == _SHEET:
            sheet_id, end = _text(record, 8)
            sheet_ids[_text(record, end)[0]] = sheet_id
        elif kind == _CALCULATION:
            structure.awaits_calculation = bool(record[24] & 1)  # fFullCalcOnLoad
    part = related_parts(archive, workbook_part, "worksheet")[sheet_ids[sheet_name]]
    for table_part in related_parts(archive, part, "table").values():
        for kind, record in _records(archive.read(table_part)):
            if kind == _TABLE and unpack_from("<I", record, 28)[0]:  # crwTotals
                structure.tables_with_totals.append(Area(*unpack_from("<4I", record)))
    _add_sheet(archive.read(part), structure)
    return structure


def _add_sheet(data: bytes, structure: Structure) -> None:
    row = 0
    for kind, record in _records(data):
        if kind == _ROW:
            (row,) = unpack_from("<I", record)
        elif kind == _MERGED:
            structure.merged.append(Area(*unpack_from("<4I", record)))
        elif kind in (_CELL_ERROR, _FORMULA_ERROR):
            structure.add_error_code((row, unpack_from("<I", record)[0]), record[_VALUE_AT])
        elif kind in (_FORMULA_TEXT, _FORMULA_NUMBER, _FORMULA_BOOLEAN):
            result = record[_VALUE_AT : _VALUE_AT + _RESULT_BYTES.get(kind, 0)]
            cell = row, unpack_from("<I", record)[0]
            structure.add_formula(cell, is_placeholder=kind != _FORMULA_BOOLEAN and not any(result))


def _records(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(data):
        kind, at = _varint(data, at)
        size, at = _varint(data, at)
        yield kind, data[at : at + size]
        at += size


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while data[at] & 0x80:
        number |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return number | data[at] << shift, at + 1


def _text(record: bytes, at: int) -> tuple[str, int]:
    """The text, and where it ends. A length of -1 stands for none."""
    end = at + 4 + 2 * max(unpack_from("<i", record, at)[0], 0)
    return record[at + 4 : end].decode("utf-16-le"), end
