"""What calamine omits: a sheet's errors, formulas, merged cells and tables. Indexes start at 0."""

from dataclasses import dataclass, field
from typing import NamedTuple

Cell = tuple[int, int]

OTHER_ERROR = "#ERROR!"
_ERROR_CODES = {0x00: "#NULL!", 0x07: "#DIV/0!", 0x24: "#NUM!", 0x2A: "#N/A"}
"""In both binary formats, the errors that mean "no value"."""


class Area(NamedTuple):
    top: int
    bottom: int
    left: int
    right: int


@dataclass
class Structure:
    errors: dict[Cell, str] = field(default_factory=dict)
    without_result: list[Cell] = field(default_factory=list)
    """Formulas that were saved with no result."""
    placeholders: list[Cell] = field(default_factory=list)
    """Formulas whose result is 0 or empty, as a program saves them if it cannot calculate."""
    calculated_columns: set[int] = field(default_factory=set)
    """The columns in which some formula has a result other than 0 or empty."""
    awaits_calculation: bool = False
    """The workbook shows that its results were not calculated when it was saved."""
    merged: list[Area] = field(default_factory=list)
    tables_with_totals: list[Area] = field(default_factory=list)

    def add_error_code(self, cell: Cell, code: int) -> None:
        self.errors[cell] = _ERROR_CODES.get(code, OTHER_ERROR)

    def add_formula(self, cell: Cell, *, is_placeholder: bool) -> None:
        if is_placeholder:
            self.placeholders.append(cell)
        else:
            self.calculated_columns.add(cell[1])
