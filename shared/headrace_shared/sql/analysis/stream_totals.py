"""An incremental source that reads a stream's totals, which grow until their minute has ended."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlglot import exp

from headrace_shared.models.pipelines import SourceInput
from headrace_shared.models.sources.source import Source
from headrace_shared.models.sources.steps import ColumnStep, Derive, Rename
from headrace_shared.sql.analysis.paging import PARAMETER, CannotPage, order_of, with_cursor_column
from headrace_shared.sql.analysis.parsed import ParsedSql, selected_as, stored_tables

MINUTE = timedelta(minutes=1)
DAY_SECONDS = 86_400
CLOSING_SECONDS = 15
"""How long after its end a minute is final. A stream that lags more gives incomplete runs."""
SPARE_SECONDS = 15


@dataclass(frozen=True)
class StreamTotals:
    period_seconds: int
    by_minute: bool
    """The cursor is a rollup's `minute`."""
    is_inclusive: bool
    """The query compares with `>=`."""
    cannot_append: str | None
    """The error message for an append-only table, if the totals are never known to be final."""

    def first_whole_minute(self, now: datetime) -> datetime:
        """The period starts partway through a minute, so that minute's row is partial."""
        return minute_of(now - timedelta(seconds=self.period_seconds)) + MINUTE


def minute_of(moment: datetime) -> datetime:
    return moment.replace(second=0, microsecond=0)


def last_closed_minute(now: datetime) -> datetime:
    return minute_of(now - timedelta(seconds=CLOSING_SECONDS)) - MINUTE


def stream_totals(definition: SourceInput) -> StreamTotals | None:
    """None unless it reads a rollup, or totals a stream's events."""
    source, cursor = definition.source, definition.cursor
    if not (cursor and isinstance(source, Source) and (query := _stream_query(source))):
        return None
    if (tree := with_cursor_column(str(query.get("sql")), "kafka", cursor, {}).tree) is None:
        return None
    summary = ParsedSql.of_template(source.summarise).tree if source.summarise else None
    trees = [tree, summary] if summary else [tree]
    reads_rollup = bool(stored_tables(tree) - {"", "events"})
    if not reads_rollup and not any(each.find(exp.Group) for each in trees):
        return None
    by_minute = reads_rollup and _is_the_minute(cursor.column, source, trees)
    last_seconds = query.get("last_seconds")
    period_seconds = last_seconds if isinstance(last_seconds, int) else DAY_SECONDS
    needed_seconds = int(60 + CLOSING_SECONDS + definition.longest_interval_seconds + SPARE_SECONDS)
    cause = None
    if not by_minute:
        cause = (
            "A total of a stream's events grows after it is first read. Define a rollup, and make "
            "its `minute` the cursor"
        )
    elif period_seconds < needed_seconds:
        cause = (
            "A minute is sent once it has ended, and must then lie wholly within the period. Set "
            f"`last_seconds` to {needed_seconds:,} or more, or run more often"
        )
    message = cause and f"{cause}, or compare with `>=` and write to an upsert table."
    return StreamTotals(period_seconds, by_minute, _is_inclusive(tree), message)


def check_stream_input(definition: SourceInput) -> None:
    """Raises `CannotPage` for a query that loses rows with both append and upsert tables."""
    source, cursor = definition.source, definition.cursor
    if not (cursor and isinstance(source, Source) and _stream_query(source)):
        return
    if order_of(source, "kafka", cursor, {}).limit_is_unordered:
        raise CannotPage(
            f"The query's limit can pass over rows. Put `order by {cursor.column}` before it."
        )
    totals = stream_totals(definition)
    if totals and totals.cannot_append and not totals.is_inclusive:
        raise CannotPage(totals.cannot_append)


def _stream_query(source: Source) -> dict[str, Any] | None:
    return source.query if isinstance(source.query, dict) and "stream" in source.query else None


def _is_the_minute(column: str, source: Source, trees: list[exp.Expr]) -> bool:
    """Whether the column is the rollup's `minute`, possibly renamed but otherwise unchanged."""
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
