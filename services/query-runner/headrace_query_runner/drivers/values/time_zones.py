"""Time zones as servers report them, and timestamps converted to a run's zone."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time, timezone, tzinfo
from typing import Any

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.query.zone_names import iana_name, zone_named
from headrace_shared.core.notices import Code, Notice
from headrace_shared.sql.binding.statements import Statement, Value

_OFFSET = re.compile(r"(?:Fixed/UTC)?([+-]\d\d:\d\d)(?::00)?")


def reported_zone(name: str) -> str:
    """Normalises a server's name for its zone to an IANA name or an offset, where possible."""
    offset = _OFFSET.fullmatch(name := name.strip())
    return offset[1] if offset else iana_name(name) or name


def host_zone(name: str) -> tzinfo:
    """`zone_named` for a name that came from a server, and so may be unknown."""
    with suppress(KeyError, ValueError, OSError):
        return zone_named(name)
    detail = f"The host's time zone, '{name}', is not an IANA name. Name one in `time_zone`."
    raise HostError("query_failed", detail)


def has_zone(value: object) -> bool:
    return isinstance(value, datetime) and value.tzinfo is not None


def to_aware(value: date, zone: tzinfo) -> datetime:
    """Takes a timestamp with no offset as local time in `zone`, and a date as its midnight."""
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def to_offset(value: Any, zone: tzinfo) -> Any:
    """Gives an aware timestamp the offset of `zone`, so that its date and hour are local."""
    if has_zone(value):
        with suppress(OverflowError):
            local = value.astimezone(zone)
            if not local.utcoffset().seconds % 60:  # SQL has no seconds in an offset
                return local.replace(tzinfo=timezone(local.utcoffset()), fold=0)
    return value


def to_local(value: Any, zone: tzinfo, *, clamp: bool = True) -> Any:
    """Turns an aware timestamp into naive local time, for a column type that has no zone."""
    if not has_zone(value):
        return value
    try:
        return value.astimezone(zone).replace(tzinfo=None)
    except OverflowError:  # the calendar's first or last day, which stands for "no limit"
        if not clamp:  # as written, so that it still equals a stored `9999-12-31 23:59:59`
            return value.replace(tzinfo=None)
        return datetime.min if value.year == 1 else datetime.max  # noqa: DTZ901


def with_local_times(statement: Statement, zone: tzinfo) -> Statement:
    """For a database that has no literal for a timestamp with an offset."""
    values = (replace(v, value=to_local(v.value, zone, clamp=False)) for v in statement.values)
    return replace(statement, values=tuple(values))


def with_offsets(values: Mapping[str, Value], zone: str | None) -> Mapping[str, Value]:
    """For an API that learns the zone only from each timestamp's offset. A date stays a date."""

    def convert(value: object) -> object:
        if isinstance(value, tuple):
            return tuple(map(convert, value))
        return to_aware(value, zone_named(zone)) if zone and isinstance(value, datetime) else value

    return {name: Value(each.type, convert(each.value)) for name, each in values.items()}


def host_clock_notices(functions: str, outline: str, zone: str | None, own: str) -> list[Notice]:
    """For a system whose sessions have no zone, where `now` is always in the host's `own` zone.

    Gives a notice if the query matches the pattern `functions`, and the run's `zone` differs.
    """
    found = re.search(rf"(?<![\w.@#])(?:{functions})\b", outline, re.IGNORECASE)
    if not (zone and found):
        return []
    now = datetime.now(UTC)
    if now.astimezone(host_zone(zone)).utcoffset() == now.astimezone(host_zone(own)).utcoffset():
        return []
    text = (
        f"`{found[0]}` uses the host's time zone, {own}, and not {zone}: a session there cannot "
        "have its own. Use a parameter, such as one with the default `now` or `today`."
    )
    return [Notice(Code.TIME_ZONES_DIFFER, text)]
