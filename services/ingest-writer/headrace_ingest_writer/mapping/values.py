"""Checks a message's values against each column type, and converts them for Tidepool."""

import math
import re
from abc import ABC, abstractmethod
from datetime import UTC, date, datetime, timedelta
from decimal import ROUND_FLOOR, Decimal
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw

from headrace_ingest_writer.mapping.fields import Cells
from headrace_shared.clients.tidepool import TableColumn
from headrace_shared.kafka.decoding import NULL
from headrace_shared.models.pipelines import MappingType

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LARGEST_EXPONENT = 400  # past any float or decimal, and small enough to write out in full
QUOTED_CHARACTERS = 60

_BELOW_MICROSECONDS = re.compile(rb"(\.\d{6})\d+")
_NUMBER = re.compile(rb"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d{1,9})?")


class Converter(ABC):
    """`convert` and `convert_fast` raise one of `_INVALID` for a value that they do not accept."""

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
        except _INVALID:
            pass
        values: list[Any] = [None] * len(cells)
        problems = {}
        for position, cell in enumerate(cells):
            try:
                values[position] = None if cell == NULL else self.convert(cell)
            except _INVALID:
                problems[position] = f"expected {self.expected}, got {_quoted(cell)}"
        return values, problems


_INVALID = (ValueError, ArithmeticError, msgspec.DecodeError, RecursionError)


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
    def convert(self, cell: Raw) -> object:
        text = bytes(cell)
        if text.startswith(b'"'):
            return super().convert(cell)
        if text.isdigit():
            return EPOCH + timedelta(seconds=int(text))
        microseconds = _number(text).scaleb(6).to_integral_value(ROUND_FLOOR)
        return EPOCH + timedelta(microseconds=int(microseconds))


class DecimalForFloat(Typed):
    def convert(self, cell: Raw) -> Raw:
        if not bytes(cell).startswith(b'"'):
            super().convert(cell)
            return cell
        number = _number(bytes(cell))
        if math.isinf(number):
            raise OverflowError
        return Raw(format(number, "f"))

    def convert_fast(self, cells: Cells) -> list[Any]:
        super().convert_fast(cells)  # only validates: the digits are sent as they were written
        return cells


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
        digits = format(_number(bytes(cell)), "f")
        whole, _, fraction = digits.lstrip("-").partition(".")
        if len(whole.lstrip("0")) > self._whole_digits or len(fraction.rstrip("0")) > self._scale:
            raise OverflowError
        return Raw(digits)

    def convert_fast(self, cells: Cells) -> list[Any]:
        if not self._all_plain.fullmatch(b",".join(cells) + b","):
            raise ValueError
        return cells


def _number(text: bytes) -> Decimal:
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


def _whole_number(bits: int) -> Converter:
    in_range = Meta(ge=-(2 ** (bits - 1)), le=2 ** (bits - 1) - 1)
    return Typed(Annotated[int, in_range], f"a whole number of {bits} bits")


_INSTANT = Annotated[datetime, Meta(tz=True)]
_RFC_3339 = "a time with an offset, such as 2026-01-31T12:00:00Z"

_FOR_TABLE_TYPE: dict[str, Converter] = {
    "string": Typed(str, "a string"),
    "bool": Typed(bool, "true or false"),
    "int32": _whole_number(32),
    "int64": _whole_number(64),
    "float64": Typed(float, "a number"),
    "date": Typed(date, "a date as YYYY-MM-DD"),
    "timestamp": Timestamp(Annotated[datetime, Meta(tz=False)], "a time with no offset"),
    "timestamptz": Timestamp(_INSTANT, _RFC_3339),
}
# For mapping types that accept different values than their column does.
_FOR_MAPPING_TYPE: dict[MappingType | None, Converter] = {
    "json": JsonText(),
    "integer": _whole_number(32),
    "decimal": DecimalForFloat(float, "a number, or a string of digits"),
    "timestamp": TimestampOrEpoch(_INSTANT, f"{_RFC_3339}, or seconds since 1970"),
}


class Unchecked(Converter):
    """For a type that is newer than Headrace. Tidepool validates the value."""

    expected = JsonText.expected

    def convert(self, cell: Raw) -> Raw:
        return Raw(msgspec.json.format(bytes(cell), indent=-1))


def converter_for(column: TableColumn, mapping_type: MappingType | None) -> Converter:
    """With no mapping type, a value passes through if the column accepts it unchanged."""
    if column.kind == "decimal":
        precision, scale = map(int, re.findall(r"\d+", column.type))
        return ExactDecimal(precision, scale)
    if column.kind == "timestamp":  # an instant would need a zone to be written there
        return _FOR_TABLE_TYPE["timestamp"]
    return _FOR_MAPPING_TYPE.get(mapping_type) or _FOR_TABLE_TYPE.get(column.kind) or Unchecked()
