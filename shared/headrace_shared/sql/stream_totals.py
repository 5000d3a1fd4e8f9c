"""An incremental source that reads a stream's totals, which grow until their minute has ended."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlglot import exp

from headrace_shared.models.pipelines import SourceInput
from headrace_shared.models.sources.source import Source
from headrace_shared.models.sources.steps import ColumnStep, Derive, Rename
from headrace_shared.sql.query_order import PARAMETER, CannotPage, order_of, parsed, selected_as
from headrace_shared.sql.trees import tree_of_step

MINUTE = timedelta(minutes=1)
DAY_SECONDS = 86_400
CLOSING_SECONDS = 15
"""A run is complete only while the stream's latest read is a few seconds old."""
SPARE_SECONDS = 15


@dataclass(frozen=True)
class StreamTotals:
    period_seconds: int
    by_minute: bool
    """The cursor is a rollup's `minute`."""
    is_inclusive: bool
    """The query compares with `>=`."""
    cannot_append: str | None
    """Why no total is ever known to be final."""

    def first_whole_minute(self, now: datetime) -> datetime:
        """The period starts inside the one before, whose row then holds only a part."""
        return minute_of(now - timedelta(seconds=self.period_seconds)) + MINUTE


def minute_of(moment: datetime) -> datetime:
    return moment.replace(second=0, microsecond=0)


def last_closed_minute(now: datetime) -> datetime:
    return minute_of(now - timedelta(seconds=CLOSING_SECONDS)) - MINUTE


def stream_totals(given: SourceInput) -> StreamTotals | None:
    """None unless it reads a rollup, or totals a stream's events."""
    source, cursor = given.source, given.cursor
    if cursor is None or (query := _stream_query(given)) is None:
        return None
    assert isinstance(source, Source)
    if (tree := parsed(query.sql, "kafka", cursor, {})) is None:
        return None
    summary = tree_of_step(source.summarise) if source.summarise else None
    trees = [tree, summary] if summary else [tree]
    tables = {table.name.lower() for table in tree.find_all(exp.Table)}
    reads_rollup = tables - {"", "events"} - {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    if not reads_rollup and not any(each.find(exp.Group) for each in trees):
        return None
    by_minute = bool(reads_rollup) and _is_the_minute(cursor.column, source, trees)
    needed_seconds = int(60 + CLOSING_SECONDS + given.every_seconds + SPARE_SECONDS)
    why = None
    if not by_minute:
        why = (
            "A total of a stream's events grows after it is first read. Define a rollup, and make "
            "its `minute` the cursor"
        )
    elif query.period_seconds < needed_seconds:
        why = (
            "A minute is sent once it has ended, and must then lie wholly within the period. Set "
            f"`last_seconds` to {needed_seconds:,} or more, or run more often"
        )
    cure = why and f"{why}, or compare with `>=` and write to an upsert table."
    return StreamTotals(query.period_seconds, by_minute, _is_inclusive(tree), cure)


def check_stream_input(given: SourceInput) -> None:
    """Raises `CannotPage` for what goes wrong whichever kind of table it is written to."""
    if given.cursor is None or _stream_query(given) is None:
        return
    assert isinstance(given.source, Source)
    if order_of(given.source, "kafka", given.cursor, {}).limit_is_unordered:
        raise CannotPage(
            f"The query's limit can pass over rows. Put `order by {given.cursor.column}` before it."
        )
    totals = stream_totals(given)
    if totals and totals.cannot_append and not totals.is_inclusive:
        raise CannotPage(totals.cannot_append)


@dataclass(frozen=True)
class _StreamQuery:
    sql: str
    period_seconds: int


def _stream_query(given: SourceInput) -> _StreamQuery | None:
    query = given.source.query if isinstance(given.source, Source) else None
    if not isinstance(query, dict) or "stream" not in query:
        return None
    seconds = query.get("last_seconds")
    return _StreamQuery(str(query.get("sql")), seconds if isinstance(seconds, int) else DAY_SECONDS)


def _is_the_minute(column: str, source: Source, trees: list[exp.Expr]) -> bool:
    """Under that name or another, and with nothing computed from it."""
    for step in reversed(source.normalise):
        if isinstance(step, Rename) and step.to == column:
            column = step.column
        elif isinstance(step, ColumnStep | Derive) and step.column == column:
            return False
    for select in (select for tree in reversed(trees) for select in tree.find_all(exp.Select)):
        if selected := selected_as(select, column):
            if not isinstance(selected, exp.Column):
                return False
            column = selected.name
    return column.lower() == "minute"


def _is_inclusive(tree: exp.Expr) -> bool:
    uses = (column for column in tree.find_all(exp.Column) if column.name == PARAMETER)
    return not any(use.find_ancestor(exp.GT, exp.LT) for use in uses)
