"""The text cells of a CSV file or a sheet, and the kind of value that each looks like."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.files.inference.distinct import filtered
from headrace_query_runner.files.inference.patterns import NO_VALUE
from headrace_shared.sandbox import UnreadableFile

MAX_COLUMNS = 16_384  # as in Excel
ROWS_COMPARED = 20
"""How many neighbouring rows a possible header, unit row or note is compared with."""
VALUE_KINDS = ("year", "date", "number")

Row = Sequence[str | None]

_CHUNK_ROWS = 4096
_CHUNK_CELLS = 500_000  # as Python strings, each takes about 60 bytes
_FIRST_ROWS = 64  # of a chunk, which show how wide its rows are
_KINDS = {
    "none": re.compile(f"|{NO_VALUE}", re.IGNORECASE),
    "year": re.compile(r"(?:19|20)\d\d"),
    "date": re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}(?:[T ].*)?"),
    "number": re.compile(
        r"[-+(\u2212]?[$€£¥]? ?\d(?:[\d.,'\u2019]|\s\d{3})*(?:[eE][-+]\d+)?\s?[-)$€£%]?"
    ),
}


def kind_of(cell: str | None) -> str:
    """One of `VALUE_KINDS`, "text", or "none" for an empty cell or a missing value."""
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(cell or "")), "text")


def is_figure(cell: str | None) -> bool:
    return kind_of(cell) in ("number", "year")


def are_values(cells: Iterable[str | None]) -> bool:
    """Whether most are numbers or dates. A totals row's label may be among them."""
    kinds = [kind for kind in map(kind_of, cells) if kind != "none"]
    return kinds.count("text") * 2 < len(kinds)


def count_filled(row: Row) -> int:
    return sum(map(bool, row))


def cells_of(rows: Iterable[Sequence[str]]) -> pa.Table:
    """A cell is null only past the end of a short row."""
    parts = [pa.table({"0": pa.array([], pa.string())})]
    for chunk in _chunks(iter(rows)):
        if max(map(len, chunk)) > MAX_COLUMNS:
            raise UnreadableFile(f"A row has more than {MAX_COLUMNS:,} values. Check `delimiter`.")
        columns = list(itertools.zip_longest(*chunk)) or [(None,) * len(chunk)]
        parts.append(
            pa.table({str(n): pa.array(cells, pa.string()) for n, cells in enumerate(columns)})
        )
    return pa.concat_tables(parts, promote_options="default")


def _chunks(rows: Iterator[Sequence[str]]) -> Iterator[list[Sequence[str]]]:
    while chunk := list(itertools.islice(rows, _FIRST_ROWS)):
        fitting = min(_CHUNK_ROWS, _CHUNK_CELLS // max(1, *map(len, chunk)))
        chunk += itertools.islice(rows, max(0, fitting - len(chunk)))
        yield chunk


def is_filled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.fill_null(pc.not_equal(cells, ""), False)


def indexes_where(mask: pa.Array | pa.ChunkedArray) -> list[int]:
    return pc.indices_nonzero(mask).to_pylist() if len(mask) else []


@dataclass(frozen=True)
class Rows:
    """Rows that are not empty, with no spaces around their cells."""

    cells: pa.Table
    numbers: pa.Array
    """Each row's number in the file, counted from 1."""

    @classmethod
    def of(cls, written: Sequence[pa.ChunkedArray]) -> Self:
        cells = pa.table({str(n): _trimmed(column) for n, column in enumerate(written)})
        numbers = pa.array(np.arange(1, cells.num_rows + 1, dtype=np.int32))
        return cls(cells, numbers).where(reduce(pc.or_, map(is_filled, cells.columns)))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, part: slice) -> Self:
        return type(self)(self.cells[part], self.numbers[part])

    def where(self, mask: pa.Array | pa.ChunkedArray) -> Self:
        if pc.all(mask).as_py() is not False:
            return self
        mask = mask.combine_chunks() if isinstance(mask, pa.ChunkedArray) else mask
        columns = [filtered(cells, mask) for cells in self.cells.columns]
        return type(self)(pa.table(columns, self.cells.column_names), self.numbers.filter(mask))

    def without(self, indexes: Collection[int]) -> Self:
        if not indexes:
            return self
        is_kept = np.ones(len(self), bool)
        is_kept[list(indexes)] = False
        return self.where(pa.array(is_kept))

    def part_of(self, written: pa.ChunkedArray) -> pa.ChunkedArray:
        """These rows of one of the file's columns."""
        is_kept = np.zeros(len(written) + 1, bool)
        is_kept[self.numbers.to_numpy()] = True
        return filtered(written, pa.array(is_kept[1:]))

    def as_lists(self) -> list[Row]:
        return list(zip(*(cells.to_pylist() for cells in self.cells.columns), strict=True))

    def row(self, index: int) -> Row:
        return [cells[index].as_py() for cells in self.cells.columns]

    def number(self, index: int) -> int:
        return int(self.numbers[index].as_py())

    def has_values(self, position: int) -> bool:
        return bool(pc.any(is_filled(self.cells.column(position))).as_py())

    def follows_a_gap(self, index: int) -> bool:
        return index > 0 and self.number(index) - self.number(index - 1) > 1


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Keeps a second copy only of the chunks that have spaces to trim."""
    pairs = ((chunk, pc.utf8_trim_whitespace(chunk)) for chunk in cells.chunks)
    return pa.chunked_array([old if new.equals(old) else new for old, new in pairs], cells.type)
