"""Parses a server's text values into Arrow columns, with a notice for any value that is lost."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.core.notices import Code, Warn
from headrace_shared.models.results import ColumnType
from headrace_shared.rows import DECIMAL_DIGITS, arrow_type
from headrace_shared.rows.infinity import parsing_infinity

FITS_NO_DECIMAL = f"is text, because it holds NaN, infinity or more than {DECIMAL_DIGITS} digits"

_WITH_EXPONENT = re.compile(r"[-+]?[\d.]+E[-+]?\d{1,2}")
_CALENDAR_CYCLE_YEARS = 400
_CALENDAR_CYCLE = timedelta(days=146_097)

_FRACTION = re.compile(r"\.\d+")


def from_text(text: pa.Array, kind: ColumnType, warn: Warn, scale: int = 0) -> pa.Array:
    """Parses numbers, ISO dates and times, and JSON. `scale` is a decimal's minimum scale."""
    match kind:
        case "integer":
            with suppress(pa.ArrowInvalid):
                return text.cast(pa.int64())
            return decimals(text)  # an unsigned one past 63 bits
        case "decimal":
            with suppress(pa.ArrowInvalid):
                return decimals(_without_exponents(text), scale)
            warn(Code.NUMBERS_AS_TEXT, FITS_NO_DECIMAL)
            return text
        case "date" | "timestamp" | "timestamptz":
            return parsing_infinity(text, lambda finite: _datetimes_or_null(finite, kind, warn))
        case "time":
            with suppress(pa.ArrowInvalid):
                on_a_day = pc.binary_replace_slice(text, 0, 0, "1970-01-01 ")
                return on_a_day.cast(arrow_type("timestamp")).view(arrow_type("time"))
            warn(
                Code.KEPT_AS_TEXT,
                "is text, because it holds a time that is negative, or 24:00:00 or more",
            )
            return text
        case _:
            return text.cast(arrow_type(kind))


def text_with_own_order(cells: pa.Array, warn: Warn) -> pa.Array:
    """For a type such as an enum or an IP address, which the database does not sort as text."""
    warn(Code.OWN_ORDER, "")
    return cells.cast(pa.string())


def decimals(text: pa.Array, least_scale: int = 0) -> pa.Array:
    """Uses the largest scale among the values. Raises `ArrowInvalid` if a digit would be lost."""
    point, length = pc.find_substring(text, "."), pc.binary_length(text)
    whole = pc.if_else(pc.less(point, 0), length, point)
    scale = max((pc.max(pc.subtract(length, whole)).as_py() or 0) - 1, least_scale)
    if (pc.max(whole).as_py() or 0) + scale > DECIMAL_DIGITS:
        # Recount without signs and leading zeros. This is slow, so it is done only when needed.
        digits = pc.binary_length(pc.replace_substring_regex(text, r"^-?0*|\..*", ""))
        if (pc.max(digits).as_py() or 0) + scale > DECIMAL_DIGITS:
            raise pa.ArrowInvalid("too many digits")
    return text.cast(arrow_type("decimal", scale))


def _without_exponents(text: pa.Array) -> pa.Array:
    """CockroachDB writes 0.0000001 as 1E-7."""
    characters = text.buffers()[-1]
    if characters is None or b"E" not in characters.to_pybytes():
        return text
    distinct = text.dictionary_encode()
    plain = [
        f"{Decimal(number):f}" if _WITH_EXPONENT.fullmatch(number) else number
        for number in distinct.dictionary.to_pylist()
    ]
    return pa.array(plain, pa.string()).take(distinct.indices)


def parse_datetimes(text: pa.Array, kind: ColumnType) -> pa.Array:
    """Raises `ArrowInvalid` unless each is in ISO form and in the years 1 to 9999."""
    parsed = text.cast(arrow_type(kind))
    try:
        pc.min_max(parsed if kind == "date" else parsed.view(arrow_type("timestamp"))).as_py()
    except (OverflowError, ValueError):  # the API has the same range of years as Python
        raise pa.ArrowInvalid("outside the calendar") from None
    return parsed


def _datetimes_or_null(text: pa.Array, kind: ColumnType, warn: Warn) -> pa.Array:
    with suppress(pa.ArrowInvalid):
        return parse_datetimes(text, kind)
    parse: Callable[[str], date] = {
        "date": date.fromisoformat,
        "timestamp": datetime.fromisoformat,
        "timestamptz": _instant,
    }[kind]
    distinct = text.dictionary_encode()
    parsed = [_or_none(parse, value) for value in distinct.dictionary.to_pylist()]
    if None in parsed:
        warn(
            Code.VALUES_LOST,
            "has null for dates that are zero, impossible or outside the years 1 to 9999. Make "
            "them null in the query, or cast the column to text",
        )
    return pa.array(parsed, arrow_type(kind)).take(distinct.indices)


def _instant(text: str) -> datetime:
    """An instant in year 1 or 9999 in UTC may be written in year 0 or 10000 in local time."""
    if text.startswith("10000-"):
        earlier = datetime.fromisoformat(f"{10_000 - _CALENDAR_CYCLE_YEARS}{text[5:]}")
        return earlier.astimezone(UTC) + _CALENDAR_CYCLE
    if text.startswith("0001-") and text.endswith(" BC"):  # the year 0
        later = datetime.fromisoformat(f"{_CALENDAR_CYCLE_YEARS:04}{text[4:-3]}")
        return later.astimezone(UTC) - _CALENDAR_CYCLE
    return datetime.fromisoformat(text).astimezone(UTC)


def _or_none(parse: Callable[[str], date], text: str) -> date | None:
    try:
        return parse(text)
    except (ValueError, OverflowError):
        return None


def times_of(texts: Sequence[str | None], kind: ColumnType, warn: Warn) -> pa.Array:
    """Parses ISO 8601. The column stays text if any value is finer than a microsecond."""
    values = pa.array(texts, pa.string())
    if pc.match_substring_regex(values, r"\.\d{6}0*[1-9]").true_count:
        warn(Code.FINE_TIMES, "is text, because it has digits finer than a microsecond")
        return pc.replace_substring(values, " ", "T")
    return from_text(pc.replace_substring_regex(values, r"(\.\d{6})0+", r"\1"), kind, warn)


def in_utc(clock: str, zone: tzinfo, warn: Warn) -> str:
    """Converts a local time in `zone` to UTC text, keeping every fractional digit."""
    fraction = _FRACTION.search(clock)
    try:
        moment = datetime.fromisoformat(_FRACTION.sub("", clock)).replace(tzinfo=zone)
        seconds = moment.astimezone(UTC).replace(tzinfo=None).isoformat()
    except (ValueError, OverflowError):  # outside the years 1 to 9999
        return f"{clock} {zone}"
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        warn(
            Code.TWO_READINGS,
            "has a local time that occurs twice, read as the first. Convert it to UTC in SQL",
        )
    return f"{seconds}{fraction[0] if fraction else ''}Z"
