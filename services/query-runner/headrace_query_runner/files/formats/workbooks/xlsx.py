"""Office Open XML (ECMA-376)."""

import itertools
import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from headrace_query_runner.files.formats.workbooks.archive import (
    contains,
    local_name,
    related_parts,
)
from headrace_query_runner.files.formats.workbooks.structure import (
    OTHER_ERROR,
    Area,
    Cell,
    Structure,
)

_WORTH_PARSING = re.compile(rb"""[<:]f[ />]|t=["']e["']|mergeCell""")
_TRUE = ("1", "true")


def structure_of(archive: ZipFile, workbook_part: str, sheet_name: str) -> Structure:
    workbook = ElementTree.fromstring(archive.read(workbook_part))
    (sheet_id,) = (
        value
        for sheet in workbook.iterfind("{*}sheets/{*}sheet")
        for key, value in sheet.items()
        if sheet.get("name") == sheet_name and local_name(key) == "id"
    )
    part = related_parts(archive, workbook_part, "worksheet")[sheet_id]
    settings = workbook.findall("{*}calcPr")
    structure = Structure(awaits_calculation=any(map(_awaits_calculation, settings)))
    for table_part in related_parts(archive, part, "table").values():
        table = ElementTree.fromstring(archive.read(table_part))
        if table.get("totalsRowCount", "0") != "0":
            structure.tables_with_totals.append(_area(table.attrib["ref"]))
    if contains(archive, part, _WORTH_PARSING):
        _add_sheet(archive, part, structure)
    return structure


def _awaits_calculation(settings: Element) -> bool:
    return settings.get("fullCalcOnLoad") in _TRUE or settings.get("calcOnSave", "1") not in _TRUE


def _add_sheet(archive: ZipFile, part: str, structure: Structure) -> None:
    row, array_cells = -1, set[Cell]()
    with archive.open(part) as member:
        for _, element in ElementTree.iterparse(member):
            if element.tag.endswith("}row"):
                row = int(element.get("r", row + 2)) - 1
                _add_row(element, row, array_cells, structure)
                element.clear()
            elif element.tag.endswith("}mergeCell"):
                structure.merged.append(_area(element.attrib["ref"]))


def _add_row(element: Element, row: int, array_cells: set[Cell], structure: Structure) -> None:
    prefix, column = element.tag.removesuffix("row"), -1
    for each in element:
        column = _column(each.attrib["r"]) if "r" in each.attrib else column + 1
        cell, kind, formula = (row, column), each.get("t"), each.find(f"{prefix}f")
        if formula is not None and formula.get("t") == "array":
            # Only the first of its cells holds the formula.
            top, bottom, left, right = _area(formula.get("ref", "A1"))
            array_cells.update(itertools.product(range(top, bottom + 1), range(left, right + 1)))
        if kind == "e":
            structure.errors[cell] = each.findtext(f"{prefix}v") or OTHER_ERROR
        elif formula is not None or cell in array_cells:
            result = each.findtext(f"{prefix}v")
            if not result and kind not in ("str", "inlineStr"):
                structure.without_result.append(cell)
            else:
                is_zero = kind in (None, "n") and result in ("0", "0.0")
                is_empty = kind == "str" and not result
                structure.add_formula(cell, is_placeholder=is_zero or is_empty)


def _area(reference: str) -> Area:
    corners = reference.replace("$", "").split(":")
    top, bottom = (int(re.sub(r"\D", "", each)) - 1 for each in (corners[0], corners[-1]))
    return Area(top, bottom, _column(corners[0]), _column(corners[-1]))


def _column(reference: str) -> int:
    number = 0
    for letter in reference.rstrip("0123456789").upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1
