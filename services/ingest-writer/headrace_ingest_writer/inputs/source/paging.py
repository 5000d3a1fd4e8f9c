"""Reads all of one host's new rows, although a hidden limit may cut any reply short. No I/O.

A reply's highest cursor value is its *top*. A limit may have cut among the rows with that value, so
they are not delivered until another reply proves them complete. Each step uses up to three replies:

- `page` is the current reply.
- `following` starts at a value inside `page`, which leaves room under any limit. If it is smaller
  and has no new rows, the scan is done. Otherwise it becomes the next `page`.
- `repeat` is `page` requested again, when either a write or a limit could explain how the other
  two differ. Rows that were written appear in the repeat, and rows that were cut do not.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from headrace_ingest_writer.errors import NeedsAction
from headrace_ingest_writer.inputs.source.cursors import unusable
from headrace_shared.sql.analysis.paging import QueryOrder


@dataclass(frozen=True)
class Page:
    """One host's part of a run."""

    after: Any
    """The value of the cursor's parameter in the request. None for its default."""
    values: Sequence[Any]
    """The cursor's column, in ascending order."""
    fetched: int
    """How many rows the host returned, before any step."""
    truncated: bool = False
    came_in_order: bool = True
    rows: Any = None
    """In the order of `values`. This module does not read them."""

    @property
    def top(self) -> Any:
        return self.values[-1]

    @property
    def is_inclusive(self) -> bool:
        """Whether this page proves that the query compares with `>=`."""
        return self.after is not None and self.has(self.after)

    def has(self, value: Any) -> bool:
        return bisect_right(self.values, value) > bisect_left(self.values, value)

    def value_to_ask_from(self, *, lowest: bool = False) -> Any:
        """A value past `after` whose reply has the top, under `>` or `>=`. None if none is."""
        if not self.values:
            return None
        first = 0 if self.after is None else bisect_right(self.values, self.after)
        if first < (below_top := bisect_left(self.values, self.top)):
            return self.values[first if lowest else below_top - 1]
        return self.top if self.is_inclusive and self.top > self.after else None

    def starts_above(self, other: "Page") -> bool:
        return not self.values or self.values[0] > other.values[0]

    def goes_above(self, other: "Page") -> bool:
        return bool(self.values and self.top > other.top)

    def is_smaller_than(self, other: "Page") -> bool:
        return self.fetched < other.fetched and not self.truncated

    def missing_from(self, other: "Page") -> Iterator[Any]:
        """The value of each of its rows that the other lacks, lowest first."""
        place = bisect_left(other.values, self.values[0]) if self.values else 0
        for value in self.values:
            while place < len(other.values) and other.values[place] < value:
                place += 1
            if place < len(other.values) and other.values[place] == value:
                place += 1
            else:
                yield value


@dataclass(frozen=True)
class Span:
    """A range of a page's rows that includes all of the host's rows for each value in it."""

    page: Page
    start: int
    stop: int

    def within(self, lowest: Any, highest: Any) -> "Span":
        """A `highest` of None sets no bound."""
        values, start, stop = self.page.values, self.start, self.stop
        stop = stop if highest is None else bisect_right(values, highest, start, stop)
        return Span(self.page, bisect_left(values, lowest, start, stop), stop)


@dataclass(frozen=True)
class _Step:
    """Compares a page with the reply that starts inside it."""

    page: Page
    following: Page
    lowest_new: Any
    """The lowest value of a row that only `following` has, if there is one."""

    @property
    def freed_room(self) -> bool:
        return self.following.starts_above(self.page)

    @property
    def proves_end(self) -> bool:
        is_smaller = self.following.is_smaller_than(self.page)
        return is_smaller and self.freed_room and self.lowest_new is None

    @property
    def suggests_a_cut(self) -> bool:
        is_smaller = self.following.is_smaller_than(self.page)
        return not is_smaller and (self.freed_room or self.lowest_new is not None)

    @property
    def disagrees(self) -> bool:
        """A new row is below the top, or the top is gone: a write, or an unordered limit."""
        if self.lowest_new is not None and self.lowest_new < self.page.top:
            return True
        return not (self.following.has(self.page.top) or self.following.truncated)

    @property
    def handover(self) -> Any:
        """The value from which rows are taken from `following`, and no longer from `page`."""
        new = [] if self.lowest_new is None else [self.lowest_new]
        return min([self.page.top, *self.following.values[-1:], *new])


