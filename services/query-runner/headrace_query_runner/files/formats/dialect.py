"""How a CSV file separates, quotes and pads its values."""

import csv
import io
import itertools
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from headrace_query_runner.files.layout.header import HEAD_ROWS
from headrace_query_runner.files.layout.kinds import VALUE_KINDS, kind_of

# On a tie the earlier wins: commas turn up in numbers and in prose.
DELIMITERS = "\t;|,"
ONE_COLUMN = "\x1f"
"""The delimiter of a file that has none: ASCII's unit separator."""

_COST_OF_A_STRAY_ROW = 4
_COMMA_OUTSIDE_A_NUMBER = re.compile(rb"\D,|,\D")
_NUMBER_WITH_COMMAS = re.compile(r"-?(?:[\d. ]+,\d+|\d{1,3}(?:,\d{3})+(?:\.\d+)?)")
_HEAD_BYTES = 65_536


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str
    skips_spaces: bool = False

    def reader(self, data: bytes, *, strict: bool) -> Any:
        return csv.reader(
            io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""),
            delimiter=self.delimiter,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.skips_spaces,
            strict=strict,
        )

    def head(self, data: bytes) -> list[list[str]]:
        rows = itertools.islice(self.reader(data, strict=False), HEAD_ROWS)
        return [row for row in rows if len(row) > 1 or "".join(row).strip()]


def find_delimiter(data: bytes, quote: str) -> str:
    scores = {each: _evenness(data, Dialect(each, quote, True)) for each in DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] > (0, 0) else ONE_COLUMN


def usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def is_padded(data: bytes, dialect: Dialect) -> bool:
    """The header has spaces beside its delimiters, so those in the rows are layout too."""
    rows = dialect.head(data)
    width = usual_width(rows)
    wide = (row for row in rows if len(row) >= min(width, 3))
    header = next((row for row in wide if len(row) == width or " " not in row[0].strip()), [])
    padded = [left[-1:] == " " or right[:1] == " " for left, right in itertools.pairwise(header)]
    return sum(padded) * 2 >= len(padded) > 0


def has_spaces_before_quotes(data: bytes, dialect: Dialect) -> bool:
    rows = dialect.head(data) if dialect.quote else []
    return any(re.match(f" +{dialect.quote}", cell) for row in rows for cell in row)


def _evenness(data: bytes, dialect: Dialect) -> tuple[float, int]:
    """How much the first rows look like a table when split so. An absent delimiter scores 0."""
    rows = dialect.head(data)
    split = [index for index, row in enumerate(rows) if len(row) > 1]
    if not split or (split[0] and _are_single_values(data, dialect)):
        return 0, 0
    width = usual_width(rows)
    even_rows = sum(len(row) == width for row in rows)
    unsplit = len(rows) - len(split)
    strays = split[-1] - split[0] + 1 - len(split)  # unsplit rows that are no title or footer
    score = len(split) + even_rows - unsplit - _COST_OF_A_STRAY_ROW * strays
    if dialect.delimiter == "," and not _COMMA_OUTSIDE_A_NUMBER.search(data, 0, _HEAD_BYTES):
        width = 0  # they may all be decimal commas, as in 1,5;2,5, so they lose a tie
    return score / len(rows), width


def _are_single_values(data: bytes, dialect: Dialect) -> bool:
    """Under a first line that is not split: is the delimiter only part of prose or of numbers?"""
    rows = Dialect(dialect.delimiter, dialect.quote).head(data)
    split = [row for row in rows if len(row) > 1]
    if len(split) == 1:
        return dialect.delimiter != "\t"
    if all(_NUMBER_WITH_COMMAS.fullmatch(dialect.delimiter.join(row)) for row in split):
        return True
    is_prose = all(cell.startswith(" ") for row in split for cell in row[1:])
    return is_prose and not any(kind_of(cell.strip()) in VALUE_KINDS for cell in split[-1])
