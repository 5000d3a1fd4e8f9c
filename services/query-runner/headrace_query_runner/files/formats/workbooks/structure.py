"""What a sheet holds besides its values. Rows and columns are counted from 0."""

from dataclasses import dataclass, field
from typing import NamedTuple

Cell = tuple[int, int]

OTHER_ERROR = "#ERROR!"
ERROR_CODES = {0x00: "#NULL!", 0x07: "#DIV/0!", 0x24: "#NUM!", 0x2A: "#N/A"}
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
    """Those in which some formula has any other result."""
    awaits_calculation: bool = False
    """The workbook shows that its results were not calculated when it was saved."""
    merged: list[Area] = field(default_factory=list)
    tables_with_totals: list[Area] = field(default_factory=list)

    def add_formula(self, cell: Cell, *, is_placeholder: bool) -> None:
        if is_placeholder:
            self.placeholders.append(cell)
        else:
            self.calculated_columns.add(cell[1])
