"""Whether an answer depends on a time zone, for a run whose hosts are not all in one."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

from headrace_query_runner.query.zone_names import iana_name
from headrace_shared.core.notices import Code, Notice, name_hosts
from headrace_shared.models.results import Column
from headrace_shared.models.runs import HostOutcome, RunRecord
from headrace_shared.models.sources.parameters import placeholder_names
from headrace_shared.models.sources.source import Source
from headrace_shared.models.sources.steps import Cast, Derive, FillNulls, ParseDate, Rename
from headrace_shared.rows.conditions import HAS_OFFSET
from headrace_shared.sql.analysis.columns import computes_from
from headrace_shared.sql.analysis.parsed import ParsedSql
from headrace_shared.sql.binding.dialects import DUCKDB
from headrace_shared.sql.binding.placeholders import resolved
from headrace_shared.sql.binding.statements import Statement, Value
from headrace_shared.steps.filters import operands_of
from headrace_shared.steps.sql import bound

ValuesIn: TypeAlias = Callable[[str], Mapping[str, Value]]
"""A run's values, with relative dates resolved in a time zone."""

NAME_A_ZONE = (
    "So dates and times do not mean the same everywhere. Name a `time_zone` in the run or the "
    "connection, or give the connection `local` to keep each host's own."
)
_STEPS_IN_UTC = (
    "The steps see all hosts' rows at once, and read dates and times in UTC. Move that part into "
    "the query, or name one `time_zone`."
)
JOIN_IN_UTC = (
    "The join sees all inputs' rows at once, and reads dates and times in UTC. Move that part "
    "into the inputs, or name one `time_zone` in the run."
)
_ZONES_NAMED = 5
_TEMPORAL = {"date", "time", "timestamp", "timestamptz"}
_CLOCK = r"""
    \b(?:current_(?:date|time|timestamp)|localtime(?:stamp)?|sys(?:date|timestamp))\b
    | \b(?:now|today|cur(?:date|time)|getdate|\w+_timestamp|from_unixtime|timeofday)\s*\(
"""
# A function or a type of dates and times, or a literal that holds one. Not a column named `date`.
_DATES = r"""
    \b(?:date\w*|time\w*|\w+_(?:date|time|datetime)|extract|age|to_char|strftime
        |(?:to|toStartOf)?(?:year|quarter|month|week|day|hour|minute)(?:of\w+|name|day|week)?
      )\s*\(
    | (?:::|\bcast\s*\(.{0,200}?\bas\s)\s*(?:date|time)\w*
    | \binterval\b | \bat\s+time\s+zone\b
    | '\s*(?:\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d\b
        |(?:19|20)\d\d[01]\d[0-3]\d\b|\d\d?:\d\d|(?:now|today|yesterday|tomorrow)'
        |(?:\d{1,4}[- ]?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[-., ]+\d)
"""
_FLAGS = re.IGNORECASE | re.VERBOSE | re.DOTALL
_READS_CLOCK = re.compile(_CLOCK, _FLAGS)
_MENTIONS_TIME = re.compile(f"{_CLOCK}|{_DATES}", _FLAGS)
_HAS_OFFSET = re.compile(HAS_OFFSET)


def time_zone_of_steps(
    chosen: str | None,
    source: Source,
    statements: Sequence[Statement],
    values_in: ValuesIn,
    run: RunRecord,
) -> tuple[str | None, list[Notice]]:
    """None if the hosts that answered share no zone, with a notice if that affects the result."""
    if chosen not in (None, "local"):
        return chosen, []
    by_zone = hosts_by_zone(run.hosts)
    if chosen is None:
        matters = len(by_zone) > 1 and any(
            involves_time(s, run.fetched_columns) for s in statements
        )
        return None, [zones_differ(by_zone, NAME_A_ZONE)] if matters else []
    if (zone := only_zone(by_zone)) or not by_zone:
        return zone, []
    return None, utc_notices(source, by_zone, values_in, run.fetched_columns, _STEPS_IN_UTC)


def only_zone(zones: Collection[str]) -> str | None:
    """None unless there is just one, and DuckDB knows its name."""
    return next(iter(zones)) if len(zones) == 1 and all(map(iana_name, zones)) else None


