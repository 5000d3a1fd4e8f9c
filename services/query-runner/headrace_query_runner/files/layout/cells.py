"""Cells of text, as a CSV file or a sheet gives them."""

import itertools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.sandbox import UnreadableFile

MOST_COLUMNS = 16_384  # as in Excel

Row = Sequence[str | None]

_ROWS_AT_A_TIME = 4096


def cells_of(rows: Iterable[Sequence[str]]) -> pa.Table:
    """Past the end of a short row they are null, and otherwise never."""
    parts = [pa.table({"0": pa.array([], pa.string())})]
    remaining = iter(rows)
    while chunk := list(itertools.islice(remaining, _ROWS_AT_A_TIME)):
        if max(map(len, chunk)) > MOST_COLUMNS:
            raise UnreadableFile(f"A row has more than {MOST_COLUMNS:,} values. Check `delimiter`.")
        columns = list(itertools.zip_longest(*chunk)) or [(None,) * len(chunk)]
        parts.append(
            pa.table({str(n): pa.array(cells, pa.string()) for n, cells in enumerate(columns)})
        )
    return pa.concat_tables(parts, promote_options="default")


def is_filled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.fill_null(pc.not_equal(cells, ""), False)


def indexes_where(mask: pa.Array | pa.ChunkedArray) -> list[int]:
    return pc.indices_nonzero(mask).to_pylist() if len(mask) else []


@dataclass(frozen=True)
class Rows:
    """Rows that are not empty, with no spaces around their cells."""

    cells: pa.Table
    numbers: pa.Array
    """Where each is in the file, counted from 1."""

    @classmethod
    def of(cls, written: pa.Table) -> Self:
        cells = pa.table(list(map(_trimmed, written.columns)), names=written.column_names)
        numbers = pa.arange(1, cells.num_rows + 1)
        return cls(cells, numbers).where(reduce(pc.or_, map(is_filled, cells.columns)))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, part: slice) -> Self:
        return type(self)(self.cells[part], self.numbers[part])

    def where(self, mask: pa.Array | pa.ChunkedArray) -> Self:
        if pc.all(mask).as_py() is not False:
            return self
        numbers = pa.chunked_array([self.numbers]).filter(mask).combine_chunks()
        return type(self)(self.cells.filter(mask), numbers)

    def without(self, indexes: Collection[int]) -> Self:
        if not indexes:
            return self
        return self.where(pc.invert(pc.is_in(pa.arange(0, len(self)), pa.array(indexes))))

    def as_lists(self) -> list[Row]:
        return list(zip(*(cells.to_pylist() for cells in self.cells.columns), strict=True))

    def row(self, index: int) -> Row:
        return [cells[index].as_py() for cells in self.cells.columns]

    def number(self, index: int) -> int:
        return int(self.numbers[index].as_py())

    def follows_a_gap(self, index: int) -> bool:
        return index > 0 and self.number(index) - self.number(index - 1) > 1


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim_whitespace(cells)
    return cells if trimmed.equals(cells) else trimmed  # so that most columns are held once
