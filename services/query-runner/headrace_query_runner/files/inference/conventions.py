"""Which decimal mark or date order a column has, when its own values fit more than one."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.files.inference.column import Column, Origin
from headrace_query_runner.files.inference.numbers import MARKS
from headrace_query_runner.files.inference.patterns import all_match, any_contains, matches

_STORED_AS_NUMBERS = (Origin.SHEET_NUMBERS, Origin.JSON_VALUES)
# Positions, sections and versions, which are written with a point in every country.
_OUTLINE_NUMBER = r"\d{1,2}(?:\.[1-9]\d?)?"
_ACCOUNT_NUMBER = r"\d+(?:\.[1-9]\d?)?"
_SHORT_INTEGER = r"^\D?[1-9]\d{0,2}\D?$"


class Conventions:
    """Evidence from all of a file's columns. `usual_mark` is the usual one for its delimiter."""

    def __init__(self, usual_mark: str | None) -> None:
        self._usual_mark = usual_mark
        self._proven: set[str] = set()

    def learn_from(self, column: Column) -> None:
        # A workbook stores numbers with a point, whatever the author's locale.
        if len(column.readings) != 1 or column.origin is Origin.SHEET_NUMBERS:
            return
        no_proof = _OUTLINE_NUMBER if self._usual_mark == "." else _ACCOUNT_NUMBER
        if "." not in column.readings or not all_match(column.distinct, no_proof):
            self._proven.update(column.readings)

    def depends_on_others(self, column: Column) -> bool:
        """Whether a column that is examined later can change what is said about this one."""
        return len(column.readings) > 1 or self._has_unusual_mark(column)

    def of(self, column: Column) -> str | None:
        """None unless all the evidence agrees."""
        fitting = set(column.readings)
        if len(fitting) > 1 and "." in fitting:
            return self._mark_of(column)
        if len(fitting) > 1:
            fitting &= self._proven
        return fitting.pop() if len(fitting) == 1 else None

    def may_be_lists(self, column: Column) -> bool:
        """In a file that normally has decimal points, "1,2" may be a list of two numbers."""
        return self._has_unusual_mark(column) and (
            "." in self._proven or all_match(column.distinct, r"\d+(?:,[1-9])?")
        )

    def _has_unusual_mark(self, column: Column) -> bool:
        return self._usual_mark == "." and list(column.readings) == [","]

    def _mark_of(self, column: Column) -> str | None:
        has_comma = any_contains(column.distinct, ",")
        if column.origin in _STORED_AS_NUMBERS and not has_comma:
            return "."
        proven = self._proven.intersection(MARKS)
        own = {"." if has_comma else ","} if _look_grouped(column.distinct) else set()
        evidence = proven | own | ({"."} if self._usual_mark == "." else set())
        if len(evidence) != 1:
            return None
        mark = evidence.pop()
        # In a semicolon file, 1.234 beside 80 suggests thousands, despite other columns' points.
        if (mark, self._usual_mark) == (".", ",") and any_contains(column.distinct, _SHORT_INTEGER):
            return None
        is_usual = mark == self._usual_mark and (own or not has_comma)
        return mark if proven or is_usual else None


def are_codes(column: Column, numbers: pa.Array) -> bool:
    """Would reading the values as numbers lose a difference, as that between 1.1 and 1.10?"""
    values = column.distinct
    if column.origin is Origin.JSON_VALUES:
        return False
    if column.origin is Origin.UNTYPED:
        if pa.types.is_integer(numbers.type) and not pc.ascii_is_decimal(values).false_count:
            return False
        # With 3.05 or 2.00 among them, they are amounts that were typed carelessly.
        return all_match(values, r"\d+(?:\.(?:0|[1-9]\d*))?") and (
            _collide(numbers.filter(pc.match_substring_regex(values, r"\.[1-9]")))
            or _look_like_versions(values)
        )
    return _collide(numbers) or (
        column.origin is Origin.SHEET_TEXT
        and all_match(values, r"\d+\.[1-9]\d?")
        and any_contains(values, r"\.\d0$")
        and any_contains(values, r"\.\d$")
    )


def sort_as_text(codes: pa.Array, numbers: pa.Array) -> bool:
    """Is their order as text also their order as numbers, and as versions?"""
    order = pc.sort_indices(codes)
    if not numbers.take(order).equals(numbers.sort()):
        return False
    versions = [list(map(int, re.findall(r"\d+", code))) for code in codes.take(order).to_pylist()]
    return versions == sorted(versions)


def _look_like_versions(values: pa.Array) -> bool:
    """3.9 beside 3.10 suggests versions: as prices they would be 3.90 and 3.10."""
    tens = values.filter(pc.ends_with(values, ".10"))
    if len(tens) == 0:
        return False
    tenths = values.filter(matches(values, r"\d+\.[1-9]"))
    return bool(pc.is_in(pc.replace_substring_regex(tenths, r"\d$", "10"), tens).true_count)


def _collide(numbers: pa.Array) -> bool:
    return len(pc.unique(numbers)) < len(numbers)


def _look_grouped(values: pa.Array) -> bool:
    """2.500 beside 80 suggests thousands: with three decimals, 80 would be 80.000."""
    return any_contains(values, r"[.,]\d\d0\D?$") and any_contains(values, _SHORT_INTEGER)
