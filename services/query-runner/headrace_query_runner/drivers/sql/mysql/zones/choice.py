"""Chooses the time zone that a query runs in.

A server knows zones by name only once its time zone tables are loaded. Without them it can still
use its machine's zone, or a fixed offset. The offset gives the right answer unless the query needs
the zone's offset at other times of the year.
"""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta, timezone
from typing import Any, NamedTuple, TypeAlias
from zoneinfo import ZoneInfo

from headrace_query_runner.drivers.sql.mysql.zones import session_zone, uses
from headrace_query_runner.drivers.sql.mysql.zones.session_zone import UTC_SESSION, SessionZone
from headrace_query_runner.drivers.sql.mysql.zones.uses import ZoneUse
from headrace_query_runner.drivers.values.time_zones import with_local_times
from headrace_query_runner.query.zone_names import iana_name, is_offset, zone_name
from headrace_shared.core.notices import Code, Notice
from headrace_shared.sql.binding.statements import Statement, Value

RunQuery: TypeAlias = Callable[[Statement], Awaitable[list[tuple[Any, ...]]]]

_OWN_ZONE = "select @@time_zone, @@system_time_zone, timestampdiff(second, utc_timestamp(), now())"
# The limit overrides a server's own sql_select_limit.
_OBJECTS = """
select 'column', column_name, data_type from information_schema.columns
  where (table_schema = database() or table_schema in ({names})) and table_name in ({names})
union all select 'view', table_name, view_definition from information_schema.views
  where (table_schema = database() or table_schema in ({names})) and table_name in ({names})
union all select 'function', routine_name, '' from information_schema.routines
  where routine_name in ({names})
limit 1000000
"""
_MAX_VIEW_DEPTH = 8


class ZonedQuery(NamedTuple):
    zone: SessionZone
    statement: Statement
    """Its timestamp values are converted to the session's local time."""
    notices: list[Notice]


