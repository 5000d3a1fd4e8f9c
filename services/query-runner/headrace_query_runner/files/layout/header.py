"""Which of the first rows of a grid names its columns."""

import re
from collections import Counter
from collections.abc import Sequence

import pyarrow.compute as pc

from headrace_query_runner.files.inference.patterns import quoted
from headrace_query_runner.files.layout.cells import (
    ROWS_COMPARED,
    VALUE_KINDS,
    Row,
    Rows,
    are_values,
    count_filled,
    kind_of,
)
from headrace_shared.core.notices import Code, Notice
from headrace_shared.sandbox import UnreadableFile

HEAD_ROWS = 200

_NEVER_A_NAME = re.compile(
    r"\S+@\S+\.\w+|https?://\S+|[\da-f-]{32,}|\d\d?:\d\d.*|\d\d? \w{3,9} \d{4}|true|false", re.I
)


def split_at_header(rows: Rows, header_row: int | None, notices: list[Notice]) -> tuple[Row, Rows]:
    """The header's cells, and the rows below it."""
    unnamed = [""] * rows.cells.num_columns
    if header_row == 0:
        return unnamed, rows
    if header_row:
        index = pc.index(rows.numbers, header_row).as_py()
        if index < 0:
            raise UnreadableFile(f"`header_row` is {header_row}, but that row is empty.")
        return rows.row(index), rows[index + 1 :]

    head = rows[:HEAD_ROWS].as_lists()
    index, has_names = find_header(head)
    number, below = rows.number(index), head[index + 1 : index + 1 + ROWS_COMPARED]
    if index:
        is_title = _are_titles(head[:index], head[index], below, rows.follows_a_gap(index))
        text = (
            f"The table was taken to start in row {number}, and {index} row(s) above it were left "
            f"out, beginning with {quoted(next(filter(None, head[0])))}. Set `header_row` to "
            "confirm or correct it."
        )
        notices.append(Notice(Code.ROWS_LEFT_OUT if is_title else Code.TWO_LAYOUTS, text))
    if not has_names:
        text = (
            f"Row {number} looks like data, so the columns are numbered. Set `header_row` to 0 to "
            f"confirm it, or to {number} if that row names them."
        )
        code = Code.TWO_LAYOUTS if _may_be_names(head[index]) else Code.FILE_LAYOUT
        notices.append(Notice(code, text))
        return unnamed, rows[index:]
    if below and _may_be_data(head[index], below):
        text = (
            f"Row {number} was taken to name the columns, but may be data. Set `header_row` to "
            f"{number} to confirm it, or to 0 to keep it as a row."
        )
        notices.append(Notice(Code.TWO_LAYOUTS, text))
    return head[index], rows[index + 1 :]


def find_header(rows: Sequence[Row]) -> tuple[int, bool]:
    """The index of the table's first row, and whether that holds names. No row may be empty.

    Titles, export details and group names fill fewer cells than the table's rows do.
    """
    filled = list(map(count_filled, rows))
    widths = Counter(count for count in filled if count * 2 > max(filled))
    usual = max(widths, key=lambda count: (widths[count], count))
    index = next(index for index, count in enumerate(filled) if count >= usual)
    # A header may leave a column unnamed, and then the first full row is already data.
    for above in reversed(range(index)):
        if not _holds_values(rows[above + 1]):
            break
        if _names_most_columns(rows[above], usual):
            return above, True
    if _holds_values(rows[index]) and _are_alike(rows[index : index + 2]):
        while index and filled[index - 1] > 1 and _are_alike(rows[index - 1 : index + 1]):
            index -= 1
        return index, False
    return index, True


def _are_titles(above: Sequence[Row], first: Row, below: Sequence[Row], has_gap: bool) -> bool:
    """False if the rows that were left out may be data, or the real header."""
    width = count_filled(first)
    wide = [row for row in above if count_filled(row) * 2 > width]
    if any("number" in map(kind_of, row) for row in wide):
        return False
    if has_gap or _has_word_above_values(first, below):
        return True
    last = " ".join(filter(None, above[-1]))
    return bool(below) and above[-1] not in wide and " " in last and not _holds_values(first)


def _may_be_data(header: Row, below: Sequence[Row]) -> bool:
    """Whether one of its names resembles the values under it."""
    pairs = zip(header, below[0], strict=True)
    if any(kind_of(name) == kind_of(cell) in ("number", "date") for name, cell in pairs):
        return True
    if _has_word_above_values(header, below):
        return False
    others = [row for row in below if row != header]
    return any(
        name and _resembles(name, cells) for name, *cells in zip(header, *others, strict=True)
    )


def _resembles(name: str, cells: Sequence[str | None]) -> bool:
    shapes = [_shape(cell) for cell in cells if cell]
    if _NEVER_A_NAME.fullmatch(name):
        return any(_NEVER_A_NAME.fullmatch(cell or "") for cell in cells)
    if kind_of(name) == "year":
        return all(kind_of(cell) == "year" for cell in cells)
    return name in cells or ("9" in _shape(name) and shapes.count(_shape(name)) * 2 > len(shapes))


def _shape(cell: str) -> str:
    """A-100 and B-25 have one shape."""
    return re.sub("[A-Z]", "A", re.sub(r"\d+", "9", cell))


def _may_be_names(row: Row) -> bool:
    """Numbers can be names: after a word, as in `store,202601`, or as a rising series."""
    cells = [cell for cell in row if cell]
    if len(set(cells)) < len(cells):
        return False
    if kind_of(row[0]) not in VALUE_KINDS:
        return True
    is_rising = cells == sorted(cells, key=lambda cell: (len(cell), cell))
    return len(cells) > 1 and is_rising and _are_alike([[cell] for cell in cells])


def _has_word_above_values(header: Row, below: Sequence[Row]) -> bool:
    """Whether a word is above a column of numbers or dates, so that the row is not data."""
    columns = zip(header, *below, strict=True)
    return any(kind_of(name) == "text" and are_values(cells) for name, *cells in columns)


def _holds_values(row: Row) -> bool:
    """Years do not count: they often name columns."""
    return any(kind_of(cell) in ("date", "number") for cell in row)


def _names_most_columns(row: Row, width: int) -> bool:
    named = count_filled(row)
    lacks_only_the_first = named == width - 1 and not row[0]  # as pandas writes its index
    return not _holds_values(row) and (named * 2 > width or lacks_only_the_first)


def _are_alike(rows: Sequence[Row]) -> bool:
    kinds = (
        {kind_of(cell).replace("year", "number") for cell in cells}
        for cells in zip(*rows, strict=True)
    )
    return all(len(each - {"none"}) <= 1 for each in kinds)
