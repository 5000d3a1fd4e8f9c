"""Validates a value's JSON text against a column type. Like Tidepool, it never coerces."""

import re
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from functools import partial

import msgspec

Reader = Callable[[bytes], object]

_INTEGER = re.compile(rb"-?[0-9]+")
_NUMBER = re.compile(rb"-?[0-9][0-9.eE+-]*")
_DECIMAL = re.compile(r"[+-]?(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?")
_DECIMAL_TYPE = re.compile(r"decimal\(([0-9]+), ?([0-9]+)\)")
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIMESTAMP = _DATE + r"[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?"
_OFFSET = r"(Z|[+-][0-9]{2}:[0-5][0-9])"
MAX_DECIMAL_DIGITS = 38


def reader_for(column_type: str) -> Reader:
    """The reader returns the value to store, or raises ValueError with the problem."""
    if match := _DECIMAL_TYPE.fullmatch(column_type):
        precision, scale = int(match[1]), int(match[2])
        if 0 < precision <= MAX_DECIMAL_DIGITS and scale <= precision:
            return partial(_decimal, precision - scale, scale)
    if column_type not in _READERS:
        raise ValueError(f"{column_type} is not one of Tidepool's types")
    return _READERS[column_type]


def _not_a(kind: str, raw: bytes) -> ValueError:
    return ValueError(f"{raw[:40].decode(errors='replace')} is not {kind}")


def _string(raw: bytes) -> str:
    if not raw.startswith(b'"'):
        raise _not_a("a string", raw)
    return msgspec.json.decode(raw, type=str)


def _bool(raw: bytes) -> bool:
    if raw not in (b"true", b"false"):
        raise _not_a("true or false", raw)
    return raw == b"true"


def _integer(bits: int, raw: bytes) -> int:
    if _INTEGER.fullmatch(raw) and -(2 ** (bits - 1)) <= (value := int(raw)) < 2 ** (bits - 1):
        return value
    raise _not_a(f"an integer of {bits} bits", raw)


def _float(raw: bytes) -> float:
    if not _NUMBER.fullmatch(raw):
        raise _not_a("a number", raw)
    return float(raw)


def _decimal(whole_digits: int, scale: int, raw: bytes) -> Decimal:
    text = _string(raw) if raw.startswith(b'"') else raw.decode()
    match = _DECIMAL.fullmatch(text)
    if not match:
        raise _not_a("a decimal in plain digits", raw)
    if len(match[1].lstrip("0")) > whole_digits or len((match[2] or "").rstrip("0")) > scale:
        raise _not_a(f"within {whole_digits} digits before the point and {scale} after", raw)
    return Decimal(text)


def _time_reader(pattern: str, parse: Callable[[str], object], kind: str) -> Reader:
    shape = re.compile(pattern)

    def read(raw: bytes) -> object:
        text = _string(raw)
        if not shape.fullmatch(text):
            raise _not_a(kind, raw)
        return parse(text)

    return read


_READERS: dict[str, Reader] = {
    "bool": _bool,
    "int32": partial(_integer, 32),
    "int64": partial(_integer, 64),
    "float64": _float,
    "string": _string,
    "date": _time_reader(_DATE, date.fromisoformat, "a date as YYYY-MM-DD"),
    "timestamp": _time_reader(_TIMESTAMP, datetime.fromisoformat, "a timestamp with no zone"),
    "timestamptz": _time_reader(
        f"(?i){_TIMESTAMP}{_OFFSET}",
        lambda text: datetime.fromisoformat(text.upper()),
        "an RFC 3339 timestamp with an offset",
    ),
}
