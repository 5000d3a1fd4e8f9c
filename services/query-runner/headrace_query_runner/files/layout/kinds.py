"""What one cell looks like, for telling a table's rows from those around it."""

import re
from collections.abc import Iterable

from headrace_query_runner.files.inference.no_values import NO_VALUE

VALUE_KINDS = ("year", "date", "number")

_KINDS = {
    "none": re.compile(f"|{NO_VALUE}", re.IGNORECASE),
    "year": re.compile(r"(?:19|20)\d\d"),
    "date": re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}(?:[T ].*)?"),
    "number": re.compile(
        r"[-+(\u2212]?[$€£¥]? ?\d(?:[\d.,'\u2019]|\s\d{3})*(?:[eE][-+]\d+)?\s?[-)$€£%]?"
    ),
}


def kind_of(cell: str | None) -> str:
    """One of `VALUE_KINDS`, "text", or "none" for a cell that is empty or says so."""
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(cell or "")), "text")


def is_figure(cell: str | None) -> bool:
    return kind_of(cell) in ("number", "year")


def are_values(cells: Iterable[str | None]) -> bool:
    """Numbers or dates, for the most part: a totals row may have its label among them."""
    kinds = [kind for kind in map(kind_of, cells) if kind != "none"]
    return kinds.count("text") * 2 < len(kinds)
