"""Parses ISO 8601 text as dates and times. An invalid date becomes null."""

from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.models.results import ColumnType
from headrace_shared.rows import arrow_type
from headrace_shared.rows.strings import matching, only_where

_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,6})?)?"
_OFFSET = r"(?:Z|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)"
_TIMESTAMP, _INSTANT = arrow_type("timestamp"), arrow_type("timestamptz")


def parse(text: pa.ChunkedArray, to: ColumnType, time_zone: str) -> pa.ChunkedArray:
    """Text with an offset is an instant. Other text is local time in `time_zone`."""
    text = pc.replace_substring_regex(text, r"(\.\d{6})0+([Z+-]|$)", r"\1\2")
    if to == "time":
        text = pc.replace_substring_regex(text, rf"^({_TIME})$", r"2000-01-01T\1")
    text = only_where(_starts_with_a_real_day(text), text)
    naive = matching(text, rf"{_DATE}(?:[T ]{_TIME})?").cast(_TIMESTAMP)
    instants = matching(text, rf"{_DATE}[T ]{_TIME}{_OFFSET}").cast(_INSTANT)
    if to == "timestamptz":
        is_day = pc.equal(pc.binary_length(text), len("2000-01-01"))
        return _within_calendar(pc.coalesce(instants, _instants(naive, is_day, time_zone)))
    local = pc.local_timestamp(instants.cast(pa.timestamp("us", time_zone)))
    return _within_calendar(pc.coalesce(naive, local)).cast(arrow_type(to))


def _starts_with_a_real_day(text: pa.ChunkedArray) -> pa.ChunkedArray:
    day = matching(pc.utf8_slice_codeunits(text, 0, len("2000-01-01")), _DATE)
    parsed = pc.strptime(day, "%Y-%m-%d", "s", error_is_null=True)
    # Some C libraries read 30 February as a day in March.
    return pc.equal(parsed.cast(pa.date32()).cast(pa.string()), day)


def _instants(naive: pa.ChunkedArray, is_day: pa.ChunkedArray, time_zone: str) -> pa.ChunkedArray:
    """A local time that daylight saving skips or repeats is null. A date gets its first instant."""
    first = pc.assume_timezone(naive, time_zone, ambiguous="earliest", nonexistent="latest")
    other = pc.assume_timezone(naive, time_zone, ambiguous="latest", nonexistent="earliest")
    return only_where(pc.or_(is_day, pc.equal(first, other)), first).cast(_INSTANT)


def _within_calendar(stamps: pa.ChunkedArray) -> pa.ChunkedArray:
    first, last = (pa.scalar(end, stamps.type) for end in (datetime.min, datetime.max))  # noqa: DTZ901
    return only_where(pc.and_(pc.greater_equal(stamps, first), pc.less_equal(stamps, last)), stamps)
