"""Intervals and durations as ISO 8601 text, with a sign on each part as PostgreSQL writes them."""

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.rows.strings import concatenate

TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def interval_text(intervals: pa.Array) -> pa.Array:
    """Months, days and time stay apart: one month is not thirty days."""
    # Arrow has no kernel for the fields of an interval, so read them from its 16 bytes.
    packed = intervals.view(pa.binary(16))
    months = pc.binary_slice(packed, 0, 4).view(pa.int32())
    days = pc.binary_slice(packed, 4, 8).view(pa.int32())
    nanoseconds = pc.binary_slice(packed, 8, 16).view(pa.int64())
    years, months = _divide(months, 12)
    calendar = concatenate(_part(years, "Y"), _part(months, "M"), _part(days, "D"))
    return _joined(calendar, _clock(nanoseconds, "ns"))


def duration_text(durations: pa.Array) -> pa.Array:
    return _joined("", _clock(durations.view(pa.int64()), durations.type.unit))


def iso_interval(months: int = 0, days: int = 0, nanoseconds: int = 0) -> str:
    """One value as `interval_text` writes it, which may be too long for Arrow's type."""

    def parts(whole: int, *amounts: tuple[object, str]) -> str:
        return "".join(f"{'-' * (whole < 0)}{amount}{unit}" for amount, unit in amounts if amount)

    years, odd_months = divmod(abs(months), 12)
    minutes, rest = divmod(abs(nanoseconds), 60 * 10**9)
    seconds = f"{rest // 10**9}.{rest % 10**9:09}".rstrip("0").rstrip(".") if rest else ""
    calendar = parts(months, (years, "Y"), (odd_months, "M")) + parts(days, (abs(days), "D"))
    clock = parts(nanoseconds, (minutes // 60, "H"), (minutes % 60, "M"), (seconds, "S"))
    return f"P{calendar}{'T' * bool(clock)}{clock}" if calendar or clock else "PT0S"


def _joined(calendar: pa.Array | str, clock: pa.Array) -> pa.Array:
    text = concatenate("P", calendar, pc.if_else(pc.equal(clock, ""), "", "T"), clock)
    return pc.if_else(pc.equal(text, "P"), "PT0S", text)


def _clock(ticks: pa.Array, unit: str) -> pa.Array:
    per_second = TICKS_PER_SECOND[unit]
    hours, rest = _divide(ticks, 3600 * per_second)
    minutes, rest = _divide(rest, 60 * per_second)
    seconds, fraction = _divide(pc.abs(rest), per_second)
    places = pc.ascii_lpad(fraction.cast(pa.string()), len(str(per_second)) - 1, "0")
    decimals = pc.ascii_rtrim(pc.ascii_rtrim(concatenate(".", places), "0"), ".")
    sign = pc.if_else(pc.less(rest, 0), "-", "")
    last = concatenate(sign, seconds.cast(pa.string()), decimals, "S")
    return concatenate(
        _part(hours, "H"), _part(minutes, "M"), pc.if_else(pc.equal(rest, 0), "", last)
    )


def _divide(amounts: pa.Array, divisor: int) -> tuple[pa.Array, pa.Array]:
    quotients = pc.divide(amounts, divisor)
    return quotients, pc.subtract(amounts, pc.multiply(quotients, divisor))


def _part(amounts: pa.Array, letter: str) -> pa.Array:
    return pc.if_else(pc.equal(amounts, 0), "", concatenate(amounts.cast(pa.string()), letter))
