"""One column of a file, after it has been examined and before it has a type."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import pyarrow as pa

from headrace_query_runner.files.inference.patterns import quoted

# The values under each convention that fits them all: a decimal mark, a date order, or "".
Readings = dict[str, pa.Array]


class Origin(Enum):
    """What the file itself says of the values' type."""

    UNTYPED = auto()
    SHEET_TEXT = auto()
    """A workbook's column in which any value with a decimal mark is stored as text."""
    SHEET_NUMBERS = auto()
    JSON_STRINGS = auto()
    """They may be dates, but "12" was meant as text."""
    JSON_VALUES = auto()


@dataclass(frozen=True)
class Column:
    name: str
    origin: Origin
    text: pa.ChunkedArray
    """What the column is if it stays text."""
    distinct: pa.Array
    """Its values, each once and without blanks or `no_values`. Only these are parsed."""
    positions: pa.ChunkedArray
    no_values: list[str]
    """The spellings of "no value" that it holds."""
    readings: Readings


def first_misfit(values: pa.Array, readings_of: Callable[[pa.Array], Readings]) -> str:
    """The first value that cannot be read together with those before it."""
    counts = range(1, len(values))
    index = bisect.bisect_left(counts, True, key=lambda count: not readings_of(values[:count]))
    return quoted(values[index].as_py())
