"""Excel 97 to 2003, as [MS-XLS] specifies it."""

import itertools
from collections.abc import Iterator
from struct import iter_unpack, unpack_from

from olefile import OleFileIO

from headrace_query_runner.files.formats.workbooks.structure import Area, Structure

_BEGIN, _END, _PASSWORD, _SHEET = 0x0809, 0x000A, 0x002F, 0x0085
_FORMULA, _BOOLEAN_OR_ERROR, _MERGED, _TABLES = 0x0006, 0x0205, 0x00E5, (0x0872, 0x0878)
_NOT_A_NUMBER = b"\xff\xff"  # ends a formula's result, whose first byte then gives its type
_ERROR_RESULT, _EMPTY_RESULT = 2, 3


def has_password(file: OleFileIO) -> bool:
    """An xlsx or xlsb workbook with a password is wrapped in the same kind of file as an xls."""
    if file.exists("EncryptedPackage"):
        return True
    return any(kind == _PASSWORD for kind, _ in _records(_stream(file), 0))


def structure_of(file: OleFileIO, sheet_index: int) -> Structure:
    data, structure = _stream(file), Structure()
    starts = (unpack_from("<I", record)[0] for kind, record in _records(data, 0) if kind == _SHEET)
    for kind, record in _records(data, next(itertools.islice(starts, sheet_index, None))):
        if kind == _FORMULA:
            _add_formula(record, structure)
        elif kind == _BOOLEAN_OR_ERROR and record[7]:
            structure.add_error_code(unpack_from("<2H", record), record[6])
        elif kind == _MERGED:
            structure.merged += itertools.starmap(Area, iter_unpack("<4H", record[2:]))
        elif kind in _TABLES:
            (areas,) = unpack_from("<H", record, 19)
            if areas and unpack_from("<I", record, 27 + 8 * areas + 12)[0]:  # crwTotals
                structure.tables_with_totals.append(Area(*unpack_from("<4H", record, 27)))
    # "Calculate on load" is no guide: LibreOffice sets it with real results, and xlwt never does.
    structure.awaits_calculation = not structure.calculated_columns and not structure.errors
    return structure


def _add_formula(record: bytes, structure: Structure) -> None:
    cell, result = unpack_from("<2H", record), record[6:14]
    kind = result[0] if result.endswith(_NOT_A_NUMBER) else None
    if kind == _ERROR_RESULT:
        structure.add_error_code(cell, result[2])
    else:
        structure.add_formula(cell, is_placeholder=kind == _EMPTY_RESULT or not any(result))


def _stream(file: OleFileIO) -> bytes:
    return bytes(file.openstream("Workbook" if file.exists("Workbook") else "Book").read())


def _records(data: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """The records of the workbook or sheet that starts at `at`, skipping embedded charts."""
    depth = 0
    while at + 4 <= len(data):
        kind, size = unpack_from("<2H", data, at)
        depth += (kind == _BEGIN) - (kind == _END)
        if depth == 0:
            return
        if depth == 1:
            yield kind, data[at + 4 : at + 4 + size]
        at += 4 + size
