"""A column that has been examined, but has not yet been given a type."""

import bisect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto

import pyarrow as pa

from headrace_query_runner.files.inference.patterns import quoted
from headrace_shared.core.notices import Notice

# The parsed values for each convention that fits them all: a decimal mark, a date order, or "".
Readings = dict[str, pa.Array]


class Origin(Enum):
    """What the file's format says about the values' type."""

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
    """The column, if it stays text."""
    distinct: pa.Array
    """Its values, each once and without blanks or `no_values`. Only these are parsed."""
    positions: pa.ChunkedArray
    """Each row's index in `distinct`."""
    no_values: list[str]
    """The spellings of "no value" that it holds."""
    readings: Readings


@dataclass(frozen=True)
class TypedColumn:
    """A column whose type no other column can change, so that its text need not be kept."""

    name: str
    values: pa.ChunkedArray
    notices: list[Notice]


def fitting(readings: Mapping[str, pa.Array | None]) -> Readings:
    return {convention: values for convention, values in readings.items() if values is not None}


def first_mismatch(values: pa.Array, readings_of: Callable[[pa.Array], Readings]) -> str:
    """The first value that cannot be read together with those before it."""
    counts = range(1, len(values))
    index = bisect.bisect_left(counts, True, key=lambda count: not readings_of(values[:count]))
    return quoted(values[index].as_py())
