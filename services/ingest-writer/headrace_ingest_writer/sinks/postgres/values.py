"""Converters for PostgreSQL's types. Each refuses a value that the database would round or cut."""

import base64
import math
import re
import struct
from collections.abc import Collection
from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Raw

from headrace_ingest_writer.mapping.fields import Cells
from headrace_ingest_writer.mapping.values import TEXT, Converter, Typed, number_in
from headrace_shared.kafka.decoding import NULL

NOT_FINITE = ("NaN", "Infinity", "-Infinity")
INFINITE_TIMES = ("infinity", "-infinity")

_DIGITS_IN_A_DOUBLE = 15
_MAX_DIMENSIONS = 6
_FRACTION = re.compile(r"\.(\d+)")
_REAL = struct.Struct("f")
_items_of = msgspec.json.Decoder(list[Raw]).decode


class OrOneOf(Converter):
    """Also accepts some strings that stand for no finite value."""

    def __init__(self, finite: Converter, words: Collection[str]) -> None:
        self.expected = finite.expected
        self._finite = finite
        self._words = {f'"{word}"'.encode(): word for word in words}

    def convert(self, cell: Raw) -> object:
        return self._words.get(bytes(cell)) or self._finite.convert(cell)

    def convert_fast(self, cells: Cells) -> list[Any]:
        return self._finite.convert_fast(cells)


class Float(Typed):
    """Takes a number if the nearest float has all of its digits, as it has for 0.1."""

    def __init__(self, *, is_single: bool, takes_strings: bool) -> None:
        digits = 6 if is_single else _DIGITS_IN_A_DOUBLE
        super().__init__(float, f"a number that the column need not round (about {digits} digits)")
        self._is_single, self._takes_strings = is_single, takes_strings

    def convert(self, cell: Raw) -> float:
        text = bytes(cell)
        if text.startswith(b'"') and not self._takes_strings:
            raise ValueError
        given = number_in(text)
        stored = value = float(given)
        if self._is_single:
            (stored,) = _REAL.unpack(_REAL.pack(value))
        if math.isinf(stored) or not (Decimal(repr(stored)) == given or _agrees(stored, given)):
            raise ValueError
        return value

    def convert_fast(self, cells: Cells) -> list[Any]:
        values = super().convert_fast(cells)
        given = b",".join(cells)
        is_short = (
            max(map(len, cells), default=0) <= _DIGITS_IN_A_DOUBLE and b"e" not in given.lower()
        )
        is_exact = is_short or msgspec.json.encode(values)[1:-1] == given
        if self._is_single or not is_exact:
            raise ValueError
        return values


def _agrees(stored: float, given: Decimal) -> bool:
    digits = "".join(map(str, given.as_tuple().digits)).rstrip("0")
    return Decimal(f"{stored:.{len(digits) or 1}g}") == given


class Numeric(Converter):
    """For the forms that `ExactDecimal` lacks: no limit, or a scale outside 0 to the precision."""

    def __init__(self, limits: tuple[int, int] | None) -> None:
        self._limits = limits
        self.expected = "a number"
        if limits:
            self.expected = f"a number that numeric({limits[0]},{limits[1]}) need not round"

    def convert(self, cell: Raw) -> Raw:
        number = number_in(bytes(cell))
        if self._limits and number:
            precision, scale = self._limits
            digits = "".join(map(str, number.as_tuple().digits)).rstrip("0")
            lowest_digit = number.adjusted() - len(digits) + 1
            if lowest_digit < -scale or number.adjusted() >= precision - scale:
                raise OverflowError
        return Raw(format(number, "f"))


class CoarseTime(Converter):
    """For a column that keeps only some digits of a second."""

    def __init__(self, inner: Converter, digits: int) -> None:
        self.expected = f"{inner.expected}, with at most {digits} decimals of a second"
        self._inner, self._digits = inner, digits

    def convert(self, cell: Raw) -> object:
        value = self._inner.convert(cell)
        text = value.isoformat() if isinstance(value, datetime) else str(value)
        if any(len(each.rstrip("0")) > self._digits for each in _FRACTION.findall(text)):
            raise ValueError
        return value


class Matching(Converter):
    """PostgreSQL also reads looser forms, such as `0.1 years` or `now`, and changes them."""

    def __init__(self, pattern: str, expected: str) -> None:
        self.expected = expected
        self._matches = re.compile(pattern, re.ASCII).fullmatch

    def convert(self, cell: Raw) -> object:
        if not self._matches(text := str(TEXT.convert(cell))):
            raise ValueError
        return text


_CLOCK = r"\d++:\d\d(:\d\d(\.\d++)?)?"
_ISO_INTERVAL = r"P(-?\d++[YMWD])*+(T(-?\d++[HM])*+(-?\d++(\.\d++)?S)?)?"
_SQL_INTERVAL = rf"([+-]?\d++ (year|month|mon|week|day|hour|minute|second)s? ?)*+([+-]?{_CLOCK})?"
TIME_TEXTS = {
    "time": Matching(_CLOCK, "a time such as 12:00:00"),
    "timetz": Matching(rf"{_CLOCK}(Z|[+-]\d\d(:\d\d){{0,2}})", "a time such as 12:00:00+01:00"),
    "interval": Matching(f"{_ISO_INTERVAL}|{_SQL_INTERVAL}", "an interval such as P1DT2H3.5S"),
}


class Bytes(Converter):
    expected = "bytes in base64"

    def convert(self, cell: Raw) -> str:
        return "\\x" + base64.b64decode(str(TEXT.convert(cell)), validate=True).hex()


class Array(Converter):
    def __init__(self, item: Converter, *, has_json_items: bool) -> None:
        self.expected = f"an array in which each item is {item.expected}"
        self._item = item
        self._dimensions = 1 if has_json_items else _MAX_DIMENSIONS

    def convert(self, cell: Raw) -> str:
        return self._literal(cell, self._dimensions)

    def _literal(self, cell: Raw, dimensions: int) -> str:
        return "{" + ",".join(self._element(each, dimensions - 1) for each in _items_of(cell)) + "}"

    def _element(self, cell: Raw, dimensions: int) -> str:
        if cell == NULL:
            return "NULL"
        if dimensions and bytes(cell).startswith(b"["):
            return self._literal(cell, dimensions)
        value = self._item.convert(cell)
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode().strip('"')
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


class OnlyNull(Converter):
    def __init__(self, type_name: str) -> None:
        self.expected = f"null, since PostgreSQL could round or cut a value of {type_name}"

    def convert(self, cell: Raw) -> object:
        raise ValueError
