"""The form of each decoded value, chosen so that its JSON loses nothing. No I/O.

Dates and times are ISO 8601 text, because Python's own types have no nanoseconds and end with the
year 9999. Decimals are `Decimal`, or text if no column could hold them. Bytes stay bytes.
"""

import math
from datetime import date
from decimal import Decimal
from functools import lru_cache

import msgspec
import numpy as np

MAX_DECIMAL_BYTES = 1024  # converting to digits takes quadratic time
MAX_SCALE = 16_383  # PostgreSQL's
_PLAIN_SCALE = 6  # up to here, Python writes no exponent
_EPOCH = date(1970, 1, 1).toordinal()
_DAYS_IN_400_YEARS = 146_097
_DAY_SECONDS = 86_400


class _PlainDecimal(Decimal):
    """Written as 0.0000001. Python would write 1E-7, which Tidepool refuses."""


def _plain_digits(value: _PlainDecimal) -> msgspec.Raw:
    return msgspec.Raw(format(value, "f"))


to_json = msgspec.json.Encoder(decimal_format="number", enc_hook=_plain_digits).encode


def double(value: float) -> float | str:
    """JSON has no number for NaN or an infinity, and msgspec would write null."""
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def single(value: float) -> float | str:
    """The shortest number that is the same 32-bit float: 0.1, and not 0.10000000149011612."""
    return double(float(str(np.float32(value))))


def decimal(unscaled: bytes, scale: int) -> Decimal:
    """From a big-endian two's complement integer. Raises `ValueError`."""
    if len(unscaled) > MAX_DECIMAL_BYTES or abs(scale) > MAX_SCALE:
        raise ValueError("a decimal has too many digits")
    return scaled(int.from_bytes(unscaled, signed=True), scale)


def scaled(unscaled: int, scale: int) -> Decimal:
    return (Decimal if 0 <= scale <= _PLAIN_SCALE else _PlainDecimal)(f"{unscaled}E{-scale}")


def json_number(text: str) -> Decimal:
    """A `float_hook` that keeps every digit, and adds no exponent."""
    return Decimal(text) if "e" in text.lower() else _PlainDecimal(text)


def decimal_text(unscaled: bytes, scale: int) -> str:
    return format(decimal(unscaled, scale), "f")


@lru_cache(maxsize=4096)
def date_text(days: int) -> str:
    """From days since 1970. A year that does not have four digits gets a sign."""
    cycles, day = divmod(days + _EPOCH - 1, _DAYS_IN_400_YEARS)  # the calendar repeats
    within = date.fromordinal(day + 1)
    year = within.year + 400 * cycles
    return format(year, "04" if 0 <= year <= 9999 else "+05") + within.isoformat()[4:]


def time_text(digits: int, ticks: int) -> str:
    """From ticks of 10**-digits seconds since midnight. Outside a day, the hour is out of range."""
    seconds, fraction = divmod(abs(ticks), 10**digits)
    clock = f"{'-' * (ticks < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}.{fraction:0{digits}}" if fraction else clock


def timestamp_text(digits: int, zone: str, ticks: int) -> str:
    """From ticks of 10**-digits seconds since 1970. `zone` is `Z`, or empty for a local time."""
    seconds, fraction = divmod(ticks, 10**digits)
    if fraction:
        return f"{_second_text(seconds)}.{str(fraction).zfill(digits)}{zone}"
    return _second_text(seconds) + zone


@lru_cache(maxsize=4096)  # a topic's events are close in time
def _second_text(seconds: int) -> str:
    days, of_day = divmod(seconds, _DAY_SECONDS)
    return f"{date_text(days)}T{time_text(0, of_day)}"
