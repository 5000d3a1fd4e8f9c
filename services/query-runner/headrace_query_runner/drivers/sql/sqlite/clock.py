"""SQLite has no time zone to set: its date functions keep to UTC, and its values have no zone."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from headrace_query_runner.query.dialects import SQLITE
from headrace_query_runner.query.statements import Statement, Value
from headrace_query_runner.query.zone_names import iana_name
from headrace_shared.core.notices import Code, Notice

_CLOCK_CALL = re.compile(
    r"\bcurrent_(?:date|time|timestamp)\b|\b(?:date|time|datetime|julianday)\s*\(\s*\)",
    re.IGNORECASE,
)
_DATE_FUNCTION = re.compile(
    r"\b(?:date|time|datetime|julianday|strftime|timediff)\s*\(", re.IGNORECASE
)
_CLOCK_WORDS = {"'now'", "'localtime'", "'utc'", "'unixepoch'", "'auto'"}


def on_clock(statement: Statement, time_zone: str | None) -> Statement:
    """Each instant as a reading of the clock that the file's timestamps are taken to be on."""
    clock = ZoneInfo(time_zone) if time_zone else UTC

    def reading(bound: Value) -> Value:
        if isinstance(bound.value, datetime) and bound.value.tzinfo:
            with suppress(OverflowError):  # the calendar's first or last day stands for "no end"
                return replace(bound, value=bound.value.astimezone(clock))
        return bound

    return replace(statement, values=tuple(map(reading, statement.values)))


def clock_notices(sql: str, time_zone: str | None) -> list[Notice]:
    if time_zone is None or iana_name(time_zone) == "UTC":
        return []
    outline = SQLITE.syntax.outline(sql)
    uses = _CLOCK_CALL.findall(outline)
    if _DATE_FUNCTION.search(outline):
        pieces = SQLITE.syntax.scan(sql)
        uses += [text for kind, text in pieces if kind == "string" and text.lower() in _CLOCK_WORDS]
    text = (
        f"SQLite cannot work out {', '.join(dict.fromkeys(uses))} in {time_zone}. Use a parameter "
        "such as `now` or `today` in its place, or set `time_zone` to UTC."
    )
    return [Notice(Code.TIME_ZONES_DIFFER, text)] if uses else []