def utc_notices(
    source: Source,
    by_zone: Mapping[str, Sequence[str]],
    values_in: ValuesIn,
    fetched: Sequence[Column],
    consequence: str,
) -> list[Notice]:
    """A notice if it matters that the steps run in UTC, and not in the hosts' zones."""
    matters = _steps_need_a_zone(source, list(map(values_in, ["UTC", *by_zone])), fetched)
    return [zones_differ(by_zone, consequence)] if matters else []


def shared_time_zone(chosen: str | None, hosts: Iterable[HostOutcome]) -> str | None:
    """The one named zone that the query ran in on every host, if there is one."""
    return only_zone(hosts_by_zone(hosts)) if chosen in (None, "local") else chosen


def hosts_by_zone(hosts: Iterable[HostOutcome]) -> dict[str, list[str]]:
    """Only the hosts that answered and reported a zone."""
    by_zone: dict[str, list[str]] = {}
    for host in hosts:
        if host.time_zone and not host.error:
            by_zone.setdefault(host.time_zone, []).append(host.host)
    return by_zone


def involves_time(statement: Statement, columns: Sequence[Column] = ()) -> bool:
    """Judged by its text, values and result columns. It misses a comparison of two columns."""
    if not _TEMPORAL.isdisjoint([*(v.type for v in statement.values), *(c.type for c in columns)]):
        return True
    texts = (f"'{each.value}'" for each in statement.values if isinstance(each.value, str))
    return any(map(_MENTIONS_TIME.search, (_without_comments(str(statement.query)), *texts)))


def _steps_need_a_zone(
    source: Source, values_by_zone: Sequence[Mapping[str, Value]], fetched: Sequence[Column]
) -> bool:
    """`values_by_zone` has the run's values as resolved in each of the hosts' zones."""
    values = values_by_zone[0]
    steps = source.model_dump(mode="json", include={"normalise", "filters", "summarise"})
    join = str(source.query) if source.inputs else None
    for name in placeholder_names([steps, join]):
        if len({each.get(name) for each in values_by_zone}) > 1:
            return True
    casts = [step for step in source.normalise if isinstance(step, Cast)]
    instants = _instant_columns(source, fetched)
    sql = [f"select (\n{s.expression}\n)" for s in source.normalise if isinstance(s, Derive)]
    fillings = [s for s in source.normalise if isinstance(s, FillNulls) and s.column in instants]
    statements = [bound(text, values) for text in filter(None, [join, *sql, source.summarise])]
    if any(_READS_CLOCK.search(statement.query) for statement in statements):
        return True
    conditions = [rule.condition for rule in source.filters if rule.condition.column in instants]
    operands = [
        *(operand for each in conditions for operand in operands_of(each, values)),
        *resolved([step.value for step in fillings], values),
    ]
    return (
        any(c.type in _TEMPORAL and c.column in instants and not c.time_zone for c in casts)
        or any(computes_from(ParsedSql(each.query), instants) for each in statements)
        or any(_MENTIONS_TIME.match(f"'{o}") and not _HAS_OFFSET.search(str(o)) for o in operands)
    )


def _instant_columns(source: Source, fetched: Sequence[Column]) -> set[str]:
    """Each name that a timestamptz may have at some step."""
    names = {column.name for column in fetched if column.type == "timestamptz"}
    for step in source.normalise:
        match step:
            case Rename() if step.column in names:
                names.add(step.to)
            case Cast(type="timestamptz"):
                names.add(step.column)
            case ParseDate() if "z" in step.directives:
                names.add(step.column)
    return names


def zones_differ(by_zone: Mapping[str, Sequence[str]], consequence: str) -> Notice:
    listed = [f"{zone} on {name_hosts(hosts)}" for zone, hosts in by_zone.items()]
    more = f"; and {len(listed) - _ZONES_NAMED} more" if len(listed) > _ZONES_NAMED else ""
    zones = "; ".join(listed[:_ZONES_NAMED]) + more
    return Notice(Code.TIME_ZONES_DIFFER, f"The time zone is {zones}. {consequence}")


def _without_comments(sql: str) -> str:
    return " ".join(text for kind, text in DUCKDB.syntax.scan(sql) if kind != "comment")
