"""Dates, times and timestamps of any unit, as the canonical ones."""

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.core.notices import Code, Warn
from headrace_shared.rows.convert.intervals import TICKS_PER_SECOND
from headrace_shared.rows.encode.text import as_text
from headrace_shared.rows.infinity import keeping_infinity, ticks_of
from headrace_shared.rows.strings import concatenate
from headrace_shared.rows.types import arrow_type

_DAY_SECONDS = 86_400
# 0001-01-01 and 9999-12-31, in days from 1970: the years that every client can parse.
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896
_MOST_TICKS = 2**63 - 1


def canonical_dates(dates: pa.Array, warn: Warn) -> pa.Array:
    per_day = 1 if dates.type == pa.date32() else _DAY_SECONDS * 1000
    return keeping_infinity(
        dates, lambda finite: _within_calendar(finite, per_day, warn).cast(pa.date32(), safe=False)
    )


def canonical_timestamps(stamps: pa.Array, warn: Warn) -> pa.Array:
    return keeping_infinity(stamps, lambda finite: _finite_timestamps(finite, warn))


def _finite_timestamps(stamps: pa.Array, warn: Warn) -> pa.Array:
    unit, zoned = stamps.type.unit, stamps.type.tz is not None
    stamps = _within_calendar(stamps, _DAY_SECONDS * TICKS_PER_SECOND[unit], warn)
    try:
        return stamps.cast(arrow_type("timestamptz" if zoned else "timestamp"))
    except pa.ArrowInvalid:
        warn(Code.FINE_TIMES, "is text, because a timestamp would lose its nanoseconds")
        text = stamps.view(pa.timestamp(unit)).cast(pa.string())
        return concatenate(pc.replace_substring(text, " ", "T"), "Z" if zoned else "")


def canonical_times(times: pa.Array, warn: Warn) -> pa.Array:
    end_of_day = pc.equal(ticks_of(times), _DAY_SECONDS * TICKS_PER_SECOND[times.type.unit])
    try:
        converted = times.cast(arrow_type("time"))
    except pa.ArrowInvalid:
        warn(Code.FINE_TIMES, "is text, because a time would lose its nanoseconds")
        return pc.if_else(end_of_day, "24:00:00", times.cast(pa.string()))
    if end_of_day.true_count:
        warn(Code.KEPT_AS_TEXT, "is text, because it holds 24:00:00")
        return pc.if_else(end_of_day, "24:00:00", as_text(converted))
    return converted


def fits_calendar(ticks: pa.Array, ticks_per_day: int) -> bool:
    """Whether all of these ticks from 1970 are in the years 1 to 9999."""
    first, last = _calendar_ticks(ticks_per_day)
    extremes = pc.min_max(ticks).as_py()
    return extremes["min"] is None or bool(first <= extremes["min"] <= extremes["max"] <= last)


def _calendar_ticks(ticks_per_day: int) -> tuple[int, int]:
    first = max(_FIRST_DAY * ticks_per_day, -_MOST_TICKS)
    return first, min((_LAST_DAY + 1) * ticks_per_day, _MOST_TICKS) - 1


def _within_calendar(values: pa.Array, ticks_per_day: int, warn: Warn) -> pa.Array:
    ticks = ticks_of(values)
    if fits_calendar(ticks, ticks_per_day):
        return values
    first, last = _calendar_ticks(ticks_per_day)
    outside = pc.or_(pc.less(ticks, first), pc.greater(ticks, last))
    warn(
        Code.VALUES_LOST, f"has null for {outside.true_count} value(s) outside the years 1 to 9999"
    )
    return pc.if_else(outside, None, values)
