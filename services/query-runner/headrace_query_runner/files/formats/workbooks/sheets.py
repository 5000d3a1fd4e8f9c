"""Which sheet of a workbook is read."""

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from headrace_query_runner.files.layout.header import HEAD_ROWS, find_header
from headrace_shared.core.notices import Code, Notice
from headrace_shared.sandbox import UnreadableFile


def choose_sheet(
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
    code, likeness = None, ""
    for sheet in filled:
        code = Code.FILE_LAYOUT
        if _is_table(sheet) and not _is_table(chosen):
            chosen = sheet
        elif _names(sheet) == _names(chosen):
            # A query's column names tell which sheet it means, unless two sheets share them.
            code, likeness = Code.TWO_LAYOUTS, f", but '{sheet.name}' has the same columns"
            break
    if code:
        text = f"Only the sheet '{chosen.name}' was read{likeness}. Set `sheet` to one of {listed}."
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
