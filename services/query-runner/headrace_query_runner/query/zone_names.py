"""One spelling for each time zone that a server reports, so that hosts can be compared."""

import functools
from datetime import timedelta
from zoneinfo import available_timezones

_UTC = {"utc", "uct", "gmt", "gmt0", "gmt+0", "gmt-0", "greenwich", "universal", "zulu"}
_ONLY_ON_ONE_MACHINE = {"localtime", "posixrules", "Factory"}


def iana_name(spelling: str) -> str | None:
    """None for what is no IANA name, such as `SYSTEM` or POSIX's `UTC+3`."""
    lowered = spelling.lower().removeprefix("posix/")
    return "UTC" if lowered.removeprefix("etc/") in _UTC else _names().get(lowered)


def zone_name(spelling: str, present_offset: timedelta) -> str:
    return iana_name(spelling) or (offset_text(present_offset) if present_offset else "UTC")


def offset_text(offset: timedelta) -> str:
    hours, minutes = divmod(abs(round(offset.total_seconds() / 60)), 60)
    return f"{'-' if offset < timedelta() else '+'}{hours:02}:{minutes:02}"


@functools.cache
def _names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - _ONLY_ON_ONE_MACHINE}
