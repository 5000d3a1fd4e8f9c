"""A MySQL session's time zone, and bound timestamps converted to its local time."""

import functools
from bisect import bisect_left
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from importlib import resources
from itertools import pairwise
from zoneinfo import ZoneInfo

from headrace_query_runner.drivers.values.time_zones import to_aware, to_local
from headrace_query_runner.query.zone_names import offset_text
from headrace_shared.sql.binding.statements import Statement, Value

_LAST_TIMESTAMP = 2**31 - 1
_WEEK_SECONDS = 7 * 86_400
_TWICE_A_YEAR = range(_WEEK_SECONDS, _LAST_TIMESTAMP, 26 * _WEEK_SECONDS)
LOCAL_TIMES_SQL = "select " + ", ".join(f"from_unixtime({at})" for at in _TWICE_A_YEAR)


@dataclass(frozen=True)
class SessionZone:
    name: str
    """The name that the run reports."""
    setting: str | None
    """What `time_zone` is set to. None leaves the server's own."""
    clock: tzinfo

    @property
    def has_one_offset(self) -> bool:
        return isinstance(self.clock, timezone)


UTC_SESSION = SessionZone("UTC", "+00:00", UTC)


def at_present_offset(name: str, zone: tzinfo, now: datetime) -> SessionZone:
    offset = _offset_at(zone, now.timestamp())
    return SessionZone(name, offset_text(offset), timezone(offset))


@functools.cache
def changes_of(zone: ZoneInfo) -> tuple[int, ...]:
    """The second at which each new offset starts, in the years that a TIMESTAMP can hold."""

    def change_in(seconds: range) -> int:
        before = _offset_at(zone, seconds[0])
        return seconds[bisect_left(seconds, True, key=lambda at: _offset_at(zone, at) != before)]

    weeks = [(at, _offset_at(zone, at)) for at in range(0, _LAST_TIMESTAMP, _WEEK_SECONDS)]
    return tuple(
        change_in(range(start, end + 1))
        for (start, before), (end, after) in pairwise(weeks)
        if before != after
    )


@functools.cache
def same_clock_sql(zone: ZoneInfo) -> str:
    """SQL that compares the session with `zone` around each transition, and twice a year."""
    around_changes = [at + step for at in changes_of(zone) for step in (-1, 0)]
    moments = [*around_changes, *_TWICE_A_YEAR]
    checks = (f"from_unixtime({at}) = '{datetime.fromtimestamp(at, zone):%F %T}'" for at in moments)
    return f"select {' and '.join(checks)} as is_same"


def zones_matching(readings: Sequence[datetime]) -> list[ZoneInfo]:
    """The zones that agree with the row of `LOCAL_TIMES_SQL`."""
    table = resources.files("tzdata").joinpath("zoneinfo", "zone1970.tab").read_text("utf-8")
    zones = (ZoneInfo(line.split("\t")[2]) for line in table.splitlines() if line[:1] != "#")
    instants = [datetime.fromtimestamp(at, UTC) for at in _TWICE_A_YEAR]
    return [
        zone
        for zone in zones
        if all(to_local(at, zone) == read for at, read in zip(instants, readings, strict=True))
    ]


def instants_of(statement: Statement) -> list[datetime]:
    values = (each.value for each in statement.values)
    return [value for value in values if isinstance(value, datetime) and value.tzinfo]


def is_in_fold(instant: datetime, clock: tzinfo) -> bool:
    """Whether the instant's local time occurs twice, as when daylight saving ends."""
    reading: datetime = to_local(instant, clock).replace(tzinfo=clock)
    return reading.replace(fold=0).utcoffset() != reading.replace(fold=1).utcoffset()


def for_fixed_offset(
    statement: Statement, zone: tzinfo, session: tzinfo, beside_timestamps: Container[int]
) -> Statement:
    """Converts values compared with a TIMESTAMP to the session's offset, and others to `zone`."""

    def written(position: int, bound: Value) -> Value:
        value = bound.value
        if position in beside_timestamps and isinstance(value, date):
            return Value("timestamp", to_local(to_aware(value, zone), session, clamp=False))
        return replace(bound, value=to_local(value, zone, clamp=False))

    return Statement(statement.query, tuple(written(*each) for each in enumerate(statement.values)))


def _offset_at(zone: tzinfo, epoch_seconds: float) -> timedelta:
    return datetime.fromtimestamp(epoch_seconds, zone).utcoffset() or timedelta()
