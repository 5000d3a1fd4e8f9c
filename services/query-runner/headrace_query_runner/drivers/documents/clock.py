"""What a date or a timestamp with no offset means in a run's time zone."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

from headrace_query_runner.query.statements import Value

_UTC_NAMES = ("UTC", "Etc/UTC", "GMT", "Etc/GMT")


def instant_of(given: date, zone: str | None) -> datetime:
    """A date is its midnight. With no zone, the clock is UTC's."""
    moment = given if isinstance(given, datetime) else datetime.combine(given, time())
    return moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone) if zone else UTC)


def with_offsets(values: Mapping[str, Value], zone: str | None) -> Mapping[str, Value]:
    """For a server that cannot be told the zone in another way. A date stays a date."""

    def placed(value: object) -> object:
        if isinstance(value, tuple):
            return tuple(map(placed, value))
        return instant_of(value, zone) if zone and isinstance(value, datetime) else value

    return {name: Value(each.type, placed(each.value)) for name, each in values.items()}


def other_than_utc(zone: str | None) -> str | None:
    return None if zone in _UTC_NAMES else zone