class ZoneChooser:
    """Serves one connection, on which `run_query` runs a query and gives its rows."""

    def __init__(self, run_query: RunQuery, time_zone: str | None) -> None:
        self._run_query = run_query
        self._time_zone = iana_name(time_zone or "UTC") or time_zone
        self._named: SessionZone | None = UTC_SESSION if self._time_zone == "UTC" else None
        self._is_looked_up = self._named is not None
        self._system: list[ZoneInfo] | None = None

    async def own(self) -> tuple[SessionZone, bool]:
        """The server's zone, and whether its rules are known or only its present offset."""
        ((setting, system, seconds),) = await self._run_query(Statement(_OWN_ZONE))
        # The system's zone is usually an abbreviation, and London's `GMT` holds only in winter.
        is_system = setting == "SYSTEM"
        name = iana_name(system if is_system and ("/" in system or system == "UTC") else setting)
        if name:
            return SessionZone(name, None, UTC if name == "UTC" else ZoneInfo(name)), True
        if is_system and (rules := await self._system_rules()):
            return SessionZone(rules.key, None, rules), True
        offset = timedelta(seconds=int(seconds))
        zone = SessionZone(zone_name(setting, offset), None, timezone(offset))
        return zone, is_offset(setting)

    async def for_query(self, statement: Statement, now: datetime) -> ZonedQuery:
        if self._time_zone == "local":
            zone, is_known = await self.own()
            if not is_known:
                cause, advice = "The server's time zone has no IANA name", "Name one in `time_zone`"
                return await self._at_present_offset(statement, zone, now, cause, advice)
        elif named := await self._named_zone():
            zone = named
        else:
            rules = ZoneInfo(str(self._time_zone))
            cause = f"The server has no time zone table for {rules}"
            advice = "Load its time zone tables, or set `time_zone` to UTC"
            zone = SessionZone(rules.key, None, rules)
            return await self._at_present_offset(statement, zone, now, cause, advice)
        if any(
            session_zone.is_in_fold(at, zone.clock) for at in session_zone.instants_of(statement)
        ):
            cause = f"A parameter is a local time that occurs twice in {zone.name}"
            advice = "Set `time_zone` to UTC"
            return await self._at_present_offset(statement, zone, now, cause, advice)
        return ZonedQuery(zone, with_local_times(statement, zone.clock), [])

    async def at_one_offset(
        self, statement: Statement, zone: SessionZone, now: datetime
    ) -> ZonedQuery | None:
        """At a fixed offset no local time is ambiguous. None if the query needs the real zone."""
        zoned = await self._at_present_offset(statement, zone, now, "", "")
        return None if zoned.notices else zoned

    async def _named_zone(self) -> SessionZone | None:
        if not self._is_looked_up:
            self._named = await self._find(ZoneInfo(str(self._time_zone)))
            self._is_looked_up = True
        return self._named

    async def _find(self, rules: ZoneInfo) -> SessionZone | None:
        changes = await asyncio.to_thread(session_zone.changes_of, rules)
        fixed = (
            None if changes else session_zone.at_present_offset(rules.key, rules, datetime.now(UTC))
        )
        converts = f"select convert_tz('2001-01-01 00:00:00', '+00:00', '{rules}') is not null"
        if await self._is_true(converts):
            return SessionZone(rules.key, rules.key, fixed.clock if fixed else rules)
        return fixed or await self._if_own_clock(rules)

    async def _if_own_clock(self, rules: ZoneInfo) -> SessionZone | None:
        is_own = await self._is_true(await asyncio.to_thread(session_zone.same_clock_sql, rules))
        return SessionZone(rules.key, None, rules) if is_own else None

    async def _system_rules(self) -> ZoneInfo | None:
        if self._system is None:
            (readings,) = await self._run_query(Statement(session_zone.LOCAL_TIMES_SQL))
            alike = await asyncio.to_thread(session_zone.zones_matching, readings)
            self._system = [rules for rules in alike if await self._if_own_clock(rules)]
        return next(iter(self._system), None)

    async def _is_true(self, sql: str) -> bool:
        return await self._run_query(Statement(sql)) == [(1,)]

    async def _at_present_offset(
        self, statement: Statement, wanted: SessionZone, now: datetime, cause: str, advice: str
    ) -> ZonedQuery:
        zone = session_zone.at_present_offset(wanted.name, wanted.clock, now)
        use = await self._use(statement)
        written = session_zone.for_fixed_offset(
            statement, wanted.clock, zone.clock, use.beside_timestamps
        )
        if wanted.has_one_offset and (use.beside_timestamps or session_zone.instants_of(statement)):
            use.cause = use.cause or "a parameter"  # its offset is not known
        text = (
            f"{cause}, so the query ran at the offset {zone.setting}. That may be wrong for "
            f"{use.cause}. {advice}."
        )
        return ZonedQuery(
            zone, written, [Notice(Code.TIME_ZONES_DIFFER, text)] if use.cause else []
        )

    async def _use(self, statement: Statement, depth: int = 0) -> ZoneUse:
        query = await asyncio.to_thread(uses.parsed, statement)
        if query is None or depth > _MAX_VIEW_DEPTH:
            return ZoneUse("the query")
        objects = []
        if names := tuple(Value("text", name) for name in uses.names_in(query)):
            listing = _OBJECTS.format(names=", ".join("?" * len(names)))
            objects = await self._run_query(Statement(listing, names * _OBJECTS.count("{names}")))
        columns = [(name, detail) for kind, name, detail in objects if kind == "column"]
        values = [each.value for each in statement.values]
        use = await asyncio.to_thread(uses.zone_use, query, values, columns)
        for kind, name, definition in (each for each in objects if each[0] != "column"):
            inner = await self._use(Statement(definition), depth + 1) if definition else None
            use.reads_present |= inner is None or inner.reads_present
            if inner is None or inner.cause:
                use.cause = use.cause or f"the {kind} `{name}`"
        return use


class ServerZoneChooser(ZoneChooser):
    """For a server whose sessions cannot leave its zone."""

    def __init__(self, run_query: RunQuery, time_zone: str | None) -> None:
        super().__init__(run_query, time_zone)
        self._is_named = time_zone is not None
        self._named, self._is_looked_up = None, False

    async def for_query(self, statement: Statement, now: datetime) -> ZonedQuery:
        if self._time_zone == "local" or not self._is_named:
            own, _ = await self.own()
            return ZonedQuery(
                own, with_local_times(statement, own.clock if self._is_named else UTC), []
            )
        rules = ZoneInfo(str(self._time_zone))
        written = with_local_times(statement, rules)
        if zone := await self._named_zone():
            return ZonedQuery(zone, written, [])
        (own, _), use = await self.own(), await self._use(statement)
        text = (
            f"The server runs every query in its own time zone, {own.name}, and not in {rules}. "
            "Set `time_zone` to local on the connection."
        )
        depends = use.cause or use.reads_present or use.beside_timestamps
        return ZonedQuery(own, written, [Notice(Code.TIME_ZONES_DIFFER, text)] if depends else [])

    async def at_one_offset(self, statement: Statement, zone: SessionZone, now: datetime) -> None:
        return None

    async def _find(self, rules: ZoneInfo) -> SessionZone | None:
        return await self._if_own_clock(rules)
