"""OpenDocument spreadsheets."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from headrace_query_runner.files.formats.workbooks.archive import contains
from headrace_query_runner.files.formats.workbooks.structure import OTHER_ERROR, Area, Structure

MANIFEST = "META-INF/manifest.xml"

_CONTENT = "content.xml"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_PARAGRAPH = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}p"
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_WORTH_PARSING = re.compile(rb":formula=|:number-rows-spanned=")
_RESULTS = ("value", "string-value", "date-value", "time-value", "boolean-value")


def has_password(archive: ZipFile) -> bool:
    return contains(archive, MANIFEST, re.compile(b":encryption-data"))


def structure_of(archive: ZipFile, sheet_name: str) -> Structure:
    structure, row, is_wanted = Structure(), 0, False
    if not contains(archive, _CONTENT, _WORTH_PARSING):
        return structure
    with archive.open(_CONTENT) as member:
        for event, element in ElementTree.iterparse(member, ("start", "end")):
            if element.tag == f"{_TABLE}table":
                if is_wanted:
                    break
                is_wanted = element.get(f"{_TABLE}name") == sheet_name
            elif element.tag == f"{_TABLE}table-row" and event == "end":
                if is_wanted:
                    rows = range(row, row + _count(element, "rows-repeated"))
                    _add_rows(element, rows, structure)
                    row = rows.stop
                element.clear()
    return structure


def _add_rows(element: Element, rows: range, structure: Structure) -> None:
    columns = range(0)
    for each in element:
        columns = range(columns.stop, columns.stop + _count(each, "columns-repeated"))
        if (height := _count(each, "rows-spanned")) > 1:
            right = columns.start + _count(each, "columns-spanned") - 1
            structure.merged.append(Area(rows.start, rows.start + height - 1, columns.start, right))
        if f"{_TABLE}formula" not in each.attrib:
            continue
        cells = [(row, column) for row in rows for column in columns]
        shown = each.findtext(_PARAGRAPH)
        if "error" in (each.get(_CALC_TYPE), each.get(f"{_OFFICE}value-type")):
            structure.errors.update(dict.fromkeys(cells, shown or OTHER_ERROR))
        # A program that calculates also saves what the cell shows, even if that is nothing.
        elif shown is None and all(each.get(_OFFICE + key, "") in ("", "0") for key in _RESULTS):
            structure.without_result += cells


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
