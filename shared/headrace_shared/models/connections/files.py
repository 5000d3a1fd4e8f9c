"""Connections to files. A setting that is omitted is detected from the file."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from headrace_shared.models.base import ShortText, explained
from headrace_shared.models.connections.base import (
    BaseConnection,
    FleetConnection,
)
from headrace_shared.models.results import CellType


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError("Unknown encoding. Give one such as utf-8, utf-16 or cp1250") from None
    return name


Encoding = Annotated[ShortText, AfterValidator(_known_encoding)]
Delimiter = Annotated[
    str,
    Field(pattern="^[^\\r\\n\"'\\x00]$"),
    explained('Give one character that is no quote or line break, such as ";" or "\\t"'),
]


class FileConnection(BaseConnection):
    path: ShortText
    """The file's path, relative to the files folder."""


class UntypedFileConnection(FileConnection):
    """A file that does not declare the types of its columns."""

    column_types: dict[ShortText, CellType] = Field({}, max_length=20_000)
    """The type of each named column. A value that does not fit its type fails the run."""
    null_values: list[ShortText] = Field([], max_length=100)
    """Text that means null in any column. In number and date columns, `n/a` and similar do too."""
    decimal_mark: Literal[".", ","] | None = None
    """The decimal separator. It decides whether 1,234 is about one or about a thousand."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year. It decides whether 03/04/2026 is in April or in March."""
    century_start: int | None = Field(None, ge=1000, le=9900)
    """The earliest year that a two-digit year can mean. With 1950, 55 is 1955 and 49 is 2049."""


class GridConnection(UntypedFileConnection):
    header_row: int | None = Field(None, ge=0, le=1_000_000)
    """The row that names the columns, counted from 1 as a spreadsheet does. 0 if there is none."""
    footer_rows: int | None = Field(None, ge=0, le=1_000_000)
    """How many rows at the end are not data, such as totals. Empty rows do not count."""
    unit_rows: int | None = Field(None, ge=0, le=1_000_000)
    """How many rows under the header are not data, such as a row of units."""
    keep_totals: bool | None = None
    """Whether to keep totals rows. By default, those that add up or are declared are dropped."""
    trim_spaces: bool | None = None
    """Whether to trim spaces around text. By default, only in a CSV file padded throughout."""


class CsvConnection(GridConnection):
    type: Literal["csv"]
    delimiter: Delimiter | None = None
    quote: Literal['"', "'", ""] | None = None
    """The quote character. Empty if quotes are ordinary text."""
    allow_short_rows: bool = False
    """Accept rows with fewer values than the header, and treat the missing last values as empty."""
    encoding: Encoding | None = None
    """The file's encoding. Needed unless it is UTF-8, UTF-16 with a BOM, or Windows-1252."""


class ExcelConnection(GridConnection):
    type: Literal["excel"]
    sheet: ShortText | None = None
    """The sheet's name. By default, the first visible sheet that contains a table."""
    merged_cells: Literal["every_row", "first_row"] | None = None
    """Which rows get the value of cells merged across rows. By default, text goes in every row."""


class JsonConnection(UntypedFileConnection):
    type: Literal["json"]
    rows_path: Annotated[str, Field(max_length=1024)] | None = None
    """The path to the rows, such as `result.items`. Empty for the top level of the document."""
    encoding: Encoding | None = None
    """The file's encoding. Needed unless it is UTF-8, UTF-16 with a BOM, or Windows-1252."""


class ParquetConnection(FileConnection):
    type: Literal["parquet"]


class DuckdbConnection(FileConnection, FleetConnection):
    type: Literal["duckdb"]
