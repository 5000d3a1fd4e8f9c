"""Converts a JSON value to its parameter's type. Nothing is rounded or guessed."""

import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, Literal

ValueType = Literal["text", "integer", "float", "decimal", "boolean", "date", "timestamp"]

EXACT_FLOAT_DIGITS = 15
SHOWN_CHARACTERS = 60

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_NUMBER = re.compile(r"[+-]?([0-9]{1,200}(\.[0-9]{0,200})?|\.[0-9]{1,200})([eE][+-]?[0-9]{1,3})?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_TIMESTAMP = re.compile(_DATE.pattern + r"([T ][0-9:]{5,8}(\.[0-9]{1,6}0*)?(Z|[+-][0-9:]{2,5})?)?")
_RELATIVE_DAY = re.compile(r"(today|yesterday)(?: ?([+-]) ?([0-9]{1,6})d)?", re.IGNORECASE)
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")

_EXPECTED: dict[ValueType, str] = {
    "text": "text. Put it in quotes, with no NUL character",
    "integer": "a whole number of up to 64 bits",
    "float": "a number",
    "decimal": f"a decimal. Put one of more than {EXACT_FLOAT_DIGITS} digits in quotes",
    "boolean": "true or false",
    "date": "a date. Write 2026-01-31, today, yesterday or today-7d",
    "timestamp": "a timestamp. Write 2026-01-31T08:30:00, with or without a zone, or today-7d",
}


def coerce(given: object, kind: ValueType, now: datetime) -> Any:
    """Raises `ValueError` with a message for the user. `today` is the local date of `now`."""
    if given is None:
        return None
    try:
        if kind in ("date", "timestamp"):
            return _date_or_timestamp(given, kind, now)
        return _CONVERTERS[kind](given)
    except (ValueError, OverflowError):
        raise ValueError(f"{shown(given)} is not {_EXPECTED[kind]}") from None


def shown(given: object) -> str:
    text = "null" if given is None else repr(given)
    return text if len(text) <= SHOWN_CHARACTERS else text[:SHOWN_CHARACTERS] + "…"


def _text(given: object) -> str:
    if type(given) not in (str, int) or _NOT_TEXT.search(str(given)):
        raise ValueError
    return str(given)


def _integer(given: object) -> int:
    if isinstance(given, float) and given.is_integer() and abs(given) < 2**53:
        return int(given)
    number = int(_matching_text(given, _INTEGER))
    if not -(2**63) <= number < 2**63:
        raise ValueError
    return number


def _float(given: object) -> float:
    number = float(_matching_text(given, _NUMBER))
    if not math.isfinite(number):
        raise ValueError
    return number


def _decimal(given: object) -> Decimal:
    number = Decimal(_matching_text(given, _NUMBER))
    # A JSON number has been through a float, which may have changed its last digits.
    if isinstance(given, float) and len(number.normalize().as_tuple().digits) > EXACT_FLOAT_DIGITS:
        raise ValueError
    return number


def _boolean(given: object) -> bool:
    return bool(["false", "true"].index(str(given).strip().lower()))


def _date_or_timestamp(given: object, kind: ValueType, now: datetime) -> date | datetime:
    if relative := _RELATIVE_DAY.fullmatch(str(given).strip()):
        anchor, sign, days = relative.groups("")
        day = now.date() + timedelta(days=int(sign + days or 0) - (anchor.lower() == "yesterday"))
        if kind == "date":
            return day
        return datetime.combine(day, time(), now.tzinfo).astimezone(UTC)
    if kind == "date":
        return date.fromisoformat(_matching_text(given, _DATE))
    moment = datetime.fromisoformat(_matching_text(given, _TIMESTAMP))
    return moment.astimezone(UTC) if moment.tzinfo else moment


def _matching_text(given: object, pattern: re.Pattern[str]) -> str:
    text = str(given).strip()
    if not pattern.fullmatch(text):
        raise ValueError
    return text


_CONVERTERS: dict[ValueType, Callable[[object], Any]] = {
    "text": _text,
    "integer": _integer,
    "float": _float,
    "decimal": _decimal,
    "boolean": _boolean,
}
