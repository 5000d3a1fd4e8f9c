"""One canonical name for each time zone, so that the zones of different hosts can be compared."""

import functools
from datetime import UTC, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

_UTC = {"utc", "uct", "gmt", "gmt0", "gmt+0", "gmt-0", "greenwich", "universal", "zulu"}
_MACHINE_SPECIFIC = {"localtime", "posixrules", "Factory"}


def iana_name(name: str) -> str | None:
    """None if it is not an IANA name, such as `SYSTEM` or POSIX's `UTC+3`."""
    lowered = name.lower().removeprefix("posix/")
    return "UTC" if lowered.removeprefix("etc/") in _UTC else _names().get(lowered)


def zone_name(name: str, current_offset: timedelta) -> str:
    """The IANA name if there is one, and otherwise the offset."""
    return iana_name(name) or (offset_text(current_offset) if current_offset else "UTC")


def offset_text(offset: timedelta) -> str:
    hours, minutes = divmod(abs(round(offset.total_seconds() / 60)), 60)
    return f"{'-' if offset < timedelta() else '+'}{hours:02}:{minutes:02}"


def is_offset(name: str) -> bool:
    return name.startswith(("+", "-"))


def is_utc(name: str) -> bool:
    return iana_name(name) == "UTC"


def zone_named(name: str | None) -> tzinfo:
    """Takes an IANA name, an offset such as `+09:00`, or None for UTC."""
    if name and is_offset(name):
        return timezone(time.fromisoformat(f"00:00{name}").utcoffset() or timedelta())
    return UTC if name is None else ZoneInfo(name)


@functools.cache
def _names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - _MACHINE_SPECIFIC}
