"""Dates and times that a server sends as text, which may have more digits than Python keeps."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo

import pyarrow as pa
import pyarrow.compute as pc

from headrace_query_runner.drivers.values.text_values import from_text
from headrace_shared.core.notices import Code, Warn
from headrace_shared.models.results import ColumnType

_FRACTION = re.compile(r"\.\d+")


def times_of(texts: Sequence[str | None], kind: ColumnType, warn: Warn) -> pa.Array:
    """From ISO 8601. Where a digit past the microseconds is not zero, the column stays text."""
    values = pa.array(texts, pa.string())
    if pc.match_substring_regex(values, r"\.\d{6}0*[1-9]").true_count:
        warn(Code.FINE_TIMES, "is text, because it has digits finer than a microsecond")
        return pc.replace_substring(values, " ", "T")
    return from_text(pc.replace_substring_regex(values, r"(\.\d{6})0+", r"\1"), kind, warn)


def in_utc(clock: str, zone: tzinfo, warn: Warn) -> str:
    """A reading of the zone's clock as the instant's text, with all its digits."""
    fraction = _FRACTION.search(clock)
    try:
        moment = datetime.fromisoformat(_FRACTION.sub("", clock)).replace(tzinfo=zone)
        seconds = moment.astimezone(UTC).replace(tzinfo=None).isoformat()
    except (ValueError, OverflowError):  # a year that the API has no room for
        return f"{clock} {zone}"
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        warn(
            Code.TWO_READINGS,
            "has a local time that occurs twice, read as the first. Convert it to UTC in SQL",
        )
    return f"{seconds}{fraction[0] if fraction else ''}Z"
