"""A session's time zone: its name as a server gives it, and bound timestamps on its clock."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.query.zone_names import iana_name

_OFFSET = re.compile(r"(?:Fixed/UTC)?([+-]\d\d:\d\d)(?::00)?")


def reported_zone(given: str) -> str:
    """The IANA name, which some servers give in capitals, or the offset. Any other is kept."""
    offset = _OFFSET.fullmatch(given := given.strip())
    return offset[1] if offset else iana_name(given) or given


def is_offset(name: str) -> bool:
    return name.startswith(("+", "-"))


def zone_named(name: str) -> tzinfo:
    with suppress(KeyError, ValueError, OSError):
        if is_offset(name):
            return timezone(time.fromisoformat(f"00:00{name}").utcoffset() or timedelta())
        return ZoneInfo(name)
    cure = f"The host's time zone, '{name}', is not an IANA name. Name one in `time_zone`."
    raise HostError("query_failed", cure)


def has_zone(value: object) -> bool:
    return isinstance(value, datetime) and value.tzinfo is not None


def in_zone(value: Any, zone: tzinfo) -> Any:
    """An instant with the zone's offset, so that its date and its clock are the zone's."""
    if has_zone(value):
        with suppress(OverflowError):
            moved = value.astimezone(zone)
            if not moved.utcoffset().seconds % 60:  # SQL has no seconds in an offset
                return moved.replace(tzinfo=timezone(moved.utcoffset()), fold=0)
    return value


def as_instant(moment: datetime, zone: tzinfo) -> datetime:
    """One with no offset is a reading of the zone's clock."""
    instant: datetime = in_zone(moment if moment.tzinfo else moment.replace(tzinfo=zone), zone)
    return instant


def on_clock(value: Any, zone: tzinfo) -> Any:
    """An instant as the zone's clock shows it, for a type that has no zone."""
    if not has_zone(value):
        return value
    try:
        return value.astimezone(zone).replace(tzinfo=None)
    except OverflowError:
        return datetime.min if value.year == 1 else datetime.max  # noqa: DTZ901