_Requests = Generator[Any, Page, None]
"""Yields each value to ask from, and is sent the reply."""


class Scan:
    """Ask the host from `after`, and pass each reply to `receive`, until it `is_done`."""

    def __init__(self, host: str, column: str, order: QueryOrder, most_fetched: int) -> None:
        self._host = host
        self._column = column
        self._order = order
        self._limit = order.limit or math.inf
        self._requests: _Requests | None = None
        self._taken_below: Any = None
        self._spans: list[Span] = []
        self.most_fetched = most_fetched
        """The host's largest reply so far. A fixed limit cannot have cut a smaller one."""
        self.after: Any = None
        """The value to ask from next."""
        self.reached: Any = None
        """How far the cursor may advance: the highest value whose reply still has the top."""
        self.is_done = False

    def receive(self, page: Page) -> list[Span]:
        """Returns the rows now proved complete. Raises `NeedsAction` rather than skip any."""
        self._require_usable(page)
        try:
            if self._requests is None:
                self._requests, self._taken_below = self._read(page), page.after
                self.after = next(self._requests)
            else:
                self.after = self._requests.send(page)
        except StopIteration:
            self.is_done = True
        spans, self._spans = self._spans, []
        return spans

    def _require_usable(self, page: Page) -> None:
        if page.truncated and not (self._order.by_cursor and page.came_in_order):
            raise self._stuck()
        if self._order.limit_is_unordered and self._is_cut(page):
            raise self._stuck()
        # A collation may differ, and the rows that seem old may be new.
        if isinstance(page.after, str) and page.values and page.values[0] < page.after:
            raise unusable(
                f"its column went down on '{self._host}'. A text cursor must rise in the order of "
                "its bytes, and the query must compare it with the cursor's parameter"
            )

    def _read(self, page: Page) -> _Requests:
        # Asking from the lowest value shows best whether a limit keeps the lowest rows.
        from_lowest = page.fetched >= self.most_fetched and not page.truncated
        self.most_fetched = max(self.most_fetched, page.fetched)
        while (value := page.value_to_ask_from(lowest=from_lowest)) is not None:
            following = yield value
            step = _Step(page, following, next(following.missing_from(page), None))
            is_end = step.proves_end
            is_known_to_be_cut = self._is_cut(page) or self._is_cut(following)
            if step.disagrees or (step.suggests_a_cut and not is_known_to_be_cut):
                repeat = yield page.after
                if repeat.values:
                    yield from self._require_lowest_kept(step, repeat)
                    is_end |= self._was_only_written_to(step, repeat)
            self._take(page, below=step.handover)
            from_lowest &= page.after is None and not step.freed_room  # `>=` left nothing out
            page = following
            if is_end:
                self._take_all(page)
                return
        yield from self._read_last_value(page)

    def _require_lowest_kept(self, step: _Step, repeat: Page) -> _Requests:
        """A row that is in two replies, and not in one between them, was cut from that one."""
        page, following = step.page, step.following
        went_past_top = following.is_smaller_than(page) or following.goes_above(page)
        if went_past_top and repeat.has(page.top) and not following.has(page.top):
            raise self._out_of_order()
        top = min(page.top, repeat.top)
        only_in_following = set(following.missing_from(page)) & set(following.missing_from(repeat))
        # Each was cut from both, or was committed late and then updated or deleted.
        if not (suspects := {value for value in only_in_following if value < top}):
            return
        # A random sample seldom gives a row twice, but it has one size and does not move up.
        is_sample = page.fetched == following.fetched == repeat.fetched and (
            repeat.values[0] < page.top and 2 * len(suspects) > len(set(following.values))
        )
        following_again = yield following.after
        if is_sample or not suspects.isdisjoint(following_again.missing_from(repeat)):
            raise self._out_of_order()

    def _was_only_written_to(self, step: _Step, repeat: Page) -> bool:
        """Whether the host has been read to its end. Records a limit if it finds one."""
        page, following = step.page, step.following
        stops_short = any(value >= repeat.top for value in following.missing_from(repeat))
        has_grown = next(repeat.missing_from(page), None) is not None
        stays_full = not has_grown and repeat.fetched == page.fetched <= following.fetched
        if stops_short or stays_full:
            if not repeat.truncated:
                self._limit = min(self._limit, repeat.fetched)
            return False
        had_room = repeat.fetched > following.fetched
        # In either of these cases, no later reply would ever be smaller.
        looks_back = bool(following.values) and following.values[0] < following.after
        is_all_rewritten = repeat.values[0] > page.top
        return (had_room or looks_back or is_all_rewritten) and not self._is_cut(following)

    def _read_last_value(self, page: Page) -> _Requests:
        """No value inside the page makes progress, so this asks for the rows above it."""
        may_hide_a_cut = self._order.limit_is_unknown and page.fetched and not page.values
        if self._is_cut(page) or may_hide_a_cut:
            raise self._stuck()
        if not page.values:
            return
        above = _next_after(page.top) if page.is_inclusive else page.top
        if above is not None and (page.after is None or above > page.after):
            following = yield above
            if above == page.top and following.is_inclusive:
                self._take(page, below=above)
                yield from self._read(following)
                return
            is_as_full = following.starts_above(page) and not following.is_smaller_than(page)
            if following.goes_above(page) or is_as_full:
                repeat = yield page.after
                if repeat.value_to_ask_from() is not None:
                    # Rows are arriving, and the next poll takes the top.
                    self._take(repeat, below=repeat.top)
                    return
                if repeat.truncated or (repeat.has(page.top) and repeat.fetched <= page.fetched):
                    raise self._stuck()
                page = repeat
        self._take_all(page)

    def _is_cut(self, page: Page) -> bool:
        return page.truncated or page.fetched >= self._limit

    def _take(self, page: Page, *, below: Any) -> None:
        stop = bisect_left(page.values, below)
        if (start := self._first_to_take(page)) < stop:
            self._spans.append(Span(page, start, stop))
            self.reached = page.values[stop - 1]
        if page.after is None or below >= page.after:
            self._taken_below = below

    def _take_all(self, page: Page) -> None:
        if (start := self._first_to_take(page)) < len(page.values):
            self._spans.append(Span(page, start, len(page.values)))
            # Text has no next value, so a limit among the top's rows shows only from below them.
            if page.is_inclusive and not isinstance(page.top, str):
                self.reached = page.top
            elif start < (below_top := bisect_left(page.values, page.top)):
                self.reached = page.values[below_top - 1]

    def _first_to_take(self, page: Page) -> int:
        return 0 if self._taken_below is None else bisect_left(page.values, self._taken_below)

    def _stuck(self) -> NeedsAction:
        return NeedsAction(
            "cursor_stuck",
            f"The rows of '{self._host}' were cut short, and its cursor cannot move without "
            f"skipping some. End the query with `order by {self._column}`, and set `max_rows` "
            "and any limit above the number of rows that share one value, or are filtered out.",
        )

    def _out_of_order(self) -> NeedsAction:
        return NeedsAction(
            "cursor_stuck",
            f"Which rows '{self._host}' returns depends on the starting value, so its cursor "
            "cannot move without skipping some. A limit in a view, a function or an API must "
            f"keep the lowest values of '{self._column}', and a `dedupe` must name that column.",
        )


def _next_after(value: Any) -> Any:
    """None for text, where a made-up value might be no valid id or time."""
    match value:
        case datetime():
            return value + timedelta(microseconds=1) if value.date() < date.max else None
        case date():
            return value + timedelta(days=1) if value < date.max else None
        case Decimal():
            return value + Decimal(1).scaleb(int(value.as_tuple().exponent))
        case float():
            return math.nextafter(value, math.inf)
        case int():
            return value + 1
    return None
