"""Checks a message's values against each column type, and converts them for a sink."""

import math
import re
from abc import ABC, abstractmethod
from datetime import UTC, date, datetime, timedelta
from decimal import ROUND_FLOOR, Decimal
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw

from headrace_ingest_writer.mapping.fields import Cells
from headrace_shared.kafka.decoding import NULL
from headrace_shared.models.pipelines import TimeUnit

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
UNITS: dict[TimeUnit, tuple[str, int]] = {  # each one's name, and its digits in microseconds
    "s": ("seconds", 6),
    "ms": ("milliseconds", 3),
    "us": ("microseconds", 0),
    "ns": ("nanoseconds", -3),
}
LARGEST_EXPONENT = 400  # past any float or decimal, and small enough to write out in full
QUOTED_CHARACTERS = 60

_BELOW_MICROSECONDS = re.compile(rb"(\.\d{6})\d+")
_NUMBER = re.compile(rb"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d{1,9})?")


class Converter(ABC):
    """`convert` and `convert_fast` raise one of `INVALID` for a value that they do not accept."""

    expected: str

    @abstractmethod
    def convert(self, cell: Raw) -> object:
        """One value that is not null."""

    def convert_fast(self, cells: Cells) -> list[Any]:
        """Converts a whole column at once. It may raise for a rare form that `convert` accepts."""
        return [None if cell == NULL else self.convert(cell) for cell in cells]

    def convert_column(self, cells: Cells) -> tuple[list[Any], dict[int, str]]:
        """The values to send, and a reason for the index of each invalid one."""
        try:
            return self.convert_fast(cells), {}
        except INVALID:
            pass
        values: list[Any] = [None] * len(cells)
        problems = {}
        for position, cell in enumerate(cells):
            try:
                values[position] = None if cell == NULL else self.convert(cell)
            except INVALID:
                problems[position] = f"expected {self.expected}, got {_quoted(cell)}"
        return values, problems


INVALID = (ValueError, ArithmeticError, msgspec.DecodeError, RecursionError)


class Typed(Converter):
    def __init__(self, kind: Any, expected: str) -> None:
        self.expected = expected
        self._decode = msgspec.json.Decoder(kind).decode
        self._decode_list = msgspec.json.Decoder(list[kind | None]).decode

    def convert(self, cell: Raw) -> object:
        return self._decode(cell)

    def convert_fast(self, cells: Cells) -> list[Any]:
        values: list[Any] = self._decode_list(b"[%b]" % b",".join(cells))
        return values


class JsonText(Converter):
    expected = "JSON that is less deeply nested"

    def convert(self, cell: Raw) -> str:
        return msgspec.json.format(bytes(cell), indent=-1).decode()


class Timestamp(Typed):
    """Truncates to microseconds. msgspec would round 23:59:59.9999999 into the next day."""

    def convert(self, cell: Raw) -> object:
        return self._decode(_BELOW_MICROSECONDS.sub(rb"\1", bytes(cell)))

    def convert_fast(self, cells: Cells) -> list[Any]:
        return super().convert_fast([Raw(_BELOW_MICROSECONDS.sub(rb"\1", b",".join(cells)))])


class TimestampOrEpoch(Timestamp):
    def __init__(self, kind: Any, expected: str, epoch: datetime, digits: int) -> None:
        super().__init__(kind, expected)
        self._epoch, self._digits = epoch, digits

    def convert(self, cell: Raw) -> object:
        text = bytes(cell)
        if text.startswith(b'"'):
            return super().convert(cell)
        if text.isdigit() and self._digits >= 0:
            microseconds = int(text) * 10**self._digits
        else:
            microseconds = int(number_in(text).scaleb(self._digits).to_integral_value(ROUND_FLOOR))
        return self._epoch + timedelta(microseconds=microseconds)


class DecimalForFloat(Typed):
    def convert(self, cell: Raw) -> Raw:
        if not bytes(cell).startswith(b'"'):
            super().convert(cell)
            return cell
        number = number_in(bytes(cell))
        if math.isinf(number):
            raise OverflowError
        return Raw(format(number, "f"))

    def convert_fast(self, cells: Cells) -> list[Any]:
        super().convert_fast(cells)  # only validates: the digits are sent as they were written
        return list(cells)


class ExactDecimal(Converter):
    def __init__(self, precision: int, scale: int) -> None:
        self._whole_digits, self._scale = precision - scale, scale
        self.expected = (
            f"a number with at most {self._whole_digits} digits before the point and {scale} after"
        )
        whole = rf"\d{{1,{self._whole_digits}}}+" if self._whole_digits else "0"
        plain = rf"-?{whole}(?:\.\d{{1,{scale}}}+)?" if scale else rf"-?{whole}"
        self._all_plain = re.compile(rf'(?:(?:{plain}|"{plain}"|null),)*+'.encode())

    def convert(self, cell: Raw) -> Raw:
        digits = format(number_in(bytes(cell)), "f")
        whole, _, fraction = digits.lstrip("-").partition(".")
        if len(whole.lstrip("0")) > self._whole_digits or len(fraction.rstrip("0")) > self._scale:
            raise OverflowError
        return Raw(digits)

    def convert_fast(self, cells: Cells) -> list[Any]:
        if not self._all_plain.fullmatch(b",".join(cells) + b","):
            raise ValueError
        return list(cells)


def number_in(text: bytes) -> Decimal:
    """From a JSON number, or a string of digits."""
    digits = text.strip(b'"')
    if not _NUMBER.fullmatch(digits):
        raise ValueError
    number = Decimal(digits.decode())
    if abs(number.adjusted()) > LARGEST_EXPONENT:
        raise OverflowError
    return number


def _quoted(cell: Raw) -> str:
    text = bytes(cell).decode(errors="replace")
    return text if len(text) <= QUOTED_CHARACTERS else f"{text[:QUOTED_CHARACTERS]}…"


class Unchecked(Converter):
    """For a type that is newer than Headrace. The destination validates the value."""

    expected = JsonText.expected

    def convert(self, cell: Raw) -> Raw:
        return Raw(msgspec.json.format(bytes(cell), indent=-1))


TEXT = Typed(str, "a string")
BOOLEAN = Typed(bool, "true or false")
DATE = Typed(date, "a date as YYYY-MM-DD")


def whole_number(bits: int) -> Converter:
    in_range = Meta(ge=-(2 ** (bits - 1)), le=2 ** (bits - 1) - 1)
    return Typed(Annotated[int, in_range], f"a whole number of {bits} bits")


def timestamp(has_zone: bool, unit: TimeUnit | None, *, is_mapped: bool) -> Converter:
    """A column with no zone takes a number only if a `unit` asks for it, and gets it in UTC."""
    kind = Annotated[datetime, Meta(tz=has_zone)]
    epoch, expected = EPOCH, "a time with an offset, such as 2026-01-31T12:00:00Z"
    if not has_zone:
        epoch, expected = EPOCH.replace(tzinfo=None), "a time with no offset"
    if not (unit or (has_zone and is_mapped)):
        return Timestamp(kind, expected)
    name, digits = UNITS[unit or "s"]
    advice = "" if unit else " (for another unit, set `unit`)"
    return TimestampOrEpoch(kind, f"{expected}, or {name} since 1970{advice}", epoch, digits)
