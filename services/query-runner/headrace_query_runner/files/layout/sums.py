"""Whether a row's figures are the sums of other rows, before the columns have types."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from headrace_query_runner.files.inference.distinct import distinct_values, in_blocks
from headrace_query_runner.files.inference.numbers import MARKS, rough_floats
from headrace_query_runner.files.layout.cells import Rows, is_figure

_LAST_ROWS = 8
_MAX_SUBTOTALS = 50  # that a higher-level subtotal can span
_FLOAT_ERROR = 1e-11
_UNLIKELY_DIGITS = 3


@dataclass(frozen=True)
class Evidence:
    figures: int
    sums: int
    """How many of the row's figures add up several other rows."""
    copies: int
    """How many repeat the only row that they could add up."""
    unlikely_sums: int
    """How many different sums have too many digits to match by chance."""

    @property
    def adds_up(self) -> bool:
        return 0 < self.figures == self.sums + self.copies


class _Series:
    """One column under one decimal mark, added up as far as each candidate row."""

    def __init__(self, values: NDArray[np.float64], candidates: list[int]) -> None:
        self._own = values[candidates]
        # Each pair is a sum, and how many rows are in it.
        ends = [*candidates, -1]
        running = np.stack([np.cumsum(values)[ends], np.cumsum(values != 0)[ends]], axis=1)
        self._through, self._whole = running[:-1], running[-1]
        self._left_out = np.zeros(2)
        self._starts = [np.zeros(2)]

    def leave_out(self, nth: int) -> None:
        self._left_out = self._left_out + self._pair(nth)
        self._starts.append(self._through[nth] - self._left_out)

    def rows_summed(self, nth: int, rounding: float, *, is_first_row: bool, is_mean: bool) -> int:
        """How many rows add up to the figure: all above, all since a total, or all below."""
        own = self._own[nth]
        end = (self._whole if is_first_row else self._through[nth]) - self._pair(nth)
        starts = np.array([self._starts[0], *self._starts[-_MAX_SUBTOTALS:]])
        sums, counts = (end - self._left_out - starts).T
        expected, slack = (own * counts, counts) if is_mean else (own, np.sqrt(counts))
        error = rounding * slack * (counts > 1) + _FLOAT_ERROR * max(abs(end[0]), abs(own))
        return int(counts[abs(sums - expected) <= error].max(initial=0)) if own else 0

    def _pair(self, nth: int) -> NDArray[np.float64]:
        return np.array([self._own[nth], self._own[nth] != 0])


class Sums:
    """Ask about the candidate rows from the top down, and `leave_out` each that is not data."""

    def __init__(self, body: Rows, candidates: list[int]) -> None:
        self._body = body
        self._candidates = candidates
        self._nth_of = {index: nth for nth, index in enumerate(candidates)}
        self._left_out: list[int] = []
        self._series: dict[tuple[int, str], _Series] = {}

    def leave_out(self, index: int) -> None:
        self._left_out.append(self._nth_of[index])
        for series in self._series.values():
            series.leave_out(self._nth_of[index])

    def evidence(self, index: int, *, is_labelled: bool, is_mean: bool = False) -> Evidence:
        """With `is_mean`, each figure is compared with the rows' mean instead of their sum."""
        figures = {
            position: cell
            for position, cell in enumerate(self._body.row(index))
            if cell and is_figure(cell) and re.search("[1-9]", cell) and not cell.endswith("%")
        }
        counts = [self._rows_summed(index, *each, is_labelled, is_mean) for each in figures.items()]
        sums = [cell for cell, count in zip(figures.values(), counts, strict=True) if count > 1]
        unlikely = {digits for digits in map(_digits, sums) if len(digits) >= _UNLIKELY_DIGITS}
        return Evidence(len(figures), len(sums), counts.count(1), len(unlikely))

    def _rows_summed(
        self, index: int, position: int, cell: str, is_labelled: bool, is_mean: bool
    ) -> int:
        # The rows may have been rounded for display, after the total was computed.
        fraction = re.search(r"[.,](\d\d?)\D*$", cell)
        rounding = 10.0 ** -len(fraction[1]) if fraction and is_labelled else 0
        return max(
            self._series_of(position, mark).rows_summed(
                self._nth_of[index], rounding, is_first_row=index == 0, is_mean=is_mean
            )
            for mark in MARKS
        )

    def _series_of(self, position: int, mark: str) -> _Series:
        if (position, mark) not in self._series:
            values = _floats(self._body.cells.column(position), mark)
            series = self._series[position, mark] = _Series(values, self._candidates)
            for nth in self._left_out:
                series.leave_out(nth)
        return self._series[position, mark]


def may_end_in_sums(body: Rows) -> bool:
    """A quick test that most files fail: a total is seldom less than the last few rows' sum."""
    last = body.row(len(body) - 1)
    figures = [(at, cell) for at, cell in enumerate(last) if cell and is_figure(cell)]
    if not figures or not last[0]:
        return bool(figures)
    tails = (
        body.cells.column(at)[-_LAST_ROWS:]
        for at, cell in figures
        if len(_digits(cell)) >= _UNLIKELY_DIGITS
    )
    readings = (_floats(tail, mark) for tail in tails for mark in MARKS)
    return any(
        each[-1] and abs(each[-1]) * (1 + _FLOAT_ERROR) >= abs(each[:-1].sum()) for each in readings
    )


def _digits(figure: str) -> str:
    return re.sub(r"\D", "", figure).strip("0")


def _floats(cells: pa.ChunkedArray, mark: str) -> NDArray[np.float64]:
    """0 for a cell that holds no number."""
    distinct, positions = distinct_values(cells)
    floats = in_blocks(partial(rough_floats, mark=mark), distinct).combine_chunks().take(positions)
    return np.array(pc.fill_null(pc.if_else(pc.is_finite(floats), floats, None), 0.0))
