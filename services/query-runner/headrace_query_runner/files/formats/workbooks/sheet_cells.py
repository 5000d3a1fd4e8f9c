"""A sheet's values and structure, as a grid of text."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from python_calamine import CalamineSheet

from headrace_query_runner.files.formats.workbooks.structure import Cell, Structure
from headrace_query_runner.files.inference.column import Origin
from headrace_query_runner.files.inference.patterns import NO_VALUE_ERRORS
from headrace_query_runner.files.layout.cells import cells_of, is_figure
from headrace_query_runner.files.layout.grid import CellWarning, Grid
from headrace_shared.core.notices import Code
from headrace_shared.models.connections.files import ExcelConnection

_RECALCULATE = "Open the workbook in a spreadsheet program, recalculate it and save it"
_NO_VALUE = CellWarning(
    Code.READ_AS_NULL, "has null for an error such as #DIV/0! or #N/A in {cells}", makes_null=True
)
_BROKEN = CellWarning(
    Code.VALUES_LOST,
    "has null for an error such as #REF! or #VALUE! in {cells}. Correct the formula",
    makes_null=True,
)
_UNCALCULATED = CellWarning(
    Code.VALUES_LOST,
    f"has null for a formula that was never calculated in {{cells}}. {_RECALCULATE}",
    makes_null=True,
)
_MAYBE_UNCALCULATED = CellWarning(
    Code.TWO_READINGS,
    f"has a formula that gives 0 or nothing, and may never have been calculated, in {{cells}}. "
    f"{_RECALCULATE}",
)
_MERGED_TEXT = CellWarning(
    Code.FILE_LAYOUT,
    "repeats the value of merged cells in {cells}. Set `merged_cells` to confirm it",
)
_MERGED_NUMBER = CellWarning(
    Code.TWO_READINGS,
    "has null under a number that is merged across rows in {cells}. Set `merged_cells` to "
    '"every_row" if it belongs to each row, or to "first_row" if it counts once',
)
# Fills a cell until `makes_null` is applied, so that its row is not dropped as empty.
_STAND_IN = "#N/A"


def grid_of(sheet: CalamineSheet, structure: Structure, options: ExcelConnection) -> Grid:
    reader = _SheetReader(structure, options)
    cells = cells_of(reader.rows(sheet))
    origins = [
        Origin.SHEET_NUMBERS if column in reader.columns_with_fractions else Origin.SHEET_TEXT
        for column in range(cells.num_columns)
    ]
    return Grid(
        cells.columns, origins=origins, totals_rows=reader.totals_rows, warnings=reader.warnings
    )


class _SheetReader:
    def __init__(self, structure: Structure, options: ExcelConnection) -> None:
        self.columns_with_fractions: set[int] = set()
        self.totals_rows: list[int] = []
        self.warnings: dict[int, dict[CellWarning, list[int]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._options = options
        self._tables = {area.bottom: area for area in structure.tables_with_totals}
        self._merged: dict[int, dict[int, int]] = defaultdict(dict)
        for area in structure.merged:
            if area.bottom > area.top and options.merged_cells != "first_row":
                self._merged[area.top][area.left] = area.bottom
        self._cell_warnings: dict[int, dict[int, CellWarning]] = defaultdict(dict)
        for (row, column), warning in _warnings(structure):
            self._cell_warnings[row][column] = warning

    def rows(self, sheet: CalamineSheet) -> Iterator[list[str]]:
        """Cells as text, so that a number and a number stored as text end up alike."""
        merged_above: dict[int, tuple[int, str]] = {}
        for index, values in enumerate(self._values(sheet)):
            row = [
                value if type(value) is str else self._as_text(value, column)
                for column, value in enumerate(values)
            ]
            for column, warning in self._cell_warnings.get(index, {}).items():
                self.warnings[column][warning].append(index + 1)
                row[column] = _STAND_IN if warning.makes_null else row[column]
            # A row that is entirely merged with the row above is not a new row.
            if merged_above and any(row):
                merged_above = {at: each for at, each in merged_above.items() if each[0] >= index}
                for column, (_, value) in merged_above.items():
                    row[column] = self._under_merged(value, index, column)
            for column, bottom in self._merged.get(index, {}).items():
                if column < len(row) and row[column] not in ("", _STAND_IN):
                    merged_above[column] = bottom, row[column]
            if table := self._tables.get(index):
                beside = row[: table.left] + row[table.right + 1 :]
                self.totals_rows += [] if any(beside) else [index + 1]
            yield row

    def _values(self, sheet: CalamineSheet) -> Iterator[list[object]]:
        """calamine starts at the first column with a value, and may end before an error."""
        left = (sheet.start or (0, 0))[1]
        bottom, right = sheet.end or (-1, -1)
        width = max([right, *map(max, self._cell_warnings.values())]) + 1
        before, after = [""] * left, [""] * (width - right - 1)
        for row in sheet.iter_rows() if sheet.height else ():
            yield [*before, *row, *after]
        yield from itertools.repeat([""] * width, max(self._cell_warnings, default=bottom) - bottom)

    def _as_text(self, value: object, column: int) -> str:
        if isinstance(value, float):
            if not value.is_integer():
                self.columns_with_fractions.add(column)
            return repr(value).removesuffix(".0").replace(".", self._options.decimal_mark or ".")
        if isinstance(value, timedelta):
            return f"PT{value.total_seconds():f}".rstrip("0").rstrip(".") + "S"
        return str(value)

    def _under_merged(self, value: str, index: int, column: int) -> str:
        """Merged text is repeated in each row. A number is not, as a sum would count it again."""
        if self._options.merged_cells:
            return value
        is_number = is_figure(value)
        self.warnings[column][_MERGED_NUMBER if is_number else _MERGED_TEXT].append(index + 1)
        return "" if is_number else value


def _warnings(structure: Structure) -> Iterator[tuple[Cell, CellWarning]]:
    for cell, error in structure.errors.items():
        yield cell, _NO_VALUE if error in NO_VALUE_ERRORS else _BROKEN
    for cell in structure.without_result:
        yield cell, _UNCALCULATED
    for cell in structure.placeholders if structure.awaits_calculation else ():
        has_results = cell[1] in structure.calculated_columns
        yield cell, _MAYBE_UNCALCULATED if has_results else _UNCALCULATED
