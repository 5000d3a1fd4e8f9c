"""Which decimal mark or date order a column has, where its own values fit more than one."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.files.inference.column import Column, Origin
from headrace_query_runner.files.inference.numbers import MARKS
from headrace_query_runner.files.inference.patterns import all_match, any_holds, matches

_STORED_AS_NUMBERS = (Origin.SHEET_NUMBERS, Origin.JSON_VALUES)
# Positions, sections and versions, which are written with a point in every country.
_OUTLINE_NUMBER = r"\d{1,2}(?:\.[1-9]\d?)?"
_ACCOUNT_NUMBER = r"\d+(?:\.[1-9]\d?)?"
_SHORT_INTEGER = r"^\D?[1-9]\d{0,2}\D?$"


class Conventions:
    """What a file's columns show. `usual_mark` is the one that goes with its delimiter."""

    def __init__(self, usual_mark: str | None) -> None:
        self._usual_mark = usual_mark
        self._proven: set[str] = set()

    def learn_from(self, column: Column) -> None:
        # A stored number has a point whatever its author would type.
        if len(column.readings) != 1 or column.origin is Origin.SHEET_NUMBERS:
            return
        no_proof = _OUTLINE_NUMBER if self._usual_mark == "." else _ACCOUNT_NUMBER
        if "." not in column.readings or not all_match(column.distinct, no_proof):
            self._proven.update(column.readings)

    def of(self, column: Column) -> str | None:
        """None unless all the evidence agrees."""
        fitting = set(column.readings)
        if len(fitting) > 1 and "." in fitting:
            return self._mark_of(column)
        if len(fitting) > 1:
            fitting &= self._proven
        return fitting.pop() if len(fitting) == 1 else None

    def may_be_lists(self, column: Column) -> bool:
        """Where points are the rule, is "1,2" one number or two?"""
        is_unusual = self._usual_mark == "." and list(column.readings) == [","]
        return is_unusual and ("." in self._proven or all_match(column.distinct, r"\d+(?:,[1-9])?"))

    def _mark_of(self, column: Column) -> str | None:
        has_comma = any_holds(column.distinct, ",")
        if column.origin in _STORED_AS_NUMBERS and not has_comma:
            return "."
        proven = self._proven.intersection(MARKS)
        own = {"." if has_comma else ","} if _look_grouped(column.distinct) else set()
        evidence = proven | own | ({"."} if self._usual_mark == "." else set())
        if len(evidence) != 1:
            return None
        mark = evidence.pop()
        # Between semicolons, 1.234 beside 80 outweighs the points of another column.
        if (mark, self._usual_mark) == (".", ",") and any_holds(column.distinct, _SHORT_INTEGER):
            return None
        is_usual = mark == self._usual_mark and (own or not has_comma)
        return mark if proven or is_usual else None


def are_codes(column: Column, numbers: pa.Array) -> bool:
    """Would reading the values as numbers lose a difference, as that between 1.1 and 1.10?"""
    values = column.distinct
    if column.origin is Origin.JSON_VALUES:
        return False
    if column.origin is Origin.UNTYPED:
        # With 3.05 or 2.00 among them, they are amounts that were typed carelessly.
        return all_match(values, r"\d+(?:\.(?:0|[1-9]\d*))?") and (
            _collide(numbers.filter(pc.match_substring_regex(values, r"\.[1-9]")))
            or _count_past_nine(values)
        )
    return _collide(numbers) or (
        column.origin is Origin.SHEET_TEXT
        and all_match(values, r"\d+\.[1-9]\d?")
        and any_holds(values, r"\.\d0$")
        and any_holds(values, r"\.\d$")
    )


def sort_as_text(codes: pa.Array, numbers: pa.Array) -> bool:
    """Is their order as text also their order as numbers, and as versions?"""
    order = pc.sort_indices(codes)
    if not numbers.take(order).equals(numbers.sort()):
        return False
    versions = [list(map(int, re.findall(r"\d+", code))) for code in codes.take(order).to_pylist()]
    return versions == sorted(versions)


def _count_past_nine(values: pa.Array) -> bool:
    """As 3.9 and 3.10 do. Whoever wrote the price 3.10 would have written 3.90."""
    tenths = values.filter(matches(values, r"\d+\.[1-9]"))
    return bool(pc.is_in(pc.replace_substring_regex(tenths, r"\d$", "10"), values).true_count)


def _collide(numbers: pa.Array) -> bool:
    return len(pc.unique(numbers)) < len(numbers)


def _look_grouped(values: pa.Array) -> bool:
    """Whoever wrote 2.500 for two and a half would have written 80 as 80.000."""
    return any_holds(values, r"[.,]\d\d0\D?$") and any_holds(values, _SHORT_INTEGER)
