"""A workbook's format, told by its content, because an .xls is often an .xlsx by another name."""

import zipfile
from pathlib import Path

import olefile

from headrace_query_runner.files.formats.workbooks import ods, xls, xlsb, xlsx
from headrace_query_runner.files.formats.workbooks.package import related_parts
from headrace_query_runner.files.formats.workbooks.structure import Structure


def has_password(path: Path) -> bool:
    if _is_compound_file(path):
        with olefile.OleFileIO(path) as file:
            return xls.has_password(file)
    with zipfile.ZipFile(path) as archive:
        return ods.MANIFEST in archive.namelist() and ods.has_password(archive)


def unpacked_bytes(path: Path) -> int:
    if _is_compound_file(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def structure_of(path: Path, sheet_name: str, sheet_index: int) -> Structure:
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
    with path.open("rb") as file:
        return bool(file.read(len(olefile.MAGIC)) == olefile.MAGIC)
